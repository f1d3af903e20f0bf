package dev.muster.internal.web.monitor;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.runs.RunSummary;
import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.positions.GpuUse;
import dev.muster.internal.explain.positions.Progress;
import dev.muster.internal.host.jobs.JobInsight;
import dev.muster.internal.host.replica.Absences;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Every store at about one moment, with what is wrong in them, causes first. */
public record Report(long atMillis, List<Store> stores, List<Finding> findings) {
    /**
     * One store. A cluster's job is a copy on every member but the leader.
     *
     * @param isOutdated whether the cluster cannot say how the job is now, as when it has no quorum
     * @param pending the runs that have failed and have no verdict yet, each with what it waits for
     */
    public record Store(
            String name,
            int port,
            boolean leased,
            StoreView view,
            GpuUse gpus,
            Absences absences,
            boolean isCopy,
            boolean isOutdated,
            JobInsight insight,
            Map<Long, CompletableFuture<?>> pending) {
        /** That of all its runs together. Null if none has one. */
        public @Nullable Progress pace() {
            return insight.progress().values().stream().reduce(Progress::plus).orElse(null);
        }

        /** With members or without, oldest first. */
        List<StoreView.Run> allRuns() {
            return Stream.concat(view.history().stream(), view.runs().stream())
                    .sorted(Comparator.comparingLong(StoreView.Run::number))
                    .toList();
        }

        StoreView.@Nullable Run newestRun() {
            return allRuns().stream().reduce((older, newer) -> newer).orElse(null);
        }

        List<StoreView.Run> runningRuns() {
            return view.runs().stream()
                    .filter(run -> run.state() == StoreView.Phase.RUNNING)
                    .toList();
        }

        /** Those with members, as if they had ended now. */
        Stream<EndedRun> runsCutShort() {
            return view.runs().stream()
                    .map(run -> new EndedRun(
                                    name,
                                    new RunSummary(
                                            run.number(),
                                            run.prefix(),
                                            run.openedAtMillis(),
                                            run.formedAtMillis(),
                                            run.ending(),
                                            view.atMillis(),
                                            run.peakMembers(),
                                            run.fenced()),
                                    run.roster(),
                                    run.ending() == null)
                            .withOneSeatPerHost());
        }

        /** Only {@code muster run} can tell a failure from a clean end. */
        boolean hasFailed(StoreView.Run run) {
            Roster roster = run.roster();
            return roster != null
                    && run.ending() != null
                    && (roster.outcome() == RunResult.Outcome.FAILED || insight.causeOf(run.number()) != null);
        }

        /** Whether that finding holds up processes that are still there, and is not just the memory of a failure. */
        boolean isHeldUpBy(Finding finding) {
            Long number = finding.place().run();
            return finding.kind().stopsARun()
                    && (number == null
                            ? view.connections() > 0
                                    || finding.kind() == Finding.Kind.NO_PROGRESS
                                    || !view.runs().isEmpty()
                            : view.runs().stream().anyMatch(run -> run.number() == number));
        }
    }

    /** What this server is to log and count, so that a cluster does each once. */
    Report withoutCopies() {
        Set<String> copies =
                stores.stream().filter(Store::isCopy).map(Store::name).collect(Collectors.toSet());
        return new Report(
                atMillis,
                stores.stream().filter(store -> !store.isCopy).toList(),
                findings.stream()
                        .filter(finding -> !copies.contains(finding.place().store()))
                        .toList());
    }

    List<Finding> blockingFindings() {
        Map<@Nullable String, Store> byName = stores.stream().collect(Collectors.toMap(Store::name, store -> store));
        return findings.stream()
                .filter(finding -> Stream.ofNullable(byName.get(finding.place().store()))
                        .anyMatch(store -> store.isHeldUpBy(finding)))
                .toList();
    }

    public List<Finding> findingsIn(String store) {
        return findings.stream()
                .filter(finding -> store.equals(finding.place().store()))
                .toList();
    }

    /** What a report costs grows with its connections and with its runs. */
    long size() {
        return stores.stream()
                .mapToLong(store -> store.view.connections() + store.view.runs().size())
                .sum();
    }
}
