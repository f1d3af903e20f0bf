package dev.muster.internal.node.hook;

import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.JsonFields;
import dev.muster.internal.node.common.Loops;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollDomainSocketChannel;
import io.netty.channel.epoll.EpollServerDomainSocketChannel;
import io.netty.channel.unix.DomainSocketAddress;
import io.netty.handler.codec.LineBasedFrameDecoder;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.function.Consumer;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;

/** Where hooks call: one JSON line each way on a connection, or a stream of positions. The kernel says which process is calling. */
public final class HookSocket {
    private static final int MOST_LINE_BYTES = 64 * 1024;

    public record Call(long pid, HookMessage message, Channel channel) {
        /** The values are text, numbers or booleans. It streams, as loading Jackson's mapper would hold up the first rank. */
        void reply(Map<String, ?> fields) {
            StringWriter line = new StringWriter();
            try (JsonGenerator out = JsonFields.JSON.createGenerator(ObjectWriteContext.empty(), line)) {
                out.writeStartObject();
                fields.forEach((name, value) -> {
                    if (value instanceof String text) {
                        out.writeStringProperty(name, text);
                    } else {
                        out.writeName(name).writeRawValue(value.toString());
                    }
                });
                out.writeEndObject();
            }
            channel.writeAndFlush(Unpooled.copiedBuffer(line + "\n", StandardCharsets.UTF_8));
        }
    }

    private HookSocket() {}

    /** Callers wait in the kernel's queue until the returned channel is set to read. */
    public static Channel listen(EventLoop loop, String name, Consumer<Call> calls) throws AgentException {
        ChannelFuture bound = Loops.listener(loop)
                .channel(EpollServerDomainSocketChannel.class)
                .option(ChannelOption.AUTO_READ, false)
                .childHandler(new ChannelInitializer<EpollDomainSocketChannel>() {
                    @Override
                    protected void initChannel(EpollDomainSocketChannel channel) throws IOException {
                        long pid = channel.peerCredentials().pid();
                        channel.pipeline().addLast(new LineBasedFrameDecoder(MOST_LINE_BYTES), new Caller(pid, calls));
                    }
                })
                .bind(addressOf(name))
                .awaitUninterruptibly();
        if (!bound.isSuccess()) {
            throw new AgentException("cannot open a socket for the hook: " + bound.cause());
        }
        return bound.channel();
    }

    static DomainSocketAddress addressOf(String name) {
        return new DomainSocketAddress("\0" + name);
    }

    private static final class Caller extends SimpleChannelInboundHandler<ByteBuf> {
        private final long pid;
        private final Consumer<Call> calls;
        private boolean hasAsked;
        private boolean isLifeline;

        Caller(long pid, Consumer<Call> calls) {
            this.pid = pid;
            this.calls = calls;
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, ByteBuf line) {
            if (isLifeline) {
                calls.accept(new Call(
                        pid, new HookMessage.Crashed(line.toString(StandardCharsets.UTF_8)), context.channel()));
            } else if (!hasAsked) {
                HookMessage message = HookMessage.of(JsonFields.parse(line.toString(StandardCharsets.UTF_8)));
                // Only positions have no answer, and may be repeated.
                hasAsked = !(message instanceof HookMessage.Sampled);
                isLifeline = message instanceof HookMessage.Hold;
                calls.accept(new Call(pid, message, context.channel()));
            }
        }

        /** The hook takes a closed connection to mean that the agent cannot help. */
        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            context.close();
        }
    }
}
