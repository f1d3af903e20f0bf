package dev.muster.internal.host.ports;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.host.shared.MemoryAccount;
import dev.muster.internal.net.transport.ClientSocket;
import dev.muster.internal.net.transport.LoopBuffers;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One connection's replies, from the store to the socket. Methods throw if the budget has no room for them. */
final class Outbox {
    private static final int LARGE_BYTES = 8 * 1024;

    private final ClientSocket socket;
    private final LoopBuffers buffers;
    private final MemoryAccount memory;
    private final LargeReplies largeReplies;

    // Small replies, which go out in one write, after the parcels. PyTorch never has more than one outstanding.
    private @Nullable Reply first;
    private @Nullable List<Reply> later;
    private int batchBytes;
    /** Null while it would be empty, as it is unless a reply is large or the client is not reading. */
    private @Nullable ArrayDeque<Parcel> unsent;

    private int sentOfParcel;
    private boolean blocked;
    private boolean broken;

    /** Encoded bytes that the budget counts until they are released. */
    interface Parcel {
        int length();

        /** Returns how many bytes the kernel took. */
        int write(ClientSocket socket, int from) throws IOException;

        void release();
    }

    private final class Copy implements Parcel {
        private final byte[] bytes;

        Copy(byte[] bytes) {
            memory.reserve(bytes.length, Budget.Need.ORDINARY);
            this.bytes = bytes;
        }

        @Override
        public int length() {
            return bytes.length;
        }

        @Override
        public int write(ClientSocket to, int from) throws IOException {
            return buffers.write(to, bytes, from, bytes.length);
        }

        @Override
        public void release() {
            memory.release(bytes.length);
        }
    }

    Outbox(ClientSocket socket, LoopBuffers buffers, MemoryAccount memory, LargeReplies largeReplies) {
        this.socket = socket;
        this.buffers = buffers;
        this.memory = memory;
        this.largeReplies = largeReplies;
    }

    void add(Reply reply) {
        if (broken) {
            return;
        }
        long size = reply instanceof Reply.Values && largeReplies.knows(reply) ? LARGE_BYTES : Encoder.size(reply);
        if (size >= LARGE_BYTES) {
            keep(takeBatch());
            queue(largeReplies.parcelOf(reply));
            return;
        }
        batchBytes += (int) size;
        if (first == null) {
            first = reply;
        } else {
            later = later == null ? new ArrayList<>() : later;
            later.add(reply);
        }
    }

    /** Whether to flush before taking another request. */
    boolean isFull() {
        return unsent != null || batchBytes >= LARGE_BYTES;
    }

    /** Whether the socket has refused part of the last flush, because the client is not reading. */
    boolean isBlocked() {
        return blocked;
    }

    void flush() {
        try {
            boolean clear = sendParcels();
            if (first != null) {
                ByteBuf bytes = takeBatch();
                if (clear) {
                    bytes.readerIndex(buffers.write(socket, bytes.array(), 0, bytes.writerIndex()));
                }
                keep(bytes);
            }
            blocked = unsent != null;
        } catch (IOException gone) {
            // What the client wrote before it went is still to be read, and the read reports its end.
            discard();
        }
    }

    /** Drops these replies, and any later ones. */
    void discard() {
        broken = true;
        blocked = false;
        clearBatch();
        if (unsent != null) {
            unsent.forEach(Parcel::release);
            unsent = null;
        }
    }

    /** Whether all are sent. */
    private boolean sendParcels() throws IOException {
        while (unsent != null) {
            Parcel parcel = unsent.element();
            sentOfParcel += parcel.write(socket, sentOfParcel);
            if (sentOfParcel < parcel.length()) {
                return false;
            }
            sentOfParcel = 0;
            unsent.remove().release();
            if (unsent.isEmpty()) {
                unsent = null;
            }
        }
        return true;
    }

    private ByteBuf takeBatch() {
        ByteBuf bytes = buffers.emptyOutput();
        if (first != null) {
            Encoder.encode(first, bytes);
        }
        if (later != null) {
            later.forEach(reply -> Encoder.encode(reply, bytes));
        }
        clearBatch();
        return bytes;
    }

    private void clearBatch() {
        first = null;
        later = null;
        batchBytes = 0;
    }

    private void keep(ByteBuf bytes) {
        if (bytes.isReadable()) {
            queue(new Copy(ByteBufUtil.getBytes(bytes)));
        }
    }

    private void queue(Parcel parcel) {
        if (unsent == null) {
            unsent = new ArrayDeque<>(2);
        }
        unsent.add(parcel);
    }
}
