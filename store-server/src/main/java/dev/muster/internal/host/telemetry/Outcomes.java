package dev.muster.internal.host.telemetry;

import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.host.replica.FailedCommand;
import io.micrometer.core.instrument.Counter;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** How the runs of all stores have ended, and which jobs keep failing. Any thread may use it. */
public final class Outcomes {

    private static final long RECENT_MILLIS = 30 * 60_000;
    private static final int MOST_UNREAD = 10_000;
    private static final int MOST_JOBS = 4096;
    private static final int MOST_FAILURES = 32;
    private static final int MOST_VERDICTS = 256;

    public record News(List<EndedRun> runs, List<FailedCommand> commands) {}

    /** A crash under {@code muster run} and the restart that follows are one failure, so the two are counted apart. */
    private record Series(String store, boolean ofRestarts) {}

    private final Map<List<String>, Verdict> ofCommands = Recent.map(MOST_VERDICTS);
    private final Map<String, Counter> counts = new HashMap<>();
    private final Counter restarts;
    private final Map<Series, ArrayDeque<Long>> failures = Recent.map(MOST_JOBS);
    private final ArrayDeque<EndedRun> unread = new ArrayDeque<>();
    private final List<FailedCommand> unreadCommands = new ArrayList<>();

    private final List<String> unreadRestarts = new ArrayList<>();

    Outcomes(Telemetry telemetry) {
        EndedRun.OUTCOMES.forEach(label -> counts.put(
                label, telemetry.counter("muster.run.outcomes", "Runs whose last worker has left", "outcome", label)));
        restarts =
                telemetry.counter("muster.restarts", "Times that torchrun or --restarts started a job's workers again");
    }

    /** For each store that has had any in the last half hour, its failed runs or its restarts, whichever are more. */
    public synchronized Map<String, Integer> recentFailures(long nowMillis) {
        failures.values().forEach(times -> times.removeIf(at -> nowMillis - at > RECENT_MILLIS));
        failures.values().removeIf(ArrayDeque::isEmpty);
        Map<String, Integer> byStore = new TreeMap<>();
        failures.forEach((series, times) -> byStore.merge(series.store, times.size(), Math::max));
        return byStore;
    }

    /** Those that have ended since the last call, oldest first. */
    public synchronized News takeEnded() {
        News taken = new News(List.copyOf(unread), List.copyOf(unreadCommands));
        unread.clear();
        unreadCommands.clear();
        return taken;
    }

    /** An agent's verdict on its command, which has failed outside its runs. The job may be gone before that is filed. */
    public synchronized void judged(String store, String host, Verdict verdict) {
        ofCommands.put(List.of(store, host), verdict);
    }

    public synchronized @Nullable Verdict takeVerdictOn(FailedCommand command) {
        return ofCommands.remove(List.of(command.store(), command.host()));
    }

    /** What an earlier leader counted, but did not put in the history. */
    synchronized void inherit(News news) {
        news.runs.stream().limit(MOST_UNREAD - unread.size()).forEach(unread::add);
        news.commands.forEach(this::keepUnread);
    }

    synchronized void ended(FailedCommand command, long nowMillis) {
        keepUnread(command);
        if (!command.how().wasStopped()) {
            failed(new Series(command.store(), false), nowMillis);
        }
    }

    private void keepUnread(FailedCommand command) {
        if (unreadCommands.size() < MOST_UNREAD) {
            unreadCommands.add(command);
        }
    }

    synchronized void ended(EndedRun run, long nowMillis) {
        Objects.requireNonNull(counts.get(run.outcome())).increment();
        if (unread.size() == MOST_UNREAD) {
            unread.remove();
        }
        unread.add(run.withOneSeatPerHost());
        if (run.outcome().equals(RunResult.Outcome.FAILED.label())
                || run.outcome().equals(RunResult.Outcome.UNFORMED.label())) {
            failed(new Series(run.store(), false), nowMillis);
        }
    }

    /** The jobs that have been restarted since the last call, once for each time. */
    public synchronized List<String> takeRestarts() {
        List<String> taken = List.copyOf(unreadRestarts);
        unreadRestarts.clear();
        return taken;
    }

    public synchronized void restarted(String store, long nowMillis) {
        if (unreadRestarts.size() < MOST_UNREAD) {
            unreadRestarts.add(store);
        }
        restarts.increment();
        failed(new Series(store, true), nowMillis);
    }

    private void failed(Series series, long nowMillis) {
        ArrayDeque<Long> times = failures.computeIfAbsent(series, unused -> new ArrayDeque<>());
        if (times.size() == MOST_FAILURES) {
            times.remove();
        }
        times.add(nowMillis);
    }
}
