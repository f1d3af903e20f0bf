package dev.muster.internal.agent;

import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.socket.SocketChannel;
import io.netty.util.NetUtil;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Copies what a client sends to its ticket's mirror, whose replies it throws away. It never holds the client back. */
final class Tap extends ChannelInboundHandlerAdapter {
    private static final long MOST_UNSENT_BYTES = 16 << 20;

    private final CompletableFuture<Integer> port;
    private final Runnable whenBehind;
    private final List<byte[]> early = new ArrayList<>();
    private @Nullable Channel copy;
    private long unsentBytes;
    private boolean hasEnded;

    /** @param whenBehind run if the mirror has missed something */
    Tap(CompletableFuture<Integer> port, Runnable whenBehind) {
        this.port = port;
        this.whenBehind = whenBehind;
    }

    @Override
    public void handlerAdded(ChannelHandlerContext context) {
        port.whenComplete((number, failure) -> {
            if (failure == null) {
                connect(context.channel().eventLoop(), number);
            } else {
                end();
            }
        });
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        if (!hasEnded) {
            byte[] bytes = ByteBufUtil.getBytes((ByteBuf) message);
            unsentBytes += bytes.length;
            if (unsentBytes > MOST_UNSENT_BYTES) {
                early.clear();
                end();
                whenBehind.run();
            } else {
                send(bytes);
            }
        }
        context.fireChannelRead(message);
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        end();
        context.fireChannelInactive();
    }

    private void connect(EventLoop loop, int number) {
        ChannelFuture connecting = new Bootstrap()
                .group(loop)
                .channel(EpollSocketChannel.class)
                .handler(new SimpleChannelInboundHandler<ByteBuf>() {
                    @Override
                    protected void channelRead0(ChannelHandlerContext context, ByteBuf reply) {}

                    @Override
                    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
                        context.close();
                    }
                })
                .connect(NetUtil.LOCALHOST4, number);
        connecting.addListener(done -> {
            copy = connecting.channel();
            early.forEach(this::send);
            early.clear();
            if (hasEnded) {
                end();
            }
        });
    }

    private void send(byte[] bytes) {
        if (copy == null) {
            early.add(bytes);
        } else {
            copy.writeAndFlush(Unpooled.wrappedBuffer(bytes)).addListener(sent -> unsentBytes -= bytes.length);
        }
    }

    /** Closing with replies unread would reset the connection, and the mirror would lose the last requests. */
    private void end() {
        hasEnded = true;
        if (copy instanceof SocketChannel open) {
            open.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(sent -> open.shutdownOutput());
        }
    }
}
