package dev.muster.internal.agent;

import dev.muster.internal.link.Frame;
import dev.muster.internal.link.Link;
import dev.muster.protocol.Blob;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import java.util.ArrayDeque;

/** Carries one of PyTorch's connections over a link, unread, and no faster than the server gives credit. */
final class LocalStream extends SimpleChannelInboundHandler<ByteBuf> implements Line.Stream {
    private final Channel channel;
    private final Uplink link;
    private final Runnable whenClosed;
    private final int id;
    private final ArrayDeque<ByteBuf> unsent = new ArrayDeque<>(2);
    private int maySend = Link.WINDOW_BYTES;
    private int uncredited;
    private boolean ended;
    private boolean closed;

    LocalStream(Channel channel, Uplink link, int declaration, Runnable whenClosed) {
        super(false);
        this.channel = channel;
        this.link = link;
        this.whenClosed = whenClosed;
        this.id = link.open(this, declaration);
    }

    @Override
    public void received(byte[] bytes) {
        channel.writeAndFlush(Unpooled.wrappedBuffer(bytes)).addListener(written -> {
            uncredited += bytes.length;
            if (uncredited >= Link.WINDOW_BYTES / 2 && !closed) {
                link.send(new Frame.Credit(id, uncredited));
                uncredited = 0;
            }
        });
    }

    @Override
    public void credited(int bytes) {
        maySend += bytes;
        pump();
    }

    @Override
    public void closeAfterReplies() {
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
    public void channelInactive(ChannelHandlerContext context) {
        ended = true;
        pump();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        context.close();
    }

    private void pump() {
        while (maySend > 0 && !unsent.isEmpty()) {
            ByteBuf next = unsent.element();
            byte[] bytes = new byte[Math.min(next.readableBytes(), Math.min(maySend, Link.MOST_DATA_BYTES))];
            if (!next.readBytes(bytes).isReadable()) {
                unsent.remove().release();
            }
            maySend -= bytes.length;
            link.send(new Frame.Data(id, Blob.of(bytes)));
        }
        channel.config().setAutoRead(unsent.isEmpty());
        if (ended && unsent.isEmpty()) {
            close();
        }
    }

    private void close() {
        if (!closed) {
            closed = true;
            unsent.forEach(ByteBuf::release);
            unsent.clear();
            link.close(id);
            whenClosed.run();
        }
    }
}
