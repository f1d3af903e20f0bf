package dev.muster.internal.web.api;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.host.jobs.JobInsight;
import org.jspecify.annotations.Nullable;

/** What every run has, with members or without. */
record RunJson(
        long number,
        String prefix,
        String state,
        long openedAtMillis,
        @Nullable Long formedAtMillis,
        PastRun.@Nullable End ending,
        @Nullable Long goneAtMillis,
        int peakMembers,
        int fenced,
        @Nullable String rendezvous,
        @Nullable Integer worldSize,
        @Nullable String outcome,
        PastRun.@Nullable Failure firstFailure,
        @Nullable RootCause rootCause) {

    static RunJson of(StoreView.Run run, JobInsight insight) {
        Roster roster = run.roster();
        Ending ending = run.ending();
        String outcome = roster == null ? EndedRun.UNKNOWN : roster.outcome().label();
        return new RunJson(
                run.number(),
                Text.key(run.prefix()),
                Json.label(run.state()),
                run.openedAtMillis(),
                run.formedAtMillis(),
                ending == null ? null : PastRun.End.of(ending, ending.cause()),
                run.goneAtMillis(),
                run.peakMembers(),
                run.fenced(),
                roster == null ? null : Text.printable(roster.address().endpoint()),
                roster == null ? null : roster.worldSize(),
                ending == null ? null : outcome,
                PastRun.Failure.of(roster == null ? null : roster.firstFailure()),
                insight.causeOf(run.number()));
    }
}
