package dev.muster.internal.node.watch;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.explain.causes.CommandCauses;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.Survey;
import dev.muster.internal.node.process.OutOfMemoryKills;
import dev.muster.internal.node.process.ProcessEnd;
import dev.muster.internal.node.process.Supervisor;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.LongFunction;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The command's Python processes, and what becomes of those that are in no group. The agent's loop owns it. */
public final class Lives {
    private static final int MOST_LIVES = 16_384;
    private static final int MOST_ENDED = 256;
    private static final int MOST_SHOWN = 256;
    /** A launcher that is told to stop ends its workers, and exits within this. */
    private static final long STOPPING_MILLIS = 3000;

    private final LongFunction<ProcessEnd> ends;
    private final Periods periods;
    private final String host;
    private final LongSupplier clock;
    private final BooleanSupplier commandIsStopping;
    private final Consumer<Outsider> failures;
    private final OutOfMemoryKills kills = new OutOfMemoryKills();
    private final Map<Long, Life> byPid = new LinkedHashMap<>();
    /** Those that have failed or were stopped since a process last joined a group. */
    private final ArrayDeque<Survey.Dated> ended = new ArrayDeque<>();

    /** The ranks that last stood idle outside a group. A stop disturbs them, so they are kept from before it. */
    private List<Outsider> idlers = List.of();

    private long idleAtMillis;
    private long wentOnAtMillis;
    private long mostCollectives = -1;

    /** The last parameter is told of each rank that fails or is stopped outside a group. */
    public Lives(
            LongFunction<ProcessEnd> ends,
            Periods periods,
            String host,
            LongSupplier clock,
            BooleanSupplier commandIsStopping,
            Consumer<Outsider> failures) {
        this.ends = ends;
        this.periods = periods;
        this.host = host;
        this.clock = clock;
        this.commandIsStopping = commandIsStopping;
        this.failures = failures;
        this.wentOnAtMillis = clock.getAsLong();
    }

    /** In the words of a rank's error, and empty for a status of zero. */
    public static String describe(Supervisor.Exit exit) {
        return exit.signal() != 0
                ? ErrorTexts.KILLED_BY + exit.signalName()
                : exit.status() == 0 ? "" : ErrorTexts.EXITED_WITH + exit.status();
    }

    public @Nullable Life find(long pid) {
        return byPid.get(pid);
    }

    /** Beyond a limit, the life is not kept. */
    public Life of(List<Long> ancestry) {
        Life life = byPid.computeIfAbsent(ancestry.get(0), pid -> new Life(ancestry, ends.apply(pid)));
        if (byPid.size() > MOST_LIVES) {
            forget(life);
        }
        return life;
    }

    /** Failures from before now were an earlier attempt's, or harmless. But the process that an init waits for may have failed first. */
    public void joins(Life life, int rank) {
        life.joins(rank);
        idlers = List.of();
        ended.removeIf(one -> one.outsider().phase() != Outsider.Phase.STARTING
                || one.outsider().rank() < 0
                || one.outsider().rank() == rank);
    }

    /** Returns the sample, with the workers of the data loader that it waits for. */
    public Sample sampled(Life life, Identity identity, Sample sample, BooleanSupplier isWatched) {
        Sample whole = life.withUnseenWork(sample.isInDataLoader() ? sample.with(loadersOf(life)) : sample);
        count(sample);
        boolean goesOn = life.goesOnWith(sample)
                && identity.part() != Identity.Part.LAUNCHER
                && identity.part() != Identity.Part.LOADER;
        if (goesOn || life.hasNewsWaiting(sample)) {
            wentOnAtMillis = clock.getAsLong();
        }
        life.sampled(identity, whole, isWatched, clock.getAsLong());
        return whole;
    }

    /** It has said that it ends with this error. */
    public void failed(Life life, Identity identity, String error, Sample last) {
        if (life.fails(identity, last, clock.getAsLong())) {
            note(life, error);
        }
    }

    /** Empty for a status of zero, and null while the process runs or if nobody could tell. */
    public @Nullable String howItEnded(Life life) {
        return life.howItEnded(kills);
    }

    /** The ends of these processes, and of those below them, are no failures from now on. */
    public void markStopped(Set<Long> pids) {
        byPid.values().stream()
                .filter(life -> !Collections.disjoint(life.ancestry(), pids) && !life.hasEndedByItself())
                .forEach(Life::stop);
    }

    /** Call it every second. Returns whether the server should look at the outsiders. */
    public boolean review() {
        // One whose samples still come is alive, and a node may have hundreds.
        List.copyOf(byPid.values()).stream().filter(life -> !life.isWatched()).forEach(life -> buryIfDead(life.pid()));
        kills.age();
        boolean isAnyInAGroup = byPid.values().stream().anyMatch(Life::isInGroup);
        List<Outsider> ranks = knownOutsiders().stream()
                .filter(one -> one.rank() >= 0
                        && (!isAnyInAGroup || !one.position().clues().heldBy().isEmpty()))
                .toList();
        boolean areIdle = StallDetector.isWorthALook(
                ranks.stream().map(Outsider::position).toList(), periods.stallAfterMillis());
        if (areIdle) {
            idlers = ranks.stream()
                    .filter(one -> one.position().hasIdledFor(periods.stallAfterMillis()))
                    .toList();
            idleAtMillis = clock.getAsLong();
        } else if (!commandIsStopping.getAsBoolean() && clock.getAsLong() - idleAtMillis > STOPPING_MILLIS) {
            idlers = List.of();
        }
        return areIdle;
    }

    /** The live processes that are, were or may become ranks, and are in no group. */
    public List<Outsider> outsiders() {
        buryTheDead();
        return knownOutsiders();
    }

    private List<Outsider> knownOutsiders() {
        return byPid.values().stream()
                .filter(life -> life.identity().part() != Identity.Part.LOADER
                        && life.identity().part() != Identity.Part.LAUNCHER
                        && !isHelper(life))
                .flatMap(life -> Stream.ofNullable(life.position(rankOf(life), periods, clock.getAsLong()))
                        .map(position -> outsider(life, position)))
                .sorted(Comparator.comparing(one -> one.rank() < 0))
                .limit(MOST_SHOWN)
                .toList();
    }

    /** The processes that have been on their way to their first init for this long. */
    public List<Life> lateRanks(long millis) {
        return byPid.values().stream()
                .filter(life -> life.isLateFor(millis, clock.getAsLong()) && !life.isStopped() && !isHelper(life))
                .toList();
    }

    /** Since any of them began a collective or settled at another line, or torchrun was about to go on. */
    public long millisSinceAnyWentOn() {
        return clock.getAsLong() - wentOnAtMillis;
    }

    /** The most that any rank has begun in this attempt, or negative if none has been counted. */
    public long mostCollectives() {
        return mostCollectives;
    }

    public void count(Sample sample) {
        Position.Counts counts = sample.counts();
        if (counts != null && !counts.byGroup().isEmpty()) {
            mostCollectives = Math.max(
                    mostCollectives,
                    counts.byGroup().values().stream().mapToLong(count -> count).sum());
        }
    }

    /** What is known of the last attempt says nothing of the next. */
    public void beginAttempt() {
        buryTheDead();
        ended.clear();
        idlers = List.of();
        mostCollectives = -1;
    }

    /** The evidence on the command's failure. */
    public CommandCauses.Processes lastAttempt(Position.Detail detail) {
        buryTheDead();
        return new CommandCauses.Processes(
                ended.stream()
                        .map(one -> new Survey.Dated(one.outsider().in(detail), one.sinceMillis()))
                        .toList(),
                idlers.stream().map(one -> one.in(detail)).toList());
    }

    public void buryTheDead() {
        List.copyOf(byPid.keySet()).forEach(this::buryIfDead);
    }

    public void buryIfDead(long pid) {
        Life life = byPid.get(pid);
        if (life != null && life.end().isOver()) {
            String how = howItEnded(life);
            if (!life.hasFailed() && how != null && !how.isEmpty()) {
                note(life, how);
            }
            forget(life);
        }
    }

    private void forget(Life life) {
        byPid.remove(life.pid());
        life.end().close();
    }

    private void note(Life life, String error) {
        if (life.identity().part() == Identity.Part.LOADER || isHelper(life)) {
            return; // Its rank fails with the news, or does without it.
        }
        boolean wasStopped =
                life.isStopped() || error.startsWith("KeyboardInterrupt") || commandIsStopping.getAsBoolean();
        Outsider outsider = outsider(life, life.last(rankOf(life), wasStopped ? Exit.STOPPED : Exit.CRASHED, error));
        if (ended.size() == MOST_ENDED) {
            ended.remove();
        }
        ended.add(new Survey.Dated(outsider, clock.getAsLong()));
        if (outsider.rank() >= 0 && !life.isInGroup()) {
            failures.accept(outsider);
        }
    }

    private Outsider outsider(Life life, Position position) {
        Outsider.Phase phase = life.identity().part() == Identity.Part.LAUNCHER
                ? Outsider.Phase.LAUNCHER
                : life.wasRank() ? Outsider.Phase.FINISHING : Outsider.Phase.STARTING;
        return new Outsider(host, (int) life.pid(), phase, position);
    }

    private int rankOf(Life life) {
        return life.wasRank() ? life.lastRank() : life.identity().toldRank();
    }

    /** Whether a rank has started it for some work of its own. It has that rank's variables, and is no rank. */
    private boolean isHelper(Life life) {
        Identity identity = life.identity();
        return !life.wasRank()
                && identity.part() == Identity.Part.OTHER
                && life.ancestry().stream()
                        .skip(1)
                        .flatMap(pid -> Stream.ofNullable(byPid.get(pid)))
                        .anyMatch(above -> rankOf(above) >= 0
                                && (identity.toldRank() < 0
                                        || identity.toldRank()
                                                == above.identity().toldRank()));
    }

    /** Those that are not merely waiting for their next batch, the longest still first. */
    private List<Clues.Loader> loadersOf(Life rank) {
        Map<Position.Code, Clues.Loader> byPlace = new LinkedHashMap<>();
        byPid.values().stream()
                .filter(life -> life.identity().part() == Identity.Part.LOADER
                        && life.ancestry().contains(rank.pid()))
                .flatMap(life -> Stream.ofNullable(life.position(-1, periods, clock.getAsLong()))
                        .map(position -> Map.entry(life, position)))
                .filter(loader -> loader.getValue().state() == Position.State.FROZEN
                        || !awaitsWork(loader.getValue().code()))
                .sorted(Comparator.comparingLong(
                        loader -> -loader.getValue().stillness().stillMillis()))
                .forEach(loader -> byPlace.putIfAbsent(
                        loader.getValue().code(),
                        new Clues.Loader(
                                (int) loader.getKey().pid(),
                                loader.getValue().state() == Position.State.FROZEN,
                                loader.getValue().code())));
        return byPlace.values().stream().limit(Clues.MOST_LOADERS).toList();
    }

    private static boolean awaitsWork(Position.Code code) {
        List<String> functions = code.stack().stream().map(CodeLine::function).toList();
        int loop = functions.indexOf("_worker_loop");
        return loop == 0 || (loop > 0 && functions.get(loop - 1).equals("get"));
    }
}
