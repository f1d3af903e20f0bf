package dev.muster.internal.agent;

import dev.muster.internal.limits.Refusal;
import dev.muster.internal.limits.RefusedException;
import dev.muster.internal.link.Frame;
import dev.muster.internal.link.WholeRequests;
import dev.muster.protocol.BadRequestException;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import java.util.ArrayDeque;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Carries one of PyTorch's connections over a resumable link, as whole requests. Only those can be sent again elsewhere. */
final class RequestStream extends SimpleChannelInboundHandler<ByteBuf> implements Line.Stream, RequestDecoder.Meter {
    /** Only silence tells a delete of 1.9 from half an append of 2.1. */
    private static final long SILENCE_MILLIS = 300;

    /** A request is here up to three times over while it is cut into frames. */
    private static final long MOST_REQUEST_BYTES = Runtime.getRuntime().maxMemory() / 3;

    private final Channel channel;
    private final Uplink link;
    private final ResumableLine line;
    private final Runnable whenClosed;
    private final Runnable pump = this::pump;
    private final int id;
    private final RequestDecoder decoder;
    private final ArrayDeque<ByteBuf> unread = new ArrayDeque<>(2);
    private long heldBytes;
    private long reads;
    private boolean awaitsEffect;
    private boolean ended;
    private boolean closed;

    RequestStream(
            Channel channel,
            Uplink link,
            ResumableLine line,
            RequestDecoder.Limits limits,
            int declaration,
            Runnable whenClosed) {
        super(false);
        this.channel = channel;
        this.link = link;
        this.line = line;
        this.whenClosed = whenClosed;
        this.decoder = new RequestDecoder(limits, this);
        this.id = link.open(this, declaration);
    }

    @Override
    public void received(byte[] bytes) {
        channel.writeAndFlush(Unpooled.wrappedBuffer(bytes));
    }

    @Override
    public void closeAfterReplies() {
        close();
        channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(ChannelFutureListener.CLOSE);
    }

    @Override
    public void reserve(long bytes) {
        if (heldBytes + bytes > MOST_REQUEST_BYTES) {
            throw tooLarge();
        }
        heldBytes += bytes;
    }

    @Override
    public void release(long bytes) {
        heldBytes -= bytes;
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
        reads++;
        if (closed) {
            bytes.release();
        } else {
            unread.add(bytes);
            pump();
        }
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        // It may come in the middle of a reply.
        channel.eventLoop().execute(pump);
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
        try {
            while (!unread.isEmpty() && !awaitsEffect && (ended || channel.isWritable()) && line.hasRoom(pump)) {
                Request request = decoder.decode(unread.element());
                if (!unread.element().isReadable()) {
                    unread.remove().release();
                }
                if (request != null) {
                    send(request);
                } else if (unread.isEmpty() && decoder.awaitsSilence()) {
                    listenForSilence(reads);
                }
            }
        } catch (BadRequestException bad) {
            reject(WholeRequests.refusalFor(bad));
        } catch (RefusedException why) {
            reject(why);
        } catch (OutOfMemoryError full) {
            reject(tooLarge());
        }
        channel.config().setAutoRead(unread.isEmpty());
        if (ended && unread.isEmpty()) {
            close();
        }
    }

    private void listenForSilence(long readsSoFar) {
        Runnable judge = () -> {
            if (reads == readsSoFar && decoder.awaitsSilence()) {
                send(decoder.decodeSilence());
            }
        };
        channel.eventLoop()
                .schedule(
                        () -> Loops.afterPendingInput(channel.eventLoop(), judge),
                        SILENCE_MILLIS,
                        TimeUnit.MILLISECONDS);
    }

    private void send(Request request) {
        List<Frame.Asking> parts = WholeRequests.split(id, request);
        parts.subList(0, parts.size() - 1).forEach(line::send);
        awaitsEffect = WholeRequests.hasReply(request);
        line.send(
                parts.get(parts.size() - 1),
                !awaitsEffect
                        ? () -> {}
                        : () -> {
                            awaitsEffect = false;
                            pump();
                        });
    }

    private void reject(RefusedException why) {
        link.send(new Frame.Reject(id, why.reason(), why.detail()));
        closeAfterReplies();
    }

    private static RefusedException tooLarge() {
        return Refusal.BAD_REQUEST.because(
                "its `muster run` had no room for the request; raise -Xmx in MUSTER_JAVA_OPTS there");
    }

    private void close() {
        if (!closed) {
            closed = true;
            decoder.close();
            unread.forEach(ByteBuf::release);
            unread.clear();
            link.close(id);
            whenClosed.run();
        }
    }
}
