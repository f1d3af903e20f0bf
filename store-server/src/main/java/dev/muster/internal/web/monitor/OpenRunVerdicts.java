package dev.muster.internal.web.monitor;

import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.FoldedStack;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.jobs.HostedJob;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;

/** What the history is to say of the runs under way, should this process be killed. One thread at a time may use it. */
final class OpenRunVerdicts {
    private final Stores stores;
    /** They are taken once for each wait, as a large job may hang for hours. */
    private Map<Object, List<FoldedStack>> stacksByEpisode = Map.of();

    OpenRunVerdicts(Stores stores) {
        this.stores = stores;
    }

    /** It blocks while the agents are asked for stacks. The function that it returns does not. */
    Function<EndedRun, Verdict> in(Report report, String host) {
        List<Finding> waits = report.blockingFindings().stream()
                .filter(finding -> finding.kind() != Finding.Kind.LOST_WORKER)
                .toList();
        Map<Object, List<FoldedStack>> stacks = new HashMap<>();
        for (Finding wait : waits) {
            List<FoldedStack> known = stacksByEpisode.get(wait.episode());
            stacks.put(wait.episode(), known == null ? takeStacks(wait) : known);
        }
        stacksByEpisode = stacks;
        return run -> waits.stream()
                .filter(wait -> run.store().equals(wait.place().store())
                        && (wait.place().run() == null
                                || Objects.equals(wait.place().run(), run.run().number())))
                .findFirst()
                .map(wait -> Verdict.ofUnrecordedEnd(host, wait, stacks.getOrDefault(wait.episode(), List.of())))
                .orElseGet(() -> Verdict.ofUnrecordedEnd(host, null, List.of()));
    }

    private List<FoldedStack> takeStacks(Finding wait) {
        HostedJob job = stores.job(String.valueOf(wait.place().store()));
        Long run = wait.place().run();
        try {
            return job == null
                    ? List.of()
                    : LiveStacks.of(job).stacks().stream()
                            .filter(stack -> run == null || stack.run() == 0 || stack.run() == run)
                            .toList();
        } catch (TimeoutException storeIsStuck) {
            return List.of();
        }
    }
}
