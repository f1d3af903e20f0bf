package dev.muster.internal.web.monitor;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.FoldedStack;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.Survey;
import dev.muster.internal.host.jobs.HostedJob;
import java.util.List;
import java.util.concurrent.TimeoutException;

/** Where a job's ranks are at one moment. */
public record LiveStacks(long atMillis, List<FoldedStack> stacks) {
    /** Asks the job's agents, and blocks until they have answered. */
    public static LiveStacks of(HostedJob job) throws TimeoutException {
        Survey survey = new StoreWait()
                .await(job.surveys().withStacks())
                .plus(job.surveys().departures(Position.Detail.STACK));
        StoreView seen = new StoreWait().await(job.view());
        return new LiveStacks(seen.atMillis(), FoldedStack.of(seen, survey));
    }
}
