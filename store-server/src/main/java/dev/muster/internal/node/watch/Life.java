package dev.muster.internal.node.watch;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.node.process.OutOfMemoryKills;
import dev.muster.internal.node.process.ProcessEnd;
import dev.muster.internal.node.process.Supervisor;
import java.util.List;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** One Python process of the command, from its import of PyTorch to its end, whether or not it ever joins a group. */
public final class Life {
    private final List<Long> ancestry;
    private final ProcessEnd end;
    private Identity identity = Identity.UNKNOWN;
    private @Nullable PositionTracker tracker;
    private @Nullable Sample latest;
    private BooleanSupplier isWatched = () -> false;
    private long firstSeenAtMillis;
    private long movedAtMillis;
    /** Where it was when its run was ended for a hang. */
    private @Nullable List<String> hungIn;

    private @Nullable CodeLine settledAt;
    private List<Long> workers = List.of();
    private boolean hasUnseenWork;
    private int lastRank = -1;
    private boolean isInGroup;
    private boolean isStopped;
    private boolean hasFailed;
    private long killer;
    private @Nullable String howItEnded;

    Life(List<Long> ancestry, ProcessEnd end) {
        this.ancestry = ancestry;
        this.end = end;
    }

    public long pid() {
        return ancestry.get(0);
    }

    /** Its pid, its parent's, and so on. */
    public List<Long> ancestry() {
        return ancestry;
    }

    public ProcessEnd end() {
        return end;
    }

    /** From now on its position is its group's business, until a sample comes from outside one. */
    void joins(int rank) {
        lastRank = rank;
        isInGroup = true;
        hasFailed = false;
        tracker = null;
    }

    public void is(Identity told) {
        identity = told;
    }

    /** Passes on its latest sample, if it has had any. */
    public void replay(BiConsumer<Sample, BooleanSupplier> to) {
        if (latest != null) {
            to.accept(latest, isWatched);
        }
    }

    /** One of the processes above it is about to kill it. */
    public void isKilledBy(long pid) {
        killer = ancestry.indexOf(pid) > 0 ? pid : killer;
    }

    /** A launcher does not wait for a slow agent, so its word that it stops this process may be read after the stop. */
    public boolean hasEndedByItself() {
        Supervisor.Exit exit = end.exit();
        return exit != null && !exit.isStop();
    }

    public boolean wasKilledByItsJob() {
        return killer != 0;
    }

    Identity identity() {
        return identity;
    }

    boolean wasRank() {
        return lastRank >= 0;
    }

    int lastRank() {
        return lastRank;
    }

    public void leavesItsGroup() {
        isInGroup = false;
    }

    public boolean isInGroup() {
        return isInGroup;
    }

    boolean isWatched() {
        return isWatched.getAsBoolean();
    }

    boolean isStopped() {
        return isStopped;
    }

    void stop() {
        isStopped = true;
    }

    void sampled(Identity its, Sample sample, BooleanSupplier isStillWatched, long nowMillis) {
        firstSeenAtMillis = latest == null ? nowMillis : firstSeenAtMillis;
        if (latest == null || (sample.hasMovedSince(latest) && !sample.hasIdledSince(latest))) {
            movedAtMillis = nowMillis;
        }
        identity = its;
        isWatched = isStillWatched;
        latest = sample;
        isInGroup = sample.counts() != null;
        if (isInGroup) {
            tracker = null;
        } else {
            // A process that has failed may live on, held by a thread.
            tracker = tracker == null || tracker.hasFinished() ? new PositionTracker(sample, nowMillis) : tracker;
            tracker.sampled(sample, nowMillis);
        }
    }

    /** Returns false if it has failed already, as an end is reported at several layers. */
    boolean fails(Identity its, Sample last, long nowMillis) {
        identity = its;
        tracker = tracker == null ? new PositionTracker(last, nowMillis) : tracker;
        tracker.finished(last);
        boolean isNews = !hasFailed;
        hasFailed = true;
        return isNews;
    }

    /** For how long it has not been seen to move. Zero if it is not watched. */
    public long stillMillis(long nowMillis) {
        return latest == null || !isWatched() ? 0 : nowMillis - movedAtMillis;
    }

    /** Whether it has stood for this long in a part of PyTorch that waits for other ranks. */
    public boolean hasWaitedFor(long millis, long nowMillis) {
        return latest != null && latest.waitsForPeers() && stillMillis(nowMillis) >= millis;
    }

    /** Call it before {@link #sampled}. A loop that polls is now and then seen at another line, so a line counts only if seen twice running. */
    boolean goesOnWith(Sample sample) {
        CodeLine site = sample.code().site();
        boolean hasSettled =
                latest != null && Objects.equals(site, latest.code().site()) && !Objects.equals(site, settledAt);
        settledAt = hasSettled ? site : settledAt;
        return hasSettled || (latest != null && !Objects.equals(sample.counts(), latest.counts()));
    }

    public void hasStarted(List<Long> pids) {
        workers = pids;
    }

    /** Whether it is a torchrun whose workers have all ended, and which will see that when it wakes. */
    boolean hasNewsWaiting(Sample sample) {
        return sample.isBetweenLooksAtWorkers()
                && !workers.isEmpty()
                && workers.stream().noneMatch(Supervisor::isRunning);
    }

    /** It has done something that its samples do not show. */
    public void noteWork() {
        hasUnseenWork = true;
    }

    /** Returns the sample, put right for such work since the last. */
    Sample withUnseenWork(Sample sample) {
        boolean hasWorked = hasUnseenWork;
        hasUnseenWork = false;
        return hasWorked ? sample.notIdle() : sample;
    }

    public void markHung() {
        hungIn = latest == null ? List.of() : latest.functions();
    }

    /** One that has gone on from there is probably saving, in its handler of SIGTERM. */
    public boolean isWhereItHung() {
        return hungIn != null && (latest == null || hungIn.equals(latest.functions()));
    }

    /** Whether it is to be a rank, and has been on its way to its init for this long. */
    boolean isLateFor(long millis, long nowMillis) {
        return !wasRank()
                && identity.toldRank() >= 0
                && identity.part() != Identity.Part.LOADER
                && latest != null
                && nowMillis - firstSeenAtMillis >= millis;
    }

    public boolean hasFailed() {
        return hasFailed;
    }

    /** Null unless it is being sampled outside a group. */
    @Nullable
    Position position(int rank, Periods periods, long nowMillis) {
        return tracker == null || isInGroup || !isWatched.getAsBoolean()
                ? null
                : tracker.position(new RankId(0, rank), nowMillis, periods, () -> Supervisor.isFrozen(pid()));
    }

    Position last(int rank, Exit how, String error) {
        return (tracker != null ? tracker : new PositionTracker(Sample.at(Position.Code.HIDDEN), 0))
                .last(new RankId(0, rank), how, error);
    }

    /** Empty for a status of zero, and null if nobody could tell. Call it only once the process is over. */
    @Nullable
    String howItEnded(OutOfMemoryKills kills) {
        Supervisor.Exit exit = end.exit();
        if (howItEnded == null && exit != null) {
            howItEnded = exit.isKill() && killer == 0 && kills.claim()
                    ? ErrorTexts.OUT_OF_MEMORY
                    : Lives.describe(exit)
                            + (exit.signal() != 0 && killer != 0
                                    ? ", which pid " + killer + " of its own job sent"
                                    : "");
        }
        return howItEnded;
    }
}
