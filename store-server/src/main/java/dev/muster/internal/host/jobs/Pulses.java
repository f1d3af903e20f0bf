package dev.muster.internal.host.jobs;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.diagnosis.SlowRanks;
import dev.muster.internal.explain.positions.Pace;
import dev.muster.internal.explain.positions.Progress;
import dev.muster.internal.host.shared.SpareMemory;
import dev.muster.internal.net.link.Frame;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Takes the pulse of a job's agents a few times a minute, and works out each run's progress and slow ranks. Thread-safe. */
final class Pulses {
    private static final long USUAL_REST_MILLIS = 15_000;
    /** While a job is young or somebody is looking at it, and for the few seconds in which a suspect is about to be named. */
    private static final long SHORTEST_REST_MILLIS = 2000;

    /** The largest jobs are asked less often, so that the server has at most 250 pulses a second from one. */
    private static final long MILLIS_OF_REST_PER_AGENT = 4;

    private static final long ANSWER_MILLIS = 10_000;
    private static final int WINDOWS_OF_A_SUSPECT = 2;
    private static final int MOST_REMEMBERED = 256;

    private record Heard(Pace pace, long atMillis) {}

    /** @param suspects are asked where they spend their time, so that it is known once they are named */
    private record Reading(
            Progress progress,
            @Nullable SlowRanks slow,
            @Nullable SlowRanks suspects) {}

    private final RankNotes<Heard> paces;
    /** Those that have sent a pulse, and whether each is starting. The released agents know none. */
    private final Map<HostedLink, Boolean> links = new HashMap<>();

    private final Map<HostedLink, Long> askedAtMillis = new HashMap<>();
    private final Map<Object, Long> firstNamedAtMillis = Recent.map(MOST_REMEMBERED);
    private Map<Long, Reading> readings = Map.of();
    private boolean hasNews;
    private long beganAtMillis;
    private long lastAskedAtMillis;
    private long viewedUntilMillis;

    Pulses(SpareMemory spare) {
        this.paces = new RankNotes<>(spare, heard -> heard.pace.bytes());
    }

    synchronized void heard(HostedLink link, Frame.Pulse pulse, long nowMillis) {
        links.put(link, pulse.isStarting());
        askedAtMillis.remove(link);
        pulse.ranks().forEach(pace -> paces.put(pace.rank(), new Heard(pace, nowMillis)));
        hasNews = true;
    }

    synchronized void noteViewer(long nowMillis) {
        viewedUntilMillis = nowMillis + USUAL_REST_MILLIS;
    }

    synchronized void left(HostedLink link) {
        links.remove(link);
        askedAtMillis.remove(link);
    }

    synchronized boolean isCurrent(HostedLink link) {
        return links.containsKey(link);
    }

    /** Whether any command of the job has yet to reach its init. */
    synchronized boolean isStarting() {
        return links.containsValue(true);
    }

    /** Those whose agents are connected, but do not answer, as a frozen one does not. */
    synchronized List<String> silentHosts(long nowMillis) {
        return askedAtMillis.entrySet().stream()
                .filter(asked -> nowMillis - asked.getValue() > ANSWER_MILLIS)
                .map(asked -> asked.getKey().agentsHost())
                .toList();
    }

    /** Call it with each view of the job. */
    void review(StoreView view) {
        Set<Long> running = view.runs().stream()
                .filter(run -> run.state() == StoreView.Phase.RUNNING)
                .map(StoreView.Run::number)
                .collect(Collectors.toSet());
        paces.forget(run -> !running.contains(run));
        Map<Long, Reading> before = takeReadingsIfOutdated(view.atMillis());
        if (before != null) {
            // A large job's take a while, and its loop must not wait for them.
            Map<Long, Reading> fresh = new HashMap<>();
            paces.all().stream()
                    .collect(Collectors.groupingBy(heard -> heard.pace.rank().run()))
                    .forEach((run, its) -> fresh.put(run, read(its, before.get(run))));
            setReadings(fresh);
        }
        if (!running.isEmpty()) {
            askIfDue(view.atMillis());
        }
    }

    synchronized @Nullable Progress progressOf(StoreView.Run run) {
        Reading reading = readings.get(run.number());
        return reading == null || run.state() != StoreView.Phase.RUNNING ? null : reading.progress;
    }

    /** Ranks that are found slow again are the same trouble, and are not told of twice. */
    synchronized @Nullable Finding slowRanksOf(String store, StoreView.Run run, long nowMillis) {
        Reading reading = readings.get(run.number());
        SlowRanks slow = reading == null || run.state() != StoreView.Phase.RUNNING ? null : reading.slow;
        return slow == null
                ? null
                : slow.finding(
                        store,
                        run,
                        firstNamedAtMillis.computeIfAbsent(
                                List.of(run.number(), slow.ranks().toString()),
                                unused -> nowMillis - slow.horizon().millis()));
    }

    void close() {
        paces.forget(run -> true);
    }

    private synchronized @Nullable Map<Long, Reading> takeReadingsIfOutdated(long nowMillis) {
        // A round is read once all have answered, or have had their time.
        boolean isOutdated =
                hasNews && askedAtMillis.values().stream().allMatch(asked -> nowMillis - asked > SHORTEST_REST_MILLIS);
        hasNews &= !isOutdated;
        return isOutdated ? readings : null;
    }

    private synchronized void setReadings(Map<Long, Reading> fresh) {
        readings = fresh;
    }

    private static Reading read(List<Heard> heard, @Nullable Reading before) {
        long atMillis = heard.stream().mapToLong(Heard::atMillis).max().orElseThrow();
        // The windows of an earlier round, such as a silent node's last, are not those of this one.
        List<Pace> ranks = heard.stream()
                .filter(one -> atMillis - one.atMillis <= ANSWER_MILLIS)
                .map(Heard::pace)
                .toList();
        double[] rates =
                ranks.stream().mapToDouble(Pace::collectivesPerSecond).sorted().toArray();
        Progress progress = new Progress(
                Math.round(rates[rates.length / 2] * 100) / 100.0,
                heard.stream()
                        .mapToLong(one -> one.atMillis - one.pace.movedMillisAgo())
                        .max()
                        .orElseThrow(),
                atMillis);
        Ranks named = before == null || before.slow == null ? Ranks.NONE : before.slow.ranks();
        SlowRanks slow = slowIn(ranks, Pace.WINDOWS, named);
        SlowRanks suspects = slow != null ? slow : slowIn(ranks, WINDOWS_OF_A_SUSPECT, named);
        // Its haunts come with the next pulse.
        boolean wasAsked = before != null && before.suspects != null;
        return new Reading(progress, wasAsked ? slow : null, suspects);
    }

    private static @Nullable SlowRanks slowIn(List<Pace> ranks, int windows, Ranks named) {
        return Arrays.stream(Pace.Horizon.values())
                .flatMap(horizon -> Stream.ofNullable(SlowRanks.among(ranks, horizon, windows, named)))
                .findFirst()
                .orElse(null);
    }

    private synchronized void askIfDue(long nowMillis) {
        if (beganAtMillis == 0) {
            beganAtMillis = lastAskedAtMillis = nowMillis;
        }
        List<SlowRanks> suspects = readings.values().stream()
                .flatMap(reading -> Stream.ofNullable(reading.suspects))
                .toList();
        boolean isAboutToName = readings.values().stream()
                .anyMatch(one ->
                        one.slow == null && one.suspects != null && one.suspects.horizon() == Pace.Horizon.SHORT);
        long restMillis = isAboutToName || nowMillis < viewedUntilMillis
                ? 0
                : Math.min(USUAL_REST_MILLIS, lastAskedAtMillis - beganAtMillis);
        if (nowMillis - lastAskedAtMillis
                >= Math.max(Math.max(SHORTEST_REST_MILLIS, links.size() * MILLIS_OF_REST_PER_AGENT), restMillis)) {
            lastAskedAtMillis = nowMillis;
            Frame ask = new Frame.TakePulse(
                    suspects.stream().map(SlowRanks::horizon).findFirst().orElse(Pace.Horizon.SHORT),
                    suspects.stream().flatMap(one -> one.compared().stream()).toList());
            // Requests must not pile up on the link of a frozen agent.
            links.keySet().stream()
                    .filter(link -> askedAtMillis.putIfAbsent(link, nowMillis) == null)
                    .forEach(link -> link.post(ask));
        }
    }
}
