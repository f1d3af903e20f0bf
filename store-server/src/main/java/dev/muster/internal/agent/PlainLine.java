package dev.muster.internal.agent;

import dev.muster.internal.link.Frame;
import dev.muster.internal.link.FrameCodec;
import dev.muster.internal.link.FrameWriter;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.util.concurrent.Future;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** A link that is one connection, and ends with it. */
final class PlainLine extends SimpleChannelInboundHandler<Frame> implements Line {
    private final Channel channel;
    private final FrameWriter writer;
    private final String server;
    private final Listener listener;

    PlainLine(Channel channel, Frame.Hello hello, Listener listener) {
        this.channel = channel;
        this.writer = new FrameWriter(channel);
        this.server = Dialer.nameOf((InetSocketAddress) channel.remoteAddress());
        this.listener = listener;
        channel.pipeline().addLast(new FrameCodec(), this);
        writer.write(hello);
    }

    @Override
    public String server() {
        return server;
    }

    @Override
    public void send(Frame frame) {
        writer.write(frame);
    }

    @Override
    public Stream newStream(Channel client, Uplink link, int declaration, Runnable whenClosed) {
        return new LocalStream(client, link, declaration, whenClosed);
    }

    @Override
    public Future<?> afterPatience(long seconds, Runnable task) {
        return channel.eventLoop().schedule(task, seconds, TimeUnit.SECONDS);
    }

    /** The end of the connection says it. */
    @Override
    public CompletableFuture<Void> leave() {
        return CompletableFuture.completedFuture(null);
    }

    @Override
    public void close() {
        channel.close();
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, Frame frame) {
        listener.heard(frame);
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        listener.lost("the connection was closed");
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        listener.lost(Objects.requireNonNullElse(cause.getMessage(), cause.toString()));
    }
}
