package dev.muster.internal.net;

import dev.muster.internal.keyspace.RefusedException;
import dev.muster.internal.runs.Worker;
import dev.muster.protocol.BadRequestException;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Turns a connection away so that its client fails at once. From 2.5 PyTorch retries for minutes if it is closed before
 * its ping is echoed, and gives up if it is closed after.
 */
final class Doorman extends SimpleChannelInboundHandler<ByteBuf> implements RequestDecoder.Meter {
    private static final long PATIENCE_SECONDS = 5;

    private final StorePort store;
    private final Admission admission;
    private final InetSocketAddress peer;
    private final RefusedException why;
    private final RequestDecoder greeting = new RequestDecoder(new RequestDecoder.Limits(0, 0, 0), this);
    private @Nullable Future<?> deadline;
    private @Nullable Integer pid;
    private boolean reportable;

    Doorman(StorePort store, Admission admission, InetSocketAddress peer, RefusedException why) {
        this.store = store;
        this.admission = admission;
        this.peer = peer;
        this.why = why;
    }

    @Override
    public void handlerAdded(ChannelHandlerContext ctx) {
        reportable = !admission.mayLinger();
        deadline = ctx.executor().schedule(() -> ctx.close(), reportable ? 0 : PATIENCE_SECONDS, TimeUnit.SECONDS);
        ctx.channel().closeFuture().addListener(closed -> dismissed());
    }

    @Override
    protected void channelRead0(ChannelHandlerContext ctx, ByteBuf in) {
        reportable = true;
        try {
            for (Request request = greeting.decode(in); request != null; request = greeting.decode(in)) {
                if (request instanceof Request.Ping ping && pid == null) {
                    pid = ping.nonce();
                    ByteBuf echo = ctx.alloc().ioBuffer(Integer.BYTES);
                    Encoder.encode(new Reply.Pong(ping.nonce()), echo);
                    ctx.writeAndFlush(echo);
                } else if (!(request instanceof Request.Validate)) {
                    ctx.close();
                    return;
                }
            }
        } catch (BadRequestException pastTheGreeting) {
            ctx.close();
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        ctx.close();
    }

    /** With limits of zero the decoder holds nothing. */
    @Override
    public void reserve(long bytes) {}

    @Override
    public void release(long bytes) {}

    private void dismissed() {
        admission.dismissed();
        if (deadline != null) {
            deadline.cancel(false);
        }
        // A bare connect and close is a probe, whoever sends it.
        if (reportable) {
            store.refused(why, new Worker(NetUtil.toAddressString(peer.getAddress()), peer.getPort(), pid, null));
        }
    }
}
