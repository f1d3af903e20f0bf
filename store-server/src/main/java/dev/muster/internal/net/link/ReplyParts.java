package dev.muster.internal.net.link;

import dev.muster.protocol.Blob;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;
import io.netty.buffer.ByteBuf;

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
        this.rest = Encoder.view(reply);
    }

    /** Call it until a part is the last. */
    public Frame.ReplyPart next() {
        byte[] piece = new byte[Math.min(rest.readableBytes(), Link.MOST_DATA_BYTES)];
        boolean isLast = !rest.readBytes(piece).isReadable();
        return new Frame.ReplyPart(stream, number, isQuiet, isLast, Blob.of(piece));
    }
}
