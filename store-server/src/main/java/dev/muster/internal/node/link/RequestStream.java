package dev.muster.internal.node.link;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.WholeRequests;
import dev.muster.internal.node.common.Loops;
import dev.muster.protocol.BadRequestException;
import dev.muster.protocol.Operation;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.buffer.ByteBuf;
import java.util.ArrayDeque;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Carries one of PyTorch's connections over a link, as whole requests, since only those can be sent again elsewhere. It
 * reads no more while bytes wait, and closes once they have gone.
 */
final class RequestStream implements RequestDecoder.Meter {
    /** An add or a compare-and-set may only be a poll. */
    private static final Set<Operation> WRITES =
            EnumSet.of(Operation.SET, Operation.MULTI_SET, Operation.APPEND, Operation.QUEUE_PUSH);

    /** Only silence tells a delete of 1.9 from half an append of 2.1. */
    private static final long SILENCE_MILLIS = 300;

    /** A request is here up to three times over while it is cut into frames. */
    private static final long MOST_REQUEST_BYTES = Runtime.getRuntime().maxMemory() / 3;

    /** Where the requests come from. */
    interface Client {
        void reply(byte[] bytes);

        /** Whether it reads its replies. Call {@link #pump} when it does again. */
        boolean keepsUp();

        void setReading(boolean reading);

        void closeAfterReplies();
    }

    private final int id;
    private final Client client;
    private final AgentLink link;
    private final Runnable whenClosed;
    private final RequestDecoder decoder;
    private final Runnable whenItWrites;
    private final Runnable pump = this::pump;
    private final ArrayDeque<ByteBuf> unsent = new ArrayDeque<>(2);

    /** The copies that may answer it, until it next sends anything to the server. */
    private @Nullable Long scope;

    /** The number of its last request, as a permit says it; or negative in the middle of one. */
    private long position = -1;

    private long unsentBytes;
    private long heldBytes;
    private long reads;
    private boolean awaitsEffect;
    private boolean hasEnded;
    private boolean isClosed;

    RequestStream(
            int id,
            Client client,
            AgentLink link,
            RequestDecoder.Limits limits,
            Runnable whenItWrites,
            Runnable whenClosed) {
        this.whenItWrites = whenItWrites;
        this.id = id;
        this.client = client;
        this.link = link;
        this.whenClosed = whenClosed;
        this.decoder = new RequestDecoder(limits, this);
    }

    /** Takes over the buffer. */
    void read(ByteBuf bytes) {
        reads++;
        if (isClosed || !bytes.isReadable() || answerFromCopy(bytes)) {
            bytes.release();
        } else {
            scope = null;
            link.copies().forwarding(bytes);
            unsentBytes += bytes.capacity();
            unsent.add(bytes);
            pump();
        }
    }

    /** A set has no reply, so what a client wrote just before it went must still arrive. */
    void ended() {
        hasEnded = true;
        pump();
    }

    /** Sends as much as the link has room for. */
    void pump() {
        try {
            forward();
        } catch (BadRequestException bad) {
            reject(WholeRequests.refusalFor(bad));
        } catch (RefusedException why) {
            reject(why);
        } catch (OutOfMemoryError full) {
            reject(tooLarge());
        }
        client.setReading(unsent.isEmpty());
        if (hasEnded && unsent.isEmpty()) {
            close();
        }
    }

    long unsentBytes() {
        return unsentBytes;
    }

    void replied(byte[] bytes) {
        client.reply(bytes);
    }

    void permitted(long itsScope, long itsPosition) {
        if (unsent.isEmpty() && itsPosition == position) {
            scope = itsScope;
        }
    }

    void closeAfterReplies() {
        close();
        client.closeAfterReplies();
    }

    @Override
    public void reserve(long bytes) {
        if (heldBytes + bytes > MOST_REQUEST_BYTES) {
            throw tooLarge();
        }
        heldBytes += bytes;
    }

    @Override
    public void release(long bytes) {
        heldBytes -= bytes;
    }

    private void forward() {
        while (!unsent.isEmpty()
                && !awaitsEffect
                && (hasEnded || client.keepsUp())
                && link.transport().hasRoom(pump)) {
            position = -1;
            Request request = decoder.decode(unsent.element());
            if (!unsent.element().isReadable()) {
                unsentBytes -= unsent.element().capacity();
                unsent.remove().release();
            }
            if (request != null) {
                send(request);
            } else if (unsent.isEmpty() && decoder.awaitsSilence()) {
                listenForSilence(reads);
            }
        }
    }

    private boolean answerFromCopy(ByteBuf request) {
        // A client that does not read has its requests held back, as those for the server are.
        byte[] reply = scope != null && client.keepsUp() ? link.copies().replyTo(scope, request) : null;
        if (reply != null) {
            client.reply(reply);
        }
        return reply != null;
    }

    private void listenForSilence(long readsSoFar) {
        Runnable judge = () -> {
            if (reads == readsSoFar && decoder.awaitsSilence()) {
                send(decoder.decodeSilence());
            }
        };
        link.loop().schedule(() -> Loops.afterPendingInput(link.loop(), judge), SILENCE_MILLIS, TimeUnit.MILLISECONDS);
    }

    private void send(Request request) {
        List<Frame.RequestPart> parts = WholeRequests.split(id, request);
        for (int i = 0; i < parts.size() - 1; i++) {
            link.transport().send(parts.get(i));
        }
        if (WRITES.contains(request.operation())) {
            whenItWrites.run();
        }
        awaitsEffect = WholeRequests.hasReply(request);
        position = link.transport().send(parts.get(parts.size() - 1), awaitsEffect ? this::tookEffect : () -> {});
    }

    private void tookEffect() {
        awaitsEffect = false;
        pump();
    }

    private void reject(RefusedException why) {
        link.send(new Frame.Reject(id, why.reason(), why.detail()));
        closeAfterReplies();
    }

    private static RefusedException tooLarge() {
        return Refusal.BAD_REQUEST.because(
                "its `muster run` had no room for the request; raise -Xmx in MUSTER_JAVA_OPTS there");
    }

    private void close() {
        if (!isClosed) {
            isClosed = true;
            decoder.close();
            unsent.forEach(ByteBuf::release);
            unsent.clear();
            link.close(id);
            whenClosed.run();
        }
    }
}
