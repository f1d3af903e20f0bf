package dev.muster.internal.agent;

import dev.muster.internal.diagnosis.Phrases;
import dev.muster.internal.limits.Recent;
import dev.muster.internal.link.Frame;
import dev.muster.internal.link.FrameCodec;
import dev.muster.internal.link.FrameWriter;
import dev.muster.internal.link.Link;
import dev.muster.internal.link.Resumption;
import dev.muster.internal.positions.Position;
import dev.muster.internal.time.Timers;
import dev.muster.internal.transport.Clock;
import dev.muster.protocol.RequestDecoder;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.EventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.CorruptedFrameException;
import io.netty.handler.codec.DecoderException;
import io.netty.util.concurrent.Future;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A link to a server with a data folder. When its connection breaks or falls silent, it goes on with whichever member leads. */
final class ResumableLine implements Line {
    private static final long SILENCE_MILLIS = 3 * Link.HEARTBEAT_MILLIS;

    /** A new leader has every agent to take in. */
    private static final long FIRST_SILENCE_MILLIS = 10_000;

    private static final long WATCH_MILLIS = 250;

    /** A shorter pause is no news. */
    private static final long QUIET_MILLIS = 2000;

    /** A rank in a store call cannot heed a signal. This is long enough for an election, and for a user. */
    private static final long STOPPING_PATIENCE_MILLIS = 10_000;

    private static final int MOST_STANDING = 1024;

    private final EventLoop loop;
    private final LeaderSearch search;
    private final OutageNotices notices;
    private final Duration giveUpAfter;
    private final BooleanSupplier isStopping;
    private final Listener listener;
    private final Resumption resumption;
    private final Future<?> watch;
    private final CompletableFuture<Void> over = new CompletableFuture<>();
    private final Set<Runnable> awaitingRoom = new LinkedHashSet<>();

    /** News of ranks that is not in the log, and so is told to each leader. */
    private final Map<Object, Frame> standing = Recent.map(MOST_STANDING);

    private @Nullable Connection connection;
    private RequestDecoder.@Nullable Limits limits;
    private String server;
    private long awaySinceMillis = Clock.nowMillis();
    private long resumedAtMillis;

    ResumableLine(
            EventLoop loop,
            Dialer.Dialed first,
            LeaderSearch search,
            Frame.Hello hello,
            Duration giveUpAfter,
            BooleanSupplier isStopping,
            OutageNotices notices,
            Listener listener) {
        this.loop = loop;
        this.search = search;
        this.notices = notices;
        this.giveUpAfter = giveUpAfter;
        this.isStopping = isStopping;
        this.listener = listener;
        this.server = first.server();
        this.resumption = new Resumption(new SecureRandom().nextLong(), hello, this::heard);
        this.watch = loop.scheduleWithFixedDelay(this::watch, WATCH_MILLIS, WATCH_MILLIS, TimeUnit.MILLISECONDS);
        Channel channel = first.channel();
        if (channel == null) {
            seek();
        } else {
            connect(channel);
        }
    }

    @Override
    public String server() {
        return server;
    }

    @Override
    public boolean isAway() {
        return awaySinceMillis != Timers.NEVER;
    }

    @Override
    public long millisInTouch() {
        return isAway() ? 0 : Clock.nowMillis() - resumedAtMillis;
    }

    @Override
    public void send(Frame frame) {
        if (frame instanceof Frame.Stall) {
            standing.put(Frame.Stall.class, frame);
        } else if (frame instanceof Frame.Gpus gpus) {
            standing.put(gpus.contexts().holder(), frame);
        } else if (frame instanceof Frame.Located located) {
            if (located.position().state() == Position.State.LEFT) {
                standing.put(
                        List.of(located.position().run(), located.position().rank()), frame);
            }
        } else if (!(frame instanceof Frame.Surveyed)) {
            resumption.send(frame, () -> {});
            return;
        }
        resumption.sendIfConnected(frame);
    }

    /** Returns its number. */
    long send(Frame frame, Runnable whenSettled) {
        return resumption.send(frame, whenSettled);
    }

    /** If there is none, the task runs once there is. */
    boolean hasRoom(Runnable otherwise) {
        if (!resumption.hasRoom()) {
            awaitingRoom.add(otherwise);
        }
        return resumption.hasRoom();
    }

    @Override
    public Stream newStream(Channel client, Uplink link, int declaration, Runnable whenClosed) {
        return new RequestStream(client, link, this, Objects.requireNonNull(limits), declaration, whenClosed);
    }

    /** A server that is away is waited for until {@code --give-up-after}, and one that is not always answers. */
    @Override
    public Future<?> afterPatience(long seconds, Runnable task) {
        return loop.newPromise();
    }

    @Override
    public CompletableFuture<Void> leave() {
        send(new Frame.Goodbye());
        return over;
    }

    @Override
    public void close() {
        over.complete(null);
        watch.cancel(false);
        notices.forget(this);
        search.stop();
        disconnect();
    }

    private void seek() {
        search.begin(this::connect, limits == null ? listener::lost : refusal -> {});
    }

    private void connect(Channel channel) {
        Connection next = new Connection(channel);
        connection = next;
        server = Dialer.nameOf((InetSocketAddress) channel.remoteAddress());
        channel.pipeline().addLast(new FrameCodec(), next);
        resumption.connected(next.writer::write);
    }

    private void disconnect() {
        Connection old = connection;
        connection = null;
        resumption.disconnected();
        if (old != null) {
            old.channel.close();
        }
    }

    private void broken(Connection which) {
        if (which.equals(connection)) {
            disconnect();
            awaySinceMillis = Math.min(awaySinceMillis, Clock.nowMillis());
            seek();
        }
    }

    private void heard(Frame frame) {
        if (!(frame instanceof Frame.Resumed resumed)) {
            listener.heard(frame);
            return;
        }
        resumedAtMillis = Clock.nowMillis();
        notices.resumed(this, server, resumedAtMillis - awaySinceMillis);
        awaySinceMillis = Timers.NEVER;
        limits = resumed.limits();
        search.succeeded(resumed.members());
        standing.values().forEach(resumption::sendIfConnected);
        listener.heard(new Frame.Welcome(resumed.stallAfterMillis()));
        listener.resumed();
    }

    private void watch() {
        long now = Clock.nowMillis();
        Connection current = connection;
        if (current != null
                && now - current.heardAtMillis
                        > (awaySinceMillis == Timers.NEVER ? SILENCE_MILLIS : FIRST_SILENCE_MILLIS)) {
            broken(current);
        }
        String patience = Phrases.duration(giveUpAfter.toMillis());
        // A connection that has just been made gets its chance, however short the patience.
        if (now - awaySinceMillis >= giveUpAfter.toMillis() + (connection == null ? 0 : QUIET_MILLIS)) {
            listener.lost("this node gave up after " + patience + " (--give-up-after): " + search.reasons());
        } else if (now - awaySinceMillis >= STOPPING_PATIENCE_MILLIS && isStopping.getAsBoolean()) {
            listener.lost("this node gave up, as it was told to stop: " + search.reasons());
        } else if (now - awaySinceMillis >= QUIET_MILLIS && listener.isNeeded()) {
            notices.waits(this, search.reasons(), now);
        }
    }

    private final class Connection extends SimpleChannelInboundHandler<Frame> {
        final Channel channel;
        final FrameWriter writer;
        long heardAtMillis = Clock.nowMillis();

        Connection(Channel channel) {
            this.channel = channel;
            this.writer = new FrameWriter(channel);
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, Frame frame) {
            if (equals(connection)) {
                resumption.heard(frame);
            }
        }

        @Override
        public void channelReadComplete(ChannelHandlerContext context) {
            heardAtMillis = Clock.nowMillis();
            resumption.acknowledge();
            if (resumption.hasRoom() && !awaitingRoom.isEmpty()) {
                List<Runnable> due = List.copyOf(awaitingRoom);
                awaitingRoom.clear();
                due.forEach(Runnable::run);
            }
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) {
            broken(this);
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            if (cause instanceof IOException
                    || (cause instanceof DecoderException && !(cause instanceof CorruptedFrameException))) {
                broken(this);
            } else {
                // A frame may have been half passed on, so going on could repeat or lose it.
                listener.lost(Objects.requireNonNullElse(cause.getMessage(), cause.toString()));
            }
        }
    }
}
