package dev.muster.internal.node.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;

/** Copies what a client sends to its registration's mirror, whose replies it throws away. It never holds the client back. */
final class MirrorFeed extends ChannelInboundHandlerAdapter implements RequestStream.Client {
    private static final long MOST_UNSENT_BYTES = 16 << 20;

    private final RequestStream copy;
    private final Runnable whenBehind;

    private boolean hasEnded;

    /** @param whenBehind run if the mirror has missed something */
    MirrorFeed(AgentLink server, int declaration, Runnable whenBehind) {
        this.whenBehind = whenBehind;
        this.copy = server.newStream(this, declaration, () -> hasEnded = true);
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        ByteBuf bytes = (ByteBuf) message;
        if (!hasEnded) {
            if (copy.unsentBytes() > MOST_UNSENT_BYTES) {
                copy.closeAfterReplies();
                whenBehind.run();
            } else {
                copy.read(Unpooled.copiedBuffer(bytes));
            }
        }
        context.fireChannelRead(message);
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        copy.ended();
        context.fireChannelInactive();
    }

    @Override
    public void reply(byte[] bytes) {}

    @Override
    public boolean keepsUp() {
        return true;
    }

    @Override
    public void setReading(boolean reading) {}

    @Override
    public void closeAfterReplies() {}
}
