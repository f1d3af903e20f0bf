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
import io.netty.channel.ChannelHandlerContext;
import java.util.ArrayDeque;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Carries one of PyTorch's connections over a resumable link, as whole requests. Only those can be sent again elsewhere. */
final class RequestStream extends ClientStream implements RequestDecoder.Meter {
    /** Only silence tells a delete of 1.9 from half an append of 2.1. */
    private static final long SILENCE_MILLIS = 300;

    /** A request is here up to three times over while it is cut into frames. */
    private static final long MOST_REQUEST_BYTES = Runtime.getRuntime().maxMemory() / 3;

    private final ResumableLine line;
    private final Runnable pump = this::pump;
    private final RequestDecoder decoder;
    private long heldBytes;
    private long reads;
    private long position = -1;
    private boolean awaitsEffect;

    RequestStream(
            Channel channel,
            Uplink link,
            ResumableLine line,
            RequestDecoder.Limits limits,
            int declaration,
            Runnable whenClosed) {
        super(channel, link, declaration, whenClosed);
        this.line = line;
        this.decoder = new RequestDecoder(limits, this);
    }

    @Override
    public void received(byte[] bytes) {
        channel.writeAndFlush(Unpooled.wrappedBuffer(bytes));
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
        super.channelRead0(context, bytes);
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        // It may come in the middle of a reply.
        channel.eventLoop().execute(pump);
    }

    @Override
    long position() {
        return position;
    }

    @Override
    void forward(ArrayDeque<ByteBuf> unread) {
        try {
            while (!unread.isEmpty() && !awaitsEffect && (hasEnded() || channel.isWritable()) && line.hasRoom(pump)) {
                position = -1;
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
        position = line.send(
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

    @Override
    void closing() {
        decoder.close();
    }
}
