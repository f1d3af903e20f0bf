package dev.muster.internal.agent;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import java.util.ArrayDeque;

/** One of PyTorch's connections, as a stream of a link. It reads no more while bytes wait, and closes once they have gone. */
abstract class ClientStream extends SimpleChannelInboundHandler<ByteBuf> implements Line.Stream {
    final Channel channel;
    final Uplink link;
    final int id;
    private final Runnable whenClosed;
    private final ArrayDeque<ByteBuf> unsent = new ArrayDeque<>(2);
    private boolean ended;
    private boolean closed;

    ClientStream(Channel channel, Uplink link, int declaration, Runnable whenClosed) {
        super(false);
        this.channel = channel;
        this.link = link;
        this.whenClosed = whenClosed;
        this.id = link.open(this, declaration);
    }

    /** Takes from the queue, and releases, as much as the link has room for. */
    abstract void forward(ArrayDeque<ByteBuf> waiting);

    /** Frees what it holds beside the queue. */
    void closing() {}

    final boolean hasEnded() {
        return ended;
    }

    final boolean isClosed() {
        return closed;
    }

    final void pump() {
        forward(unsent);
        channel.config().setAutoRead(unsent.isEmpty());
        if (ended && unsent.isEmpty()) {
            close();
        }
    }

    @Override
    public final void closeAfterReplies() {
        close();
        channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(ChannelFutureListener.CLOSE);
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
        if (closed || !bytes.isReadable()) {
            bytes.release();
        } else {
            unsent.add(bytes);
            pump();
        }
    }

    /** A set has no reply, so what a client wrote just before it went must still arrive. */
    @Override
    public final void channelInactive(ChannelHandlerContext context) {
        ended = true;
        pump();
    }

    @Override
    public final void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        context.close();
    }

    private void close() {
        if (!closed) {
            closed = true;
            closing();
            unsent.forEach(ByteBuf::release);
            unsent.clear();
            link.close(id);
            whenClosed.run();
        }
    }
}
