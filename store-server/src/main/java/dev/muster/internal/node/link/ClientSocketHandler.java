package dev.muster.internal.node.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;

/** One of PyTorch's sockets, feeding its stream. */
final class ClientSocketHandler extends SimpleChannelInboundHandler<ByteBuf> implements RequestStream.Client {
    private final Channel channel;
    private final RequestStream stream;

    ClientSocketHandler(Channel channel, AgentLink link, int declaration, Runnable whenClosed) {
        super(false);
        this.channel = channel;
        this.stream = link.newStream(this, declaration, whenClosed);
    }

    @Override
    public void reply(byte[] bytes) {
        channel.writeAndFlush(Unpooled.wrappedBuffer(bytes));
    }

    @Override
    public boolean keepsUp() {
        return channel.isWritable();
    }

    @Override
    public void setReading(boolean reading) {
        channel.config().setAutoRead(reading);
    }

    @Override
    public void closeAfterReplies() {
        channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(ChannelFutureListener.CLOSE);
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
        stream.read(bytes);
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        // This may be called while a reply is being written, so the stream goes on later.
        channel.eventLoop().execute(stream::pump);
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        stream.ended();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        context.close();
    }
}
