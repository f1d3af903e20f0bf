package dev.muster.internal.node.watch;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.node.process.Supervisor;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps the positions of one link's ranks. The server hears of them only if one stalls or leaves, or if it asks. */
public final class StallDetector {
    private static final long STANDING_MILLIS = 3000;

    /** @param isWatched false once its watcher has stopped, after which its silence means nothing */
    private record Watched(PositionTracker tracker, BooleanSupplier isWatched) {}

    /** Beside a rank that waits, the reasons for the server to look. */
    private enum Idleness {
        OF_RANKS,
        OF_OUTSIDERS
    }

    private final Consumer<Frame> server;
    private final Position.Detail mostDetail;
    private final Runnable whenRanksMoveOn;
    private final LongSupplier clock;
    private final Map<WatchedRank, Watched> ranks = new LinkedHashMap<>();
    private final Set<WatchedRank> stalled = new HashSet<>();
    private final Set<Idleness> idle = EnumSet.noneOf(Idleness.class);
    private Periods periods = new Periods(0);

    public StallDetector(Consumer<Frame> server, boolean showsCode, Runnable whenRanksMoveOn, LongSupplier clock) {
        this.server = server;
        this.mostDetail = showsCode ? Position.Detail.STACK : Position.Detail.NONE;
        this.whenRanksMoveOn = whenRanksMoveOn;
        this.clock = clock;
    }

    /** The server says this before it seats any rank. */
    public void stallAfter(long millis) {
        periods = new Periods(millis);
    }

    public long stallAfterMillis() {
        return periods.stallAfterMillis();
    }

    public void sampled(WatchedRank rank, Sample sample, BooleanSupplier isWatched) {
        PositionTracker tracker = trackerOf(rank, sample);
        tracker.sampled(sample, clock.getAsLong());
        ranks.put(rank, new Watched(tracker, isWatched));
        boolean wasTheLastToWait = stalled.equals(Set.of(rank));
        review(rank);
        if (wasTheLastToWait && stalled.isEmpty() && isWatched.getAsBoolean()) {
            whenRanksMoveOn.run();
        }
    }

    /** It is leaving its group, or has crashed, and this is the last that was seen of it. */
    public void finished(WatchedRank rank, Sample last) {
        PositionTracker tracker = trackerOf(rank, last);
        tracker.finished(last);
        ranks.put(rank, new Watched(tracker, () -> false));
    }

    /** It goes by the last sample, as a process is silent while it dies. */
    public boolean wasLastSeenStalled(WatchedRank rank) {
        Position last = lastSampled(rank);
        return last != null && last.hasStalledFor(stallAfterMillis());
    }

    /** Whether it has been in one call of torch.distributed for longer than a healthy collective is likely to take. */
    public boolean standsInACall(WatchedRank rank) {
        Position last = lastSampled(rank);
        return last != null && last.state() == Position.State.IN_CALL && last.hasStalledFor(STANDING_MILLIS);
    }

    /** The same for any wait of PyTorch's, such as an init. */
    public boolean standsInPyTorch(WatchedRank rank) {
        Position last = lastSampled(rank);
        return last != null && last.hasStalledFor(STANDING_MILLIS);
    }

    public void left(WatchedRank rank, Exit how, String error) {
        Watched known = ranks.remove(rank);
        if (known != null) {
            if (how != Exit.WITHDRAWN) {
                // Under NCCL, only its counts can show that the others wait for it.
                server.accept(new Frame.Located(
                        known.tracker.last(rank.rankId(), how, error).in(mostDetail)));
            }
            review(rank);
        }
    }

    /** Call it every second, as a frozen rank sends no sample. */
    public void review(boolean areOutsidersIdle) {
        List<Position> positions = List.copyOf(ranks.keySet()).stream()
                .flatMap(rank -> Stream.ofNullable(review(rank)))
                .toList();
        note(
                idle,
                Idleness.OF_RANKS,
                positions.stream().collect(Collectors.groupingBy(Position::run)).values().stream()
                        .anyMatch(ofOneRun -> isWorthALook(ofOneRun, stallAfterMillis())));
        note(idle, Idleness.OF_OUTSIDERS, areOutsidersIdle);
    }

    /** Whether all stand idle, or one does that cannot exit. */
    static boolean isWorthALook(List<Position> positions, long stallAfterMillis) {
        List<Position> idlers = positions.stream()
                .filter(one -> one.hasIdledFor(stallAfterMillis))
                .toList();
        return !idlers.isEmpty()
                && (idlers.size() == positions.size()
                        || idlers.stream().anyMatch(one -> !one.clues().heldBy().isEmpty()));
    }

    public void probed(Position.Detail detail, List<Outsider> outsiders) {
        Position.Detail shown = mostDetail == Position.Detail.NONE ? mostDetail : detail;
        for (WatchedRank rank : ranks.keySet()) {
            Position position = review(rank);
            // A rank whose error is being held back has not left yet, but is no longer sampled.
            position = position == null && isLeaving(rank) ? lastSampled(rank) : position;
            if (position != null) {
                server.accept(new Frame.Located(position.in(shown)));
            }
        }
        outsiders.forEach(outsider -> server.accept(new Frame.Outside(outsider.in(shown))));
        server.accept(new Frame.Surveyed());
    }

    public void tell(Outsider failed) {
        server.accept(new Frame.Outside(failed.in(mostDetail)));
    }

    private boolean isLeaving(WatchedRank rank) {
        return Objects.requireNonNull(ranks.get(rank)).tracker.hasFinished();
    }

    private PositionTracker trackerOf(WatchedRank rank, Sample first) {
        Watched known = ranks.get(rank);
        return known == null ? new PositionTracker(first, clock.getAsLong()) : known.tracker;
    }

    private @Nullable Position lastSampled(WatchedRank rank) {
        Watched known = ranks.get(rank);
        return known == null ? null : known.tracker.lastSampled(rank.rankId());
    }

    /** Returns its position, or null if it is not watched. */
    private @Nullable Position review(WatchedRank rank) {
        Watched known = ranks.get(rank);
        Position position = known == null || !known.isWatched.getAsBoolean()
                ? null
                : known.tracker.position(
                        rank.rankId(), clock.getAsLong(), periods, () -> Supervisor.isFrozen(rank.pid()));
        note(stalled, rank, position != null && position.hasStalledFor(stallAfterMillis()));
        return position;
    }

    /** The server looks less often as a stall goes on, so it is told of each change in the reasons. */
    private <T> void note(Set<T> reasons, T reason, boolean holds) {
        if (holds ? reasons.add(reason) : reasons.remove(reason)) {
            server.accept(new Frame.Stall(!stalled.isEmpty() || !idle.isEmpty()));
        }
    }
}
