package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.FindingLayout;
import dev.muster.internal.explain.history.Search;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.common.JsonFields;
import io.netty.channel.EventLoop;
import java.time.ZoneId;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** Tells the user of each finding once, keeps it for the report, and says when a hang has cleared. */
final class FindingNotices {
    private static final int MOST_TOLD = 1024;
    /** Two leaders date one stuck collective from different samples, so beginnings this close are the same finding. */
    private static final long SAME_BEGINNING_MILLIS = 3000;
    /** A wait also ends when it times out, and then the failure is known within this. */
    private static final long MOVED_ON_MILLIS = 1500;

    private static final Map<String, RootCause.Kind> CAUSES_OF_NO_LAUNCH = Map.of(
            Finding.Kind.DUPLICATE_RANK.label(), RootCause.Kind.LAUNCH_MISMATCH,
            Finding.Kind.LAUNCH_MISMATCH.label(), RootCause.Kind.LAUNCH_MISMATCH,
            Finding.Kind.MISSING_RANK.label(), RootCause.Kind.MISSING_RANK);

    private record Told(AgentLink link, int connection, long sinceMillis) {}

    private final EventLoop loop;
    private final CommandReport report;
    private final Console console;
    private final Set<AgentLink> saidToBeStuck = Collections.newSetFromMap(new WeakHashMap<>());
    private final Map<Object, Told> told = Recent.map(MOST_TOLD);

    private @Nullable RootCause launchTrouble;
    private BiConsumer<String, String> whenTold = (kind, message) -> {};

    FindingNotices(EventLoop loop, CommandReport report, Console console) {
        this.loop = loop;
        this.report = report;
        this.console = console;
    }

    void onTold(BiConsumer<String, String> listener) {
        whenTold = listener;
    }

    void tell(AgentLink link, String json, JsonFields finding, String advice) {
        if (!isRepeated(link, finding)) {
            report.recordFinding(json);
            noteLaunchTrouble(finding);
            console.sayFinding(
                    finding.text("kind"),
                    FindingLayout.of(
                            finding.text("message"),
                            advice,
                            Search.clock(Long.parseLong(finding.text("sinceMillis")), ZoneId.systemDefault()),
                            finding.text("store"),
                            finding.text("run")));
            whenTold.accept(finding.text("kind"), finding.text("message"));
            if (finding.text("kind").equals(Finding.Kind.STUCK_COLLECTIVE.label())) {
                saidToBeStuck.add(link);
            }
        }
    }

    /** What was last said to keep the command's torchrun from starting its workers, or null. */
    @Nullable
    RootCause launchTrouble() {
        return launchTrouble;
    }

    void forgetLaunchTrouble() {
        launchTrouble = null;
    }

    private void noteLaunchTrouble(JsonFields finding) {
        RootCause.Kind kind = CAUSES_OF_NO_LAUNCH.get(finding.text("kind"));
        if (kind != null && !finding.has("run")) {
            launchTrouble = new RootCause(kind.label(), List.of(), List.of(), finding.text("message"));
        }
    }

    void movedOn(AgentLink link) {
        if (saidToBeStuck.remove(link)) {
            List<Registration> ranks =
                    link.registrations().stream().filter(Registration::isInRun).toList();
            Runnable sayUnlessFailed = () -> {
                if (ranks.stream().noneMatch(this::hasMetTrouble)) {
                    console.say("the ranks here are no longer waiting.");
                }
            };
            loop.schedule(sayUnlessFailed, MOVED_ON_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private boolean hasMetTrouble(Registration rank) {
        RunResult run = report.run(rank.link().job(), rank.run());
        return rank.hasRaised() || run == null || run.outcome() != RunResult.Outcome.COMPLETED;
    }

    /** Each leader tells a link of every finding that stands. */
    private boolean isRepeated(AgentLink link, JsonFields finding) {
        Told now = new Told(link, link.connections(), Long.parseLong(finding.text("sinceMillis")));
        Told before = told.put(
                List.of(finding.text("kind"), finding.number("run"), finding.text("group"), finding.text("rankRanges")),
                now);
        return before != null
                && before.link.equals(link)
                && before.connection != now.connection
                && Math.abs(before.sinceMillis - now.sinceMillis) < SAME_BEGINNING_MILLIS;
    }
}
