package dev.muster.internal.net;

import dev.muster.internal.keyspace.Budget;
import dev.muster.internal.keyspace.Refusal;
import dev.muster.internal.keyspace.RefusedException;
import dev.muster.internal.runs.Link;
import dev.muster.internal.runs.Session;
import dev.muster.internal.runs.Worker;
import dev.muster.protocol.BadRequestException;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Feeds one client's requests to its store, and stops reading while it is not reading its replies. */
final class Connection extends ChannelInboundHandlerAdapter implements Link, RequestDecoder.Meter {
    private static final Logger log = LoggerFactory.getLogger(Connection.class);
    private static final LogLimit FAULT_LINES = new LogLimit(log, "internal errors", 20, 60_000);
    /** Longer than TCP's shortest retransmission, so that a lost segment is not taken for silence. */
    private static final long SILENCE_MILLIS = 300;
    /** How long one connection's requests may keep the others waiting. */
    private static final long TURN_MILLIS = 4;

    private static final int REQUESTS_PER_CLOCK_READ = 8;

    private final StorePort port;
    private final Channel channel;
    private final InetSocketAddress peer;
    private final Budget budget;
    private final Budget.Ration ration = new Budget.Ration();
    private final RequestDecoder decoder;
    private final Outbox outbox;
    private final long acceptedAtMillis = Clock.nowMillis();

    private @Nullable Session session;
    /** Input that came while reading was paused. Null while it is not. */
    private @Nullable ArrayDeque<ByteBuf> unread;

    private @Nullable Future<?> silenceTimer;
    private boolean flushPending;
    private boolean resumeScheduled;
    private boolean closing;

    Connection(StorePort port, Channel channel, InetSocketAddress peer) {
        this.port = port;
        this.channel = channel;
        this.peer = peer;
        this.budget = port.budget();
        this.decoder = new RequestDecoder(port.requestLimits(), this);
        this.outbox = new Outbox(channel, budget, port.largeReplies(), this::resumeSoon);
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) {
        ByteBuf in = (ByteBuf) message;
        long began = beginTurn();
        try {
            stopListeningForSilence();
            if (unread == null) {
                serve(in, began);
            }
            if (in.isReadable() && !closing) {
                keepForLater(in);
            }
        } catch (RefusedException refused) {
            refuse(refused);
        } finally {
            in.release();
            port.endEvent();
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        // A client may write and leave. What it wrote still counts, so the last of it ends the connection.
        if (unread == null || closing) {
            end();
        } else {
            resumeSoon();
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        if (cause instanceof OutOfMemoryError) {
            // A heap with room may still lack one piece that is large enough.
            port.refused(Refusal.SERVER_BYTES.because("Java had no room for its request; raise -Xmx"), worker());
        } else if (!(cause instanceof IOException) && FAULT_LINES.allows(Clock.nowMillis())) {
            log.error("store {}: closing {} after an internal error", port.name(), worker().describe(), cause);
        }
        closing |= !(cause instanceof IOException);
        channel.close();
    }

    @Override
    public void send(Reply reply) {
        if (closing || !channel.isActive()) {
            return;
        }
        try {
            outbox.add(reply);
            if (!flushPending) {
                flushPending = true;
                port.flushAtEndOfEvent(this);
            }
        } catch (RefusedException refused) {
            refuse(refused);
        }
    }

    @Override
    public void fence() {
        closing = true;
        // Replies that it has earned go out first.
        port.flushAtEndOfEvent(this);
    }

    @Override
    public void refuse(RefusedException why) {
        if (!closing) {
            port.refused(why, worker());
            fence();
        }
    }

    @Override
    public String serverAddress() {
        return NetUtil.toAddressString(((InetSocketAddress) channel.localAddress()).getAddress());
    }

    @Override
    public int serverPort() {
        return port.port();
    }

    @Override
    public void reserve(long bytes) {
        budget.reserve(bytes, Budget.Need.ORDINARY);
    }

    @Override
    public void release(long bytes) {
        budget.charge(-bytes);
    }

    void flush() {
        flushPending = false;
        try {
            outbox.flush();
        } catch (RefusedException refused) {
            refuse(refused);
        }
        if (closing) {
            channel.close();
        }
    }

    private long beginTurn() {
        long now = port.beginEvent();
        budget.beginTurn(ration, now);
        return now;
    }

    /** Stops early, leaving input unread, if the client is not reading or has had its turn. */
    private void serve(ByteBuf in, long beganMillis) {
        try {
            for (int served = 1; !closing && !outbox.isBlocked(); served++) {
                Request request = decoder.decode(in);
                if (request == null) {
                    listenForSilence();
                    return;
                }
                handle(request);
                boolean full = outbox.isFull();
                if (full) {
                    outbox.flush();
                }
                if ((full || served % REQUESTS_PER_CLOCK_READ == 0) && Clock.nowMillis() - beganMillis > TURN_MILLIS) {
                    return;
                }
            }
        } catch (BadRequestException bad) {
            reject(bad);
        }
    }

    private void handle(Request request) {
        if (session == null) {
            String address = NetUtil.toAddressString(peer.getAddress());
            boolean before22 = decoder.dialect() != Dialect.V2_2;
            long silentMillis = Clock.nowMillis() - acceptedAtMillis;
            session = port.connect(this, new Session.Origin(address, peer.getPort(), before22, silentMillis));
        }
        port.handle(session, request);
    }

    /** Keeps a copy, as a few bytes of the socket's buffer would hold on to far more than the budget sees. */
    private void keepForLater(ByteBuf in) {
        budget.reserve(in.readableBytes(), Budget.Need.ORDINARY);
        if (unread == null) {
            unread = new ArrayDeque<>(2);
            channel.config().setAutoRead(false);
        }
        unread.add(Unpooled.wrappedBuffer(ByteBufUtil.getBytes(in)));
        resumeSoon();
    }

    private void resumeSoon() {
        if (unread != null && !resumeScheduled && !outbox.isBlocked()) {
            resumeScheduled = true;
            // Unlike a plain task, a scheduled one lets the loop look at its sockets first.
            channel.eventLoop().schedule(this::resume, 0, TimeUnit.MILLISECONDS);
        }
    }

    private void resume() {
        resumeScheduled = false;
        ArrayDeque<ByteBuf> waiting = unread;
        if (waiting == null) {
            return;
        }
        long began = beginTurn();
        try {
            stopListeningForSilence();
            serve(waiting.element(), began);
        } catch (RefusedException refused) {
            refuse(refused);
        } catch (RuntimeException | OutOfMemoryError fault) {
            closing = true;
            channel.pipeline().fireExceptionCaught(fault);
        } finally {
            port.endEvent();
        }
        if (!waiting.element().isReadable()) {
            forget(waiting.remove());
        }
        if (!waiting.isEmpty() && !closing) {
            stopListeningForSilence();
            resumeSoon();
        } else if (!channel.isActive()) {
            end();
        } else if (!closing) {
            unread = null;
            channel.config().setAutoRead(true);
        }
    }

    private void listenForSilence() {
        if (decoder.awaitsSilence()) {
            silenceTimer = channel.eventLoop().schedule(this::confirmSilence, SILENCE_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    /** If it was the loop that paused, the rest of the request is waiting in the socket. */
    private void confirmSilence() {
        silenceTimer = channel.eventLoop().schedule(this::heardSilence, TURN_MILLIS, TimeUnit.MILLISECONDS);
    }

    private void stopListeningForSilence() {
        if (silenceTimer != null) {
            silenceTimer.cancel(false);
            silenceTimer = null;
        }
    }

    private void heardSilence() {
        silenceTimer = null;
        port.beginEvent();
        try {
            handle(decoder.decodeSilence());
        } finally {
            port.endEvent();
        }
    }

    private void reject(BadRequestException bad) {
        Refusal reason = switch (bad.kind()) {
            case HTTP, NOT_PYTORCH -> Refusal.NOT_PYTORCH;
            case UNKNOWN_OPERATION -> Refusal.BAD_REQUEST;
            case KEY_TOO_LONG -> Refusal.KEY_LENGTH;
            case VALUE_TOO_LARGE -> Refusal.VALUE_SIZE;
            case TOO_MANY_KEYS -> Refusal.KEYS_PER_REQUEST;
        };
        if (bad.kind() == BadRequestException.Kind.HTTP) {
            String line = port.httpHint() + "\n";
            String response = "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\nContent-Length: " + line.length()
                    + "\r\n\r\n" + line;
            channel.writeAndFlush(Unpooled.copiedBuffer(response, StandardCharsets.US_ASCII));
        }
        refuse(reason.because(String.valueOf(bad.getMessage())));
    }

    private Worker worker() {
        return session != null
                ? session.worker()
                : new Worker(NetUtil.toAddressString(peer.getAddress()), peer.getPort(), null, null);
    }

    private void forget(ByteBuf input) {
        budget.charge(-input.capacity());
        input.release();
    }

    private void end() {
        closing = true;
        stopListeningForSilence();
        decoder.close();
        outbox.discard();
        if (unread != null) {
            unread.forEach(this::forget);
            unread = null;
        }
        port.disconnect(this, session);
    }

    void close() {
        closing = true;
        if (channel.isActive()) {
            channel.close();
        }
        end();
    }
}
