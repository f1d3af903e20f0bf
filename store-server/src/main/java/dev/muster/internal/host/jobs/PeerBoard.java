package dev.muster.internal.host.jobs;

import dev.muster.internal.explain.attempts.CommandState;
import dev.muster.internal.explain.attempts.PeerGroups;
import dev.muster.internal.explain.attempts.PeersState;
import dev.muster.internal.net.link.Frame;
import io.netty.channel.EventLoop;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/** Takes what a job's agents say of their commands, and tells each how it stands with its peers. The job's loop owns it. */
final class PeerBoard {
    /** Thousands of agents say the same at once, and one review serves them all. */
    private static final long GATHER_MILLIS = 10;

    private static final long AWAY_MILLIS = 200;

    private static final class Seat {
        private CommandState state;
        private @Nullable PeersState told;

        Seat(CommandState first) {
            state = first;
        }
    }

    private final EventLoop loop;
    private final LongPredicate mayReturn;
    private final BooleanSupplier wasOutLately;
    private final Runnable whenRestarted;
    private final PeerGroups groups = new PeerGroups();
    private final Map<HostedLink, Seat> seats = new HashMap<>();
    /** The commands whose connections have ended, each with the id of its link. */
    private final Map<String, Long> away = new HashMap<>();

    private Map<String, PeersState> latest = Map.of();
    /** Most jobs have no agent that listens, and then cost no review. */
    private boolean isWanted;

    private boolean isReviewDue;

    /** @param mayReturn whether the link of this id is still waited for */
    PeerBoard(EventLoop loop, LongPredicate mayReturn, BooleanSupplier wasOutLately, Runnable whenRestarted) {
        this.wasOutLately = wasOutLately;
        this.loop = loop;
        this.mayReturn = mayReturn;
        this.whenRestarted = whenRestarted;
    }

    /** Returns false if the link has spoken for another command before. */
    boolean heard(HostedLink link, CommandState state) {
        Seat seat = seats.computeIfAbsent(link, unused -> new Seat(state));
        if (!seat.state.id().equals(state.id())) {
            return false;
        }
        seat.state = state;
        if (isWanted) {
            groups.heard(link.agentsHost(), state);
        } else if (state.listens()) {
            isWanted = true;
            seats.forEach((each, its) -> groups.heard(each.agentsHost(), its.state));
        }
        reviewIn(GATHER_MILLIS);
        return true;
    }

    void left(HostedLink link) {
        Seat seat = seats.remove(link);
        if (seat != null && isWanted) {
            away.put(seat.state.id(), link.id());
            reviewIn(GATHER_MILLIS);
        }
    }

    /** For the agents that have asked to hear of their peers. */
    void post(Frame frame) {
        seats.forEach((link, seat) -> {
            if (seat.state.listens()) {
                link.post(frame);
            }
        });
    }

    private void reviewIn(long millis) {
        if (isWanted && !isReviewDue && !loop.isShuttingDown()) {
            isReviewDue = true;
            // A large job's review takes a while, and its loop has other work.
            loop.schedule(this::review, millis + seats.size() / 20, TimeUnit.MILLISECONDS);
        }
    }

    private void review() {
        isReviewDue = false;
        boolean isAfterAnOutage = wasOutLately.getAsBoolean();
        // A link's new connection may come before its old one is seen to end.
        seats.values().forEach(seat -> away.remove(seat.state.id()));
        List<String> gone = away.keySet().stream()
                .filter(command -> !mayReturn.test(Objects.requireNonNull(away.get(command))))
                .toList();
        gone.forEach(groups::gone);
        gone.forEach(away::remove);
        Map<String, PeersState> states = groups.review(isAfterAnOutage);
        countRestarts(states);
        latest = states;
        Map<String, Frame> frames = new HashMap<>();
        seats.forEach((link, seat) -> {
            PeersState state = states.get(seat.state.id());
            if (seat.state.listens() && state != null && !state.equals(seat.told)) {
                seat.told = state;
                link.post(frames.computeIfAbsent(state.group(), unused -> new Frame.PeersState(state.toBlob())));
            }
        });
        if (!away.isEmpty() || isAfterAnOutage) {
            reviewIn(AWAY_MILLIS);
        }
    }

    private void countRestarts(Map<String, PeersState> states) {
        states.entrySet().stream()
                .filter(now -> {
                    PeersState before = latest.get(now.getKey());
                    return before != null
                            && before.group().equals(now.getValue().group())
                            && before.round() < now.getValue().round();
                })
                .map(now -> now.getValue().group())
                .distinct()
                .forEach(group -> whenRestarted.run());
    }
}
