package dev.muster.internal.node;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.time.Outages;
import dev.muster.internal.explain.attempts.CommandState.Stillness;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.hook.TrappedRanks;
import dev.muster.internal.node.hook.TrappedRanks.RunId;
import dev.muster.internal.node.link.AgentLink;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Links;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/**
 * Carries out {@code --hang-timeout}. Inside a run, only the job's host sees every rank, so it is asked for how long the
 * run has hung. Outside one, it goes by what the command's processes do. The agent's loop owns it.
 */
final class HangTimeout {
    private static final long LONGEST_REST_MILLIS = 15_000;
    private static final long SHORTEST_REST_MILLIS = 100;
    private static final long ANSWER_MILLIS = 3000;
    private static final long MOVING_MILLIS = 1000;
    private static final int MOST_RUNS = 1024;

    private final long timeoutMillis;
    private final AgentSettings settings;
    private final Links links;
    private final TrappedRanks trapped;
    private final CommandReport report;
    private final Console console;
    private final Consumer<TrappedRanks.Doomed> end;
    private final Outages outages = new Outages(Clock.steadyMillis());
    private final Map<RunId, Long> askAtMillis = Recent.map(MOST_RUNS);
    private final Set<RunId> warned = Recent.set(MOST_RUNS);
    /** The runs whose pause has been told, each with how long the next must last to be told again. */
    private final Map<RunId, Long> quietMillis = Recent.map(MOST_RUNS);

    private boolean hasWarnedOfStandstill;

    HangTimeout(
            Duration timeout,
            AgentSettings settings,
            Links links,
            TrappedRanks trapped,
            CommandReport report,
            Console console,
            Consumer<TrappedRanks.Doomed> end) {
        this.timeoutMillis = timeout.toMillis();
        this.settings = settings;
        this.links = links;
        this.trapped = trapped;
        this.report = report;
        this.console = console;
        this.end = end;
        links.onHang(this::told);
    }

    /** Call it ten times a second. */
    void tick() {
        long now = Clock.steadyMillis();
        outages.tick(now, links.isOutOfTouch());
        Map<RunId, Long> stillMillis = trapped.stillMillisByRun();
        stillMillis.values().removeIf(millis -> millis < links.stallAfterMillis());
        askAtMillis.keySet().retainAll(stillMillis.keySet());
        warned.retainAll(stillMillis.keySet());
        stillMillis.keySet().stream()
                .filter(run -> now >= askAtMillis.getOrDefault(run, now))
                .forEach(run -> {
                    askAtMillis.put(run, now + ANSWER_MILLIS);
                    run.link()
                            .send(new Frame.AskHang(
                                    run.number(),
                                    links.stallAfterMillis(),
                                    settings.giveUpAfter().toMillis()));
                });
    }

    /** Whether every rank here is in a run and has just moved, so that a look at the command's processes would add nothing. */
    boolean isMoving() {
        Collection<Long> stillMillis = trapped.stillMillisByRun().values();
        return !stillMillis.isEmpty() && Collections.max(stillMillis) < MOVING_MILLIS;
    }

    /** For a job that stands still though its host sees no hang, as when every rank holds the GIL. Returns whether it had a run. */
    boolean abandonRuns() {
        Set<RunId> runs = trapped.stillMillisByRun().keySet();
        runs.forEach(this::abandon);
        return !runs.isEmpty();
    }

    /** It is given the time for which every process of the command has done nothing. */
    Stillness judge(long stillMillis) {
        long now = Clock.steadyMillis();
        outages.tick(now, links.isOutOfTouch());
        long lasted = standstillMillis(stillMillis, now);
        return lasted >= timeoutMillis
                ? Stillness.OVERDUE
                : lasted >= links.stallAfterMillis() ? Stillness.STILL : Stillness.MOVING;
    }

    /** For the stillness of the whole job, as another node may be at work while this one waits for it. */
    void warnOf(Stillness ofJob, long stillMillis) {
        if (ofJob == Stillness.STILL && !hasWarnedOfStandstill && warned.isEmpty()) {
            long lasted = standstillMillis(stillMillis, Clock.steadyMillis());
            if (!trapped.stillMillisByRun().isEmpty() && lasted < links.stallAfterMillis() * 3 / 2) {
                return; // The run's host may be about to tell of the same wait.
            }
            warn("every process of the command has stood still", lasted);
        }
        hasWarnedOfStandstill = ofJob != Stillness.MOVING;
    }

    /** Another node has given up waiting for this one's ranks, which have not reached their init. */
    void endLateRanks() {
        List<Long> late = trapped.abandonLateRanks(timeoutMillis / 2);
        if (!late.isEmpty()) {
            console.say(
                    "--hang-timeout ends " + Phrases.count(late.size(), "rank") + " here that never reached the init.");
            end.accept(new TrappedRanks.Doomed(late, List.of()));
        }
    }

    private long standstillMillis(long stillMillis, long nowMillis) {
        return outages.discount(Math.min(stillMillis, trapped.millisSinceAnyWentOn()), nowMillis);
    }

    private void told(AgentLink link, Frame.Hang hang) {
        RunId run = new RunId(link, hang.run());
        if (!trapped.stillMillisByRun().containsKey(run)) {
            return; // It is a mirror's, or another command's.
        }
        long now = Clock.steadyMillis();
        outages.tick(now, links.isOutOfTouch());
        long lasted = outages.discount(hang.lastedMillis(), now);
        if (lasted >= timeoutMillis) {
            abandon(run);
            return;
        }
        // Until the host agrees that it is a hang, a rank may only be waiting for others that work.
        long rest = Math.min(LONGEST_REST_MILLIS, lasted == 0 ? links.stallAfterMillis() / 4 : timeoutMillis - lasted);
        askAtMillis.put(run, now + Math.max(SHORTEST_REST_MILLIS, rest));
        // After an outage, next to nothing of a wait may count.
        boolean isWorthTelling = lasted >= quietMillis.getOrDefault(run, links.stallAfterMillis() / 2);
        if (isWorthTelling && warned.add(run)) {
            // A pause that recurs, such as a checkpoint, is told again only when it comes close.
            quietMillis.put(
                    run,
                    timeoutMillis - Math.min(timeoutMillis / 2, 2 * LONGEST_REST_MILLIS + links.stallAfterMillis()));
            warn("run " + run.number() + " has been held up", lasted);
        }
    }

    private void warn(String what, long lastedMillis) {
        console.say(
                what + " for " + Phrases.duration(lastedMillis) + ". Unless that changes, --hang-timeout ends it in "
                        + Phrases.duration(timeoutMillis - lastedMillis / 1000 * 1000) + ".");
    }

    private void abandon(RunId run) {
        boolean hasFormed = report.hasFormed(run.link().job(), run.number());
        TrappedRanks.Doomed ranks = trapped.abandon(run);
        console.say("run " + run.number() + " has hung for " + Phrases.duration(timeoutMillis)
                + ", so --hang-timeout ends its " + Phrases.count(ranks.pids().size(), "rank") + " here.");
        String flagWarning = links.peers().flagWarning();
        if (!flagWarning.isEmpty()) {
            console.say("ranks on other nodes may go on running. " + flagWarning);
        }
        end.accept(ranks);
        if (!hasFormed) {
            // The host first has to see where they are.
            run.link().ask(0).thenRun(this::endLateRanks);
        }
    }
}
