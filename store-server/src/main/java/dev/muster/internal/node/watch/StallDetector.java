package dev.muster.internal.node.watch;

import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.node.process.Supervisor;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Keeps the positions of one link's ranks. The server hears of them only if one stalls, or if it asks. */
public final class StallDetector {
    private static final long SHORTEST_PERIOD_MILLIS = 100;
    private static final long LONGEST_PERIOD_MILLIS = 1000;
    private static final int SAMPLES_PER_STALL = 10;
    private static final long STANDING_MILLIS = 3000;

    /** On a busy node a healthy rank can miss a few samples. */
    private static final long SHORTEST_SILENCE_MILLIS = 1000;

    /** @param isWatched false once its watcher has stopped, after which its silence means nothing */
    private record Watched(PositionTracker tracker, BooleanSupplier isWatched) {}

    private final Consumer<Frame> server;
    private final boolean showsCode;
    private final Runnable whenRanksMoveOn;
    private final Map<WatchedRank, Watched> ranks = new LinkedHashMap<>();
    private long stallAfterMillis;
    private final Set<WatchedRank> stalled = new HashSet<>();

    public StallDetector(Consumer<Frame> server, boolean showsCode, Runnable whenRanksMoveOn) {
        this.server = server;
        this.showsCode = showsCode;
        this.whenRanksMoveOn = whenRanksMoveOn;
    }

    /** The server says this before it seats any rank. */
    public void stallAfter(long millis) {
        stallAfterMillis = millis;
    }

    public long stallAfterMillis() {
        return stallAfterMillis;
    }

    public static long periodMillis(long stallAfterMillis) {
        return Math.max(SHORTEST_PERIOD_MILLIS, Math.min(LONGEST_PERIOD_MILLIS, stallAfterMillis / SAMPLES_PER_STALL));
    }

    public void sampled(WatchedRank rank, Sample sample, BooleanSupplier isWatched) {
        Watched known = ranks.get(rank);
        PositionTracker tracker = known == null ? new PositionTracker(rank.rankId(), sample, now()) : known.tracker;
        tracker.sampled(sample, now());
        ranks.put(rank, new Watched(tracker, isWatched));
        boolean wasTheLastToWait = stalled.equals(Set.of(rank));
        review(rank);
        if (wasTheLastToWait && stalled.isEmpty() && isWatched.getAsBoolean()) {
            whenRanksMoveOn.run();
        }
    }

    /** Its watcher has stopped, with these counts. */
    public void finished(WatchedRank rank, Position.Counts counts) {
        Watched known = ranks.get(rank);
        if (known != null) {
            known.tracker.finished(counts);
        }
    }

    /** It goes by the last sample, as a process is silent while it dies. */
    public boolean wasLastSeenStalled(WatchedRank rank) {
        Watched known = ranks.get(rank);
        return known != null && known.tracker.lastSampled().hasStalledFor(stallAfterMillis);
    }

    /** Whether it has been in one call of torch.distributed for longer than a healthy collective is likely to take. */
    public boolean standsInACall(WatchedRank rank) {
        Watched known = ranks.get(rank);
        Position last = known == null ? null : known.tracker.lastSampled();
        return last != null && last.state() == Position.State.IN_CALL && last.hasStalledFor(STANDING_MILLIS);
    }

    /** The same for any wait of PyTorch's, such as an init. */
    public boolean standsInPyTorch(WatchedRank rank) {
        Watched known = ranks.get(rank);
        return known != null && known.tracker.lastSampled().hasStalledFor(STANDING_MILLIS);
    }

    public void left(WatchedRank rank, boolean wasOfTheRun) {
        Watched known = ranks.remove(rank);
        if (known != null) {
            if (wasOfTheRun) {
                // Under NCCL, only its counts can show that the others wait for it.
                server.accept(new Frame.Located(known.tracker.last()));
            }
            review(rank);
        }
    }

    public void probed(Position.Detail detail) {
        for (WatchedRank rank : ranks.keySet()) {
            Position position = review(rank);
            if (position != null) {
                server.accept(new Frame.Located(
                        position.with(position.code().in(showsCode ? detail : Position.Detail.NONE))));
            }
        }
        server.accept(new Frame.Surveyed());
    }

    /** Returns its position, or null if it is not watched. */
    private @Nullable Position review(WatchedRank rank) {
        Watched known = ranks.get(rank);
        Position position = known == null || !known.isWatched.getAsBoolean()
                ? null
                : known.tracker.position(
                        now(),
                        Math.max(
                                SHORTEST_SILENCE_MILLIS,
                                Math.min(stallAfterMillis / 2, 5 * periodMillis(stallAfterMillis))),
                        () -> Supervisor.isFrozen(rank.pid()));
        boolean hadStalled = !stalled.isEmpty();
        if (position != null && position.hasStalledFor(stallAfterMillis)) {
            stalled.add(rank);
        } else {
            stalled.remove(rank);
        }
        if (hadStalled == stalled.isEmpty()) {
            server.accept(new Frame.Stall(!hadStalled));
        }
        return position;
    }

    private static long now() {
        return TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
    }
}
