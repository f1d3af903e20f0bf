package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.net.link.PortAnswer.Keeper;
import dev.muster.internal.node.link.ReportFile.ReportedRun;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * The node that serves a job saves its history. If that node is lost, this is what another node knows of the same runs. The
 * agent's loop owns it.
 */
public final class LostHistory {
    private static final int MOST_RUNS = 100;
    private static final int MOST_JOBS = 64;

    private record RunId(JobId job, long number) {}

    private record Span(long firstHeardMillis, long lastHeardMillis, boolean isClosed) {}

    private final String host;
    private final Owner owner;
    private final CommandReport report;
    private final Map<RunId, Span> spans = Recent.map(MOST_RUNS);
    private final Map<JobId, Long> lostAtMillis = Recent.map(MOST_JOBS);

    LostHistory(String host, Owner owner, CommandReport report) {
        this.host = host;
        this.owner = owner;
        this.report = report;
    }

    void heard(JobId job, RunResult run, long nowMillis) {
        if (job.home().kind() == Home.Kind.PEER) {
            spans.merge(
                    new RunId(job, run.number()),
                    new Span(nowMillis, nowMillis, run.closed()),
                    (first, last) -> new Span(first.firstHeardMillis, nowMillis, last.isClosed));
        }
    }

    /** Its {@code muster run} has gone without a word. */
    void lostKeeperOf(JobId job, long nowMillis) {
        lostAtMillis.put(job, nowMillis);
    }

    /** Oldest first, by the id of the command that would have saved them. */
    public Map<String, List<PastRun>> runsByKeeper() {
        Map<String, List<PastRun>> byKeeper = new LinkedHashMap<>();
        spans.forEach((id, span) -> {
            ReportedRun run = lostAtMillis.containsKey(id.job) ? report.reported(id.job, id.number) : null;
            if (run != null) {
                List<PastRun> its =
                        byKeeper.computeIfAbsent(id.job.home().directions().agent(), none -> new ArrayList<>());
                its.add(describe(its.size() + 1, id.job, run, span));
            }
        });
        return byKeeper;
    }

    private PastRun describe(long id, JobId job, ReportedRun run, Span span) {
        Keeper keeper = job.home().directions();
        long endedAtMillis = span.isClosed ? span.lastHeardMillis : Objects.requireNonNull(lostAtMillis.get(job));
        return new PastRun(
                id,
                job.name(),
                run.number(),
                true,
                "",
                null,
                run.worldSize(),
                report.hasFormed(job, run.number()) ? run.worldSize() : 0,
                run.outcome(),
                span.firstHeardMillis,
                null,
                endedAtMillis,
                span.isClosed
                        ? null
                        : new PastRun.End("store-closed", "the node that served the job was lost", endedAtMillis, null),
                PastRun.Failure.of(
                        Objects.requireNonNull(report.run(job, run.number())).firstFailure()),
                run.rootCause(),
                List.of(),
                false,
                report.stacksOf(job, run.number()),
                owner.user(),
                owner.jobName(),
                Stream.of(host, keeper.host())
                        .map(Text::printable)
                        .distinct()
                        .sorted()
                        .toList());
    }
}
