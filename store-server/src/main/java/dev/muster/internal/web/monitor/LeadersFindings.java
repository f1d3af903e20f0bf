package dev.muster.internal.web.monitor;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.host.cluster.ClusterException;
import dev.muster.internal.host.cluster.Member;
import dev.muster.internal.host.cluster.PeerQuestion;
import dev.muster.internal.host.jobs.JobInsight;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Only the leader hears where ranks are in their code, so a follower shows the leader's findings of the jobs. */
final class LeadersFindings {
    /** The insights are by job. */
    record Answer(List<Finding> findings, Map<String, JobInsight> insights) {}

    private final Member member;

    LeadersFindings(Member member, Supplier<Report> own) {
        this.member = member;
        member.answerAsLeader(PeerQuestion.FINDINGS, none -> {
            if (!member.isLeading()) {
                // It has been elected, but does not serve. Its own report would ask this question again.
                throw ClusterException.unavailable("the leader is changing");
            }
            Report report = own.get();
            Set<String> jobs = report.stores().stream()
                    .filter(store -> store.view().declared())
                    .map(Report.Store::name)
                    .collect(Collectors.toSet());
            List<Finding> findings = report.findings().stream()
                    .filter(finding -> jobs.contains(finding.place().store()))
                    .toList();
            return StateWriter.toBytes(out -> out.each(findings, finding -> finding.writeTo(out))
                    .each(
                            report.stores().stream()
                                    .filter(store -> jobs.contains(store.name()))
                                    .toList(),
                            store -> store.insight().writeTo(out.text(store.name()))));
        });
    }

    boolean isReady() {
        return member.whyNotReady() == null;
    }

    boolean isLeading() {
        return member.isLeading();
    }

    /** Null if no leader answers, or one of a later release names a kind that this one lacks. It blocks. */
    @Nullable
    Answer fetch() {
        try {
            StateReader in = new StateReader(member.askLeader(PeerQuestion.FINDINGS, new byte[0]));
            return new Answer(in.list(() -> Finding.read(in)), insightsIn(in));
        } catch (ClusterException | IllegalArgumentException e) {
            return null;
        }
    }

    private static Map<String, JobInsight> insightsIn(StateReader in) {
        Map<String, JobInsight> insights = new HashMap<>();
        try {
            in.each(() -> insights.put(in.text(), JobInsight.read(in)));
        } catch (UncheckedIOException endsHere) {
            // During an upgrade, the leader may be of a release that has none.
        }
        return insights;
    }
}
