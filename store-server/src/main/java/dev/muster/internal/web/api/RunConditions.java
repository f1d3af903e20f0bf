package dev.muster.internal.web.api;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.Ranks;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** Lays a run's findings, and its nodes that are out of touch, over what the store sees of its members. */
final class RunConditions {
    private final StoreView.Run run;
    private final Set<String> absentHosts;
    private final boolean isOutdated;
    private final boolean isIdle;
    private final Ranks slow;
    private final Map<Condition, Ranks> named = new EnumMap<>(Condition.class);

    /** @param findings those of the run's store */
    RunConditions(StoreView.Run run, List<Finding> findings, Set<String> absentHosts, boolean isOutdated) {
        this.run = run;
        this.absentHosts = absentHosts;
        this.isOutdated = isOutdated;
        this.isIdle = findings.stream()
                .anyMatch(finding -> finding.kind() == Finding.Kind.NO_PROGRESS
                        && Objects.equals(finding.place().run(), run.number()));
        this.slow = findings.stream()
                .filter(finding -> finding.kind() == Finding.Kind.SLOW_RANK
                        && Objects.equals(finding.place().run(), run.number()))
                .map(Finding::ranks)
                .reduce(Ranks.NONE, Ranks::plus);
        for (Finding finding : findings) {
            Condition condition = Condition.ofThoseNamedBy(finding.kind());
            // The ranks of a subgroup's finding are counted within that group.
            if (condition != null
                    && Objects.equals(finding.place().run(), run.number())
                    && finding.place().group() == null) {
                named.merge(condition, finding.ranks(), Ranks::plus);
            }
        }
    }

    String ofRun() {
        return (isStuck() || isIdle) && run.state() == StoreView.Phase.RUNNING ? "stuck" : Json.label(run.state());
    }

    /** A member that is here is never lost or missing itself, though an earlier holder of its rank may be. */
    Condition of(StoreView.Connection member) {
        Worker worker = member.worker();
        Integer rank = worker.rank();
        Condition own = Condition.of(member);
        if (rank != null && named.getOrDefault(Condition.FLAGGED, Ranks.NONE).contains(rank)) {
            return Condition.FLAGGED;
        } else if (isOutdated || (worker.host() != null && absentHosts.contains(worker.host()))) {
            return Condition.OUT_OF_TOUCH;
        } else if (rank != null && own == Condition.ACTIVE && slow.contains(rank)) {
            return Condition.SLOW;
        }
        return isStuck() && own == Condition.ACTIVE ? Condition.CONNECTED : own;
    }

    /** A rank that findings name is in the first of their conditions, and in no other. */
    Map<String, LiveRunJson.RankGroup> groups() {
        Map<Condition, List<Worker>> members = new EnumMap<>(Condition.class);
        run.members().stream()
                .filter(member -> member.role() != StoreView.Role.CLONE)
                .forEach(member -> members.computeIfAbsent(of(member), unused -> new ArrayList<>())
                        .add(member.worker()));
        Map<String, LiveRunJson.RankGroup> groups = new LinkedHashMap<>();
        Ranks taken = Ranks.NONE;
        for (Condition condition : Condition.values()) {
            List<Worker> its = members.getOrDefault(condition, List.of());
            Ranks ranks = named.getOrDefault(condition, Ranks.of(its)).minus(taken);
            long unranked = its.stream().filter(one -> one.rank() == null).count();
            if (ranks.count() + unranked > 0) {
                groups.put(
                        Json.label(condition),
                        new LiveRunJson.RankGroup(ranks.count() + unranked, unranked, Json.ranges(ranks)));
            }
            taken = named.containsKey(condition) ? taken.plus(ranks) : taken;
        }
        return groups;
    }

    private boolean isStuck() {
        return named.containsKey(Condition.FLAGGED);
    }
}
