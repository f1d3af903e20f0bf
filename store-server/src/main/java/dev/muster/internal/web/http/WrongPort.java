package dev.muster.internal.web.http;

import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;

/** Recognises a worker whose MASTER_PORT is the admin port, since PyTorch's own error gives no hint of that. */
final class WrongPort extends ChannelInboundHandlerAdapter {
    /** Every release opens with an opcode below this byte, a line feed. HTTP and TLS never do. */
    private static final int FIRST_OTHER_BYTE = '\n';

    private final Runnable whenSeen;

    WrongPort(Runnable whenSeen) {
        this.whenSeen = whenSeen;
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        if (message instanceof ByteBuf bytes
                && bytes.isReadable()
                && bytes.getUnsignedByte(bytes.readerIndex()) < FIRST_OTHER_BYTE) {
            bytes.release();
            whenSeen.run();
            context.close();
        } else {
            // First, as a request for a link empties the pipeline.
            context.pipeline().remove(this);
            context.fireChannelRead(message);
        }
    }
}
