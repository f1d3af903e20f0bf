package dev.muster.internal.node.link;

import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.link.Resumption;
import dev.muster.internal.net.link.Survival;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import io.netty.util.concurrent.Promise;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** What carries an {@link AgentLink}'s frames: one connection, or one after another. The agent's loop owns it. */
final class LinkTransport {
    /** An acknowledgement only frees the server's memory, so it waits for company. */
    private static final long ACKNOWLEDGE_AFTER_MILLIS = 100;

    private static final int MOST_UNACKNOWLEDGED = 1024;
    private static final int MOST_SET_ASIDE = 8;

    /** The link above it. */
    interface Listener {
        void heard(Frame frame);

        /** A host has taken the link, and has not been asked anything yet. */
        void resumed(Frame.Resumed terms);

        void lost(String why);

        /** Whether a rank, or the end of the command, waits for this link. If not, the user is not told of an outage. */
        boolean isAwaited();
    }

    private final EventLoop loop;
    private final Listener listener;
    private final Resumption resumption;
    private final Survival survival;

    /** Null if the link ends with its connection. */
    private final @Nullable Reconnection reconnection;

    /** Null unless another node's agent is at the other end. */
    private final @Nullable PeerWatch peerWatch;

    private final CompletableFuture<Void> over = new CompletableFuture<>();
    private final Set<Runnable> awaitingRoom = new LinkedHashSet<>();

    /** Silent connections that stay open until another has the link, as a proxy would pass a reset on as a close. */
    private final ArrayDeque<FramePipe> setAside = new ArrayDeque<>(0);

    private @Nullable FramePipe pipe;
    private Dialer.Dialed dialed;
    private boolean isAcknowledgementDue;

    LinkTransport(JobId job, Dialer.Dialed first, Frame.Hello hello, Reconnection.Policy policy, Listener listener) {
        this.loop = policy.loop();
        this.listener = listener;
        this.dialed = first;
        this.survival = first.survival();
        long link = new SecureRandom().nextLong();
        this.resumption = new Resumption(link, hello, this::heard);
        this.reconnection = survival == Survival.NOTHING
                ? null
                : new Reconnection(
                        policy,
                        new LeaderSearch(loop, job.home().dialer(), job.name(), first),
                        new Lifeline(job.home().dialer(), job.name(), link, survival),
                        this,
                        listener);
        this.peerWatch = reconnection == null && job.home().kind() == Home.Kind.PEER
                ? new PeerWatch(policy, job.home().directions().host(), Objects.requireNonNull(first.pipe()), listener)
                : null;
        connect(first);
    }

    /** The server that it last reached. */
    String server() {
        return dialed.server();
    }

    /** Its latest connection. */
    Dialer.Dialed dialed() {
        return dialed;
    }

    boolean survivesOutages() {
        return survival == Survival.OUTAGES;
    }

    /** Whether what is sent now must wait for a server, which may never come. */
    boolean isAway() {
        return reconnection != null && reconnection.isAway();
    }

    /** The time since a server last took the link. */
    long millisInTouch() {
        return reconnection == null ? Long.MAX_VALUE : reconnection.millisInTouch();
    }

    void send(Frame frame) {
        if (frame instanceof Frame.Stall
                || frame instanceof Frame.Gpus
                || frame instanceof Frame.Located
                || frame instanceof Frame.Outside
                || frame instanceof Frame.Pulse
                || frame instanceof Frame.Judged
                || frame instanceof Frame.OwnState
                || frame instanceof Frame.AskHang
                || frame instanceof Frame.Surveyed) {
            // Positions are not in the log, and so have no number.
            if (reconnection != null) {
                reconnection.remember(frame);
            }
            resumption.sendIfConnected(frame);
        } else {
            send(frame, () -> {});
        }
    }

    /** Returns its number. */
    long send(Frame frame, Runnable whenSettled) {
        return resumption.send(frame, whenSettled);
    }

    /** Whether the link can take another request. If not, the task runs once it can. */
    boolean hasRoom(Runnable otherwise) {
        if (!resumption.hasRoom()) {
            awaitingRoom.add(otherwise);
        }
        return resumption.hasRoom();
    }

    /**
     * Runs the task if the server has been too slow, unless this is cancelled first. One that is out of touch, or has a
     * data folder, is waited for until {@code --give-up-after}.
     */
    Future<?> afterPatience(long seconds, Runnable task) {
        Promise<Boolean> patience = loop.newPromise();
        if (!survivesOutages()) {
            Runnable check = () -> {
                if ((over.isDone() || millisInTouch() >= TimeUnit.SECONDS.toMillis(seconds))
                        && patience.trySuccess(true)) {
                    task.run();
                }
            };
            Future<?> timer = loop.scheduleWithFixedDelay(check, seconds, seconds, TimeUnit.SECONDS);
            patience.addListener(done -> timer.cancel(false));
        }
        return patience;
    }

    /** Completes once the server knows, or will know from the end of the connection, that the agent will not be back. */
    CompletableFuture<Void> leave() {
        if (reconnection == null) {
            return CompletableFuture.completedFuture(null);
        }
        send(new Frame.Goodbye());
        return over;
    }

    void close() {
        over.complete(null);
        if (reconnection != null) {
            reconnection.stop();
        }
        if (peerWatch != null) {
            peerWatch.stop();
        }
        setConnectionAside();
        while (!setAside.isEmpty()) {
            setAside.remove().close();
        }
    }

    /** Goes on over this connection. With none, it looks for the leader. */
    void connect(Dialer.Dialed newer) {
        FramePipe next = newer.pipe();
        if (next == null) {
            Objects.requireNonNull(reconnection).seek();
            return;
        }
        pipe = next;
        dialed = newer;
        next.open(new FromHost(next));
        resumption.connected(next::write);
    }

    boolean isConnected() {
        return pipe != null;
    }

    boolean isUnanswered() {
        return pipe != null && pipe.isUnanswered();
    }

    void disconnect() {
        setConnectionAside();
        resetSetAside(survival == Survival.RESETS ? MOST_SET_ASIDE : 0);
    }

    private void setConnectionAside() {
        FramePipe old = pipe;
        pipe = null;
        resumption.disconnected();
        if (old != null) {
            setAside.add(old);
        }
    }

    /** After a close the kernel would go on sending, and a late resume would take the link from its newer connection. */
    private void resetSetAside(int kept) {
        while (setAside.size() > kept) {
            setAside.remove().reset();
        }
    }

    private void heard(Frame frame) {
        if (!(frame instanceof Frame.Resumed resumed)) {
            listener.heard(frame);
            return;
        } else if (reconnection != null) {
            resetSetAside(0);
            reconnection.resumed(resumed.members()).forEach(resumption::sendIfConnected);
        }
        listener.resumed(resumed);
    }

    private void acknowledgeSoon() {
        if (resumption.unacknowledged() >= MOST_UNACKNOWLEDGED) {
            resumption.acknowledge();
        } else if (resumption.unacknowledged() > 0 && !isAcknowledgementDue) {
            isAcknowledgementDue = true;
            Runnable acknowledge = () -> {
                isAcknowledgementDue = false;
                resumption.acknowledge();
            };
            loop.schedule(acknowledge, ACKNOWLEDGE_AFTER_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private final class FromHost implements FramePipe.Receiver {
        private final FramePipe from;

        FromHost(FramePipe from) {
            this.from = from;
        }

        @Override
        public void received(Frame frame) {
            if (!from.equals(pipe)) {
                return;
            } else if (frame instanceof Frame.Goodbye && reconnection != null) {
                reconnection.broken();
            } else {
                resumption.heard(frame);
            }
        }

        @Override
        public void caughtUp() {
            if (reconnection != null && from.equals(pipe)) {
                reconnection.heardSomething();
                acknowledgeSoon();
            }
            if (resumption.hasRoom() && !awaitingRoom.isEmpty()) {
                List<Runnable> due = List.copyOf(awaitingRoom);
                awaitingRoom.clear();
                due.forEach(Runnable::run);
            }
        }

        @Override
        public void closed(boolean wasBroken) {
            if (!from.equals(pipe)) {
                setAside.remove(from);
            } else if (reconnection == null || !(wasBroken || survivesOutages())) {
                listener.lost("the connection was closed");
            } else {
                reconnection.broken();
                setAside.remove(from);
            }
        }

        /** A frame may have been half passed on, so going on could repeat or lose it. */
        @Override
        public void failed(Throwable cause) {
            listener.lost(Objects.requireNonNullElse(cause.getMessage(), cause.toString()));
        }
    }
}
