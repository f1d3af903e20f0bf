package dev.muster.internal.agent;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** One of PyTorch's connections, as a stream of a link. It reads no more while bytes wait, and closes once they have gone. */
abstract class ClientStream extends SimpleChannelInboundHandler<ByteBuf> implements Line.Stream {
    final Channel channel;
    final Uplink link;
    final int id;
    private final Runnable whenClosed;
    private final ArrayDeque<ByteBuf> unsent = new ArrayDeque<>(2);
    /** The copies that may answer it, until it next sends anything to the server. */
    private @Nullable Long scope;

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

    /** How far the server has been sent its requests, as a permit says it; or negative in the middle of one. */
    abstract long position();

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
    public final void permitted(long itsScope, long position) {
        if (unsent.isEmpty() && position == position()) {
            scope = itsScope;
        }
    }

    @Override
    public final void closeAfterReplies() {
        close();
        channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(ChannelFutureListener.CLOSE);
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
        if (closed || !bytes.isReadable() || answerFromCopy(bytes)) {
            bytes.release();
        } else {
            scope = null;
            link.copies().forwarding(bytes);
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

    private boolean answerFromCopy(ByteBuf request) {
        // A client that does not read goes to the server, which knows how to hold it back.
        byte[] reply = scope != null && channel.isWritable() ? link.copies().replyTo(scope, request) : null;
        if (reply != null) {
            channel.writeAndFlush(Unpooled.wrappedBuffer(reply), channel.voidPromise());
        }
        return reply != null;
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
