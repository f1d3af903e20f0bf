package dev.muster.internal.web.monitor;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.explain.positions.Progress;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How a job is doing, as the page and {@code muster status} show it.
 *
 * @param summary one sentence that gives the reason
 */
public record Health(State state, String summary) {
    /** A job that has paused for less than this, or for less than a few of its steps, still counts as moving. */
    private static final long SHORTEST_PAUSE_MILLIS = 5000;

    private static final int STEPS_IN_A_PAUSE = 3;
    /** A job's pace is asked for every 15 s, and that of the largest less often. */
    private static final long USUAL_PACE_AGE_MILLIS = 30_000;

    private static final long PACE_AGE_MILLIS_PER_CONNECTION = 1;

    /** The most urgent comes first. Only {@link #MOVING} says that all is well. */
    public enum State {
        FAILED,
        STUCK,
        /** What is shown is old, so the ranks may have died since. */
        UNKNOWN,
        SLOW,
        /** It has a finding that does not hold it up. */
        WARNING,
        /** It has begun no collective for a while, which may be a save or the start of a hang. */
        PAUSED,
        STARTING,
        MOVING,
        /** Its ranks have met, and Muster cannot see whether they work. */
        CONNECTED,
        IDLE
    }

    /** The findings are the store's own. */
    public static Health of(Report.Store store, List<Finding> findings) {
        if (store.isOutdated()) {
            return new Health(
                    State.UNKNOWN, "The cluster is not serving, so the ranks are shown as they were last seen.");
        }
        List<Finding> standing = findings.stream()
                .filter(finding -> !finding.kind().stopsARun() || store.isHeldUpBy(finding))
                .toList();
        List<Finding> blocking = standing.stream()
                .filter(finding -> holdsUpTheJob(finding, store))
                .toList();
        StoreView.Run newest = store.newestRun();
        if (newest != null
                && !store.insight().isStarting()
                && store.hasFailed(newest)
                && store.runningRuns().isEmpty()) {
            RootCause cause = store.insight().causeOf(newest.number());
            return new Health(
                    State.FAILED, cause == null ? "Run " + newest.number() + " has failed." : cause.message());
        } else if (!store.absences().hosts().isEmpty()) {
            return new Health(State.UNKNOWN, outOfTouch(store.absences().hosts()));
        } else if (!blocking.isEmpty()) {
            Finding first = blocking.get(0);
            return new Health(first.kind() == Finding.Kind.LOST_WORKER ? State.FAILED : State.STUCK, first.message());
        }
        return standing.stream()
                .min(Comparator.comparing(finding -> finding.kind() != Finding.Kind.SLOW_RANK))
                .map(finding -> new Health(
                        finding.kind() == Finding.Kind.SLOW_RANK ? State.SLOW : State.WARNING, finding.message()))
                .orElseGet(() -> withoutFindings(store));
    }

    /** Whether the reading is recent enough to stand for the present. */
    static boolean isCurrent(Progress progress, StoreView view) {
        return view.atMillis() - progress.atMillis()
                <= USUAL_PACE_AGE_MILLIS + view.connections() * PACE_AGE_MILLIS_PER_CONNECTION;
    }

    /** What is left of a failed run does not hold up the run that has replaced it. */
    private static boolean holdsUpTheJob(Finding finding, Report.Store store) {
        Long number = finding.place().run();
        return finding.kind().stopsARun()
                && (number == null
                        || store.runningRuns().isEmpty()
                        || store.runningRuns().stream().anyMatch(run -> run.number() <= number));
    }

    private static String outOfTouch(List<String> hosts) {
        return "The server is out of touch with " + Text.printable(Collections.min(hosts))
                + (hosts.size() == 1 ? "" : " and " + Phrases.count(hosts.size() - 1L, "other node"))
                + ", so it does not know whether the ranks there are alive.";
    }

    private static Health withoutFindings(Report.Store store) {
        if (!store.runningRuns().isEmpty()) {
            return store.runningRuns().stream()
                    .map(run -> byPace(store.insight().progress().get(run.number()), store.view()))
                    .min(Comparator.comparing(Health::state))
                    .orElseThrow();
        } else if (store.insight().isStarting()) {
            return new Health(State.STARTING, "No rank has reached its init yet.");
        } else if (store.view().runs().stream().anyMatch(run -> run.state() == StoreView.Phase.FORMING)) {
            return new Health(State.STARTING, "The ranks are finding each other.");
        }
        StoreView.Run newest = store.newestRun();
        Roster roster = newest == null ? null : newest.roster();
        return new Health(
                State.IDLE,
                "No run is under way."
                        + (roster == null
                                ? ""
                                : " The last one's outcome: " + roster.outcome().label() + "."));
    }

    private static Health byPace(@Nullable Progress progress, StoreView view) {
        if (progress == null) {
            return new Health(
                    State.CONNECTED,
                    view.declared()
                            ? "The ranks have met. Their pace is not known."
                            : "The ranks have met. Their pace, and a hang in a collective, show only under `muster run`.");
        } else if (!isCurrent(progress, view)) {
            return new Health(
                    State.UNKNOWN,
                    "Its `muster run` has not answered for " + Phrases.duration(view.atMillis() - progress.atMillis())
                            + ", and may be frozen.");
        }
        double rate = progress.collectivesPerSecond();
        long pauseMillis = progress.standstillMillis();
        if (rate == 0 && pauseMillis < SHORTEST_PAUSE_MILLIS) {
            return new Health(State.CONNECTED, "The ranks have met. Their pace is not known yet.");
        } else if (pauseMillis >= SHORTEST_PAUSE_MILLIS
                && (rate == 0 || pauseMillis * rate >= STEPS_IN_A_PAUSE * 1000)) {
            return new Health(
                    State.PAUSED, "No rank has begun a collective for " + Phrases.duration(pauseMillis) + ".");
        }
        return new Health(State.MOVING, "Collectives are going through.");
    }
}
