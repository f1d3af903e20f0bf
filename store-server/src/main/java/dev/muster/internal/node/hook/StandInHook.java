package dev.muster.internal.node.hook;

import dev.muster.internal.node.common.JsonFields;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollDomainSocketChannel;
import io.netty.channel.unix.DomainSocketAddress;
import io.netty.handler.codec.LineBasedFrameDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * Says to an agent what the hook of a gloo rank would, to exercise the agent's code before a real rank needs it. Each call
 * completes with the reply, which is empty if the agent has hung up instead.
 */
public final class StandInHook {
    private static final int MOST_REPLY_BYTES = 4096;
    private static final int PATIENCE_MILLIS = 10_000;
    private static final int FRAMES = 12;

    private final EventLoop loop;
    private final DomainSocketAddress agent;
    private final int rank;

    public StandInHook(EventLoop loop, String socketName, int rank) {
        this.loop = loop;
        this.agent = HookSocket.addressOf(socketName);
        this.rank = rank;
    }

    /** Its connection stays open. */
    public CompletableFuture<JsonFields> hold() {
        return call("hold", "", false);
    }

    public CompletableFuture<JsonFields> declare(int size, int port) {
        return call(
                "declare",
                ", 'role': 'rank', 'rank': '" + rank + "', 'size': '" + size + "', 'host': '127.0.0.1', 'port': " + port
                        + ", 'is_master': " + (rank == 0)
                        + ", 'multi_tenant': true, 'dialect': 'V2_2', 'device': 'privateuseone'",
                true);
    }

    public CompletableFuture<JsonFields> await(int id) {
        return call(
                "await",
                ", 'id': " + id + ", 'connect_millis': " + PATIENCE_MILLIS + ", 'gather_millis': " + PATIENCE_MILLIS
                        + ", 'is_watched': true",
                true);
    }

    /** An agent does not reply to it. A negative id is for a process that is in no group. */
    public CompletableFuture<JsonFields> position(int id) {
        return call(
                "position",
                identity() + counts(id) + ", 'files': " + frames("'/site-packages/torch/distributed/rendezvous.py'")
                        + ", 'lines': " + frames("100") + ", 'functions': " + frames("'init_process_group'")
                        + ", 'cut': false, 'may_wait': false, 'busy': true, 'idle': false, 'glances': ''",
                false);
    }

    public CompletableFuture<JsonFields> destroyed(int id) {
        return call("destroyed", ", 'id': " + id + counts(id), true);
    }

    public CompletableFuture<JsonFields> exit() {
        return call("exit", ", 'final': true" + identity(), true);
    }

    private String identity() {
        return ", 'part': 'child', 'told_rank': " + rank;
    }

    private static String counts(int id) {
        return id < 0 ? "" : ", 'watched': " + id + ", 'groups': [''], 'counts': [0], 'on_gpu': false, 'exact': false";
    }

    private static String frames(String each) {
        return Collections.nCopies(FRAMES, each).toString();
    }

    /** The fields are JSON with single quotes. */
    private CompletableFuture<JsonFields> call(String request, String fields, boolean closesAfterReply) {
        String line = ("{'request': '" + request + "'" + fields + "}\n").replace('\'', '"');
        CompletableFuture<JsonFields> reply = new CompletableFuture<>();
        ChannelFuture connecting = new Bootstrap()
                .group(loop)
                .channel(EpollDomainSocketChannel.class)
                .handler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        channel.pipeline()
                                .addLast(
                                        new LineBasedFrameDecoder(MOST_REPLY_BYTES),
                                        new Listener(reply, closesAfterReply));
                    }
                })
                .connect(agent);
        Channel channel = connecting.channel();
        connecting.addListener(done -> {
            if (done.isSuccess()) {
                channel.closeFuture().addListener(closed -> reply.complete(JsonFields.of(Map.of())));
                channel.writeAndFlush(Unpooled.copiedBuffer(line, StandardCharsets.UTF_8));
            } else {
                reply.completeExceptionally(done.cause());
            }
        });
        return reply;
    }

    private static final class Listener extends SimpleChannelInboundHandler<ByteBuf> {
        private final CompletableFuture<JsonFields> reply;
        private final boolean closesAfterReply;

        Listener(CompletableFuture<JsonFields> reply, boolean closesAfterReply) {
            this.reply = reply;
            this.closesAfterReply = closesAfterReply;
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, ByteBuf line) {
            reply.complete(JsonFields.parse(line.toString(StandardCharsets.UTF_8)));
            if (closesAfterReply) {
                context.close();
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            context.close();
        }
    }
}
