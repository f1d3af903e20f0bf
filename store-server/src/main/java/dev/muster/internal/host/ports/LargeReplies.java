package dev.muster.internal.host.ports;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.host.shared.MemoryAccount;
import dev.muster.internal.net.transport.ClientSocket;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Encodes a large reply once for all the connections that are being sent it, and counts it once. One loop owns it. */
final class LargeReplies {
    /**
     * How long an encoded reply is kept after its last reader. The next reader of a broadcast usually comes sooner.
     */
    private static final long KEEP_LAST_MILLIS = 200;

    /** An unread copy is kept only up to the budget divided by this, so that it leaves room for the next request. */
    private static final int IDLE_SHARES_OF_BUDGET = 32;

    private final MemoryAccount memory;
    private final EventLoop loop;
    private final Map<Integer, Encoded> byIdentityHash = new HashMap<>();
    private @Nullable Encoded idle;
    private boolean sweepScheduled;

    private final class Encoded implements Outbox.Parcel {
        /** Weak, so that a client that never reads does not keep a deleted value alive as well as its copy. */
        final WeakReference<Object> source;

        final int identityHash;
        final ByteBuf bytes;
        final ClientSocket.Memory forKernel;
        int readers;

        Encoded(Object source, ByteBuf bytes) {
            this.source = new WeakReference<>(source);
            this.identityHash = System.identityHashCode(source);
            this.bytes = bytes;
            this.forKernel = ClientSocket.Memory.of(bytes.nioBuffer().slice());
        }

        @Override
        public int length() {
            return forKernel.bytes().limit();
        }

        @Override
        public int write(ClientSocket socket, int from) throws IOException {
            return socket.write(forKernel, from, length());
        }

        @Override
        public void release() {
            finished(this);
        }
    }

    LargeReplies(MemoryAccount memory, EventLoop loop) {
        this.memory = memory;
        this.loop = loop;
    }

    /** Release it once for each call. Throws if the budget has no room for the reply. */
    Outbox.Parcel parcelOf(Reply reply) {
        Object source = sourceOf(reply);
        Encoded known = byIdentityHash.get(System.identityHashCode(source));
        Encoded encoded = known != null && known.source.get() == source ? known : encode(reply, source);
        if (encoded == idle) {
            idle = null;
        }
        encoded.readers++;
        return encoded;
    }

    /** Spares a pass over a long reply that is encoded already. */
    boolean knows(Reply reply) {
        Object source = sourceOf(reply);
        Encoded known = byIdentityHash.get(System.identityHashCode(source));
        return known != null && known.source.get() == source;
    }

    void dropIdle() {
        if (idle != null) {
            byIdentityHash.remove(idle.identityHash, idle);
            memory.release(idle.bytes.readableBytes());
            idle.bytes.release();
            idle = null;
        }
    }

    private static Object sourceOf(Reply reply) {
        return reply instanceof Reply.Value value ? value.value() : reply;
    }

    private Encoded encode(Reply reply, Object source) {
        dropIdle();
        long size = Encoder.size(reply);
        if (size > Integer.MAX_VALUE - Long.BYTES) {
            throw Refusal.BAD_REQUEST.because("it asked for " + size + " bytes in one reply; the most is 2 GiB");
        }
        memory.reserve(size, Budget.Need.REPLY);
        ByteBuf bytes;
        try {
            bytes = ByteBufAllocator.DEFAULT.directBuffer((int) size, (int) size);
        } catch (OutOfMemoryError full) {
            // Refuse the reply's receiver here. The error must not reach the connection being served, which may only
            // have woken the receiver.
            memory.release(size);
            throw Refusal.SERVER_BYTES.because("Java had no room for its reply; raise -XX:MaxDirectMemorySize");
        }
        Encoder.encode(reply, bytes);
        Encoded encoded = new Encoded(source, bytes);
        byIdentityHash.put(encoded.identityHash, encoded);
        return encoded;
    }

    private void finished(Encoded encoded) {
        if (--encoded.readers > 0) {
            return;
        }
        dropIdle();
        idle = encoded;
        if (encoded.bytes.readableBytes() > memory.limitBytes() / IDLE_SHARES_OF_BUDGET) {
            dropIdle();
        } else if (!sweepScheduled && !loop.isShuttingDown()) {
            sweepScheduled = true;
            loop.schedule(this::sweep, KEEP_LAST_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private void sweep() {
        sweepScheduled = false;
        dropIdle();
    }
}
