package dev.muster.internal.net.transport;

import io.netty.channel.ChannelConfig;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Accepting fails when descriptors run out. Those who wait in the kernel's queue get in once some are free. */
final class AcceptFailures extends ChannelInboundHandlerAdapter {
    static final long PAUSE_MILLIS = 250;

    private final Consumer<String> report;

    AcceptFailures(Consumer<String> report) {
        this.report = report;
    }

    static String explain(Throwable cause) {
        return cause.getMessage() + "; raise the server's limit with ulimit -n";
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        report.accept(explain(cause));
        ChannelConfig listener = ctx.channel().config().setAutoRead(false);
        ctx.executor().schedule(() -> listener.setAutoRead(true), PAUSE_MILLIS, TimeUnit.MILLISECONDS);
    }
}
