package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.explain.causes.KeptStack;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.history.PastRun;
import java.util.List;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.util.RawValue;

/** What {@code --report} writes. Its findings are as their server worded them. */
record ReportFile(
        String job,
        @Nullable String jobName,
        @Nullable String owner,
        int exitStatus,
        @Nullable RootCause rootCause,
        List<RawValue> findings,
        List<ReportedRun> runs,
        List<KeptStack> stacks,
        List<Attempt> attempts,
        @Nullable String notRestarted) {
    /** One start of the command. */
    record Attempt(
            int number,
            long startedAtMillis,
            long endedAtMillis,
            int exitStatus,
            @Nullable RootCause rootCause,
            List<KeptStack> stacks) {}

    record ReportedRun(
            long number,
            int attempt,
            int worldSize,
            String outcome,
            PastRun.@Nullable Failure firstFailure,
            @Nullable RootCause rootCause) {
        static ReportedRun of(RunResult run, int attempt, String outcome, @Nullable RootCause cause) {
            Incident first = run.firstFailure();
            // A file holds any text safely, so the error is not escaped as it is for a terminal.
            return new ReportedRun(
                    run.number(),
                    attempt,
                    run.worldSize(),
                    outcome,
                    first == null
                            ? null
                            : new PastRun.Failure(
                                    first.worker().rank(),
                                    first.worker().host(),
                                    first.worker().pid(),
                                    first.atMillis(),
                                    first.error()),
                    cause);
        }
    }
}
