package dev.muster.internal.net.link;

import dev.muster.protocol.Blob;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;

/** Cuts a reply into frames. A large one is copied only as they are taken. */
public final class ReplyParts {
    private final int stream;
    private final long number;
    private final boolean isQuiet;
    private final ByteBuf rest;

    public ReplyParts(int stream, long number, boolean isQuiet, Reply reply) {
        this.stream = stream;
        this.number = number;
        this.isQuiet = isQuiet;
        long size = Encoder.size(reply);
        if (size > Link.MOST_DATA_BYTES) {
            rest = Encoder.view(reply);
        } else {
            rest = Unpooled.wrappedBuffer(new byte[(int) size]).clear();
            Encoder.encode(reply, rest);
        }
    }

    /** Call it until a part is the last. */
    public Frame.ReplyPart next() {
        Blob piece = Blob.read(rest, Math.min(rest.readableBytes(), Link.MOST_DATA_BYTES));
        return new Frame.ReplyPart(stream, number, isQuiet, !rest.isReadable(), piece);
    }
}
