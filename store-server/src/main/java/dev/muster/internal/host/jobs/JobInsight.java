package dev.muster.internal.host.jobs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.positions.Progress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What the leader knows of a job beyond what its store does.
 *
 * @param isStarting whether a command of the job has yet to reach its init, while no run is under way
 * @param verdicts and {@code progress} by run
 */
public record JobInsight(Owner owner, boolean isStarting, Map<Long, Verdict> verdicts, Map<Long, Progress> progress) {
    public static final JobInsight NONE = new JobInsight(Owner.UNKNOWN, false, Map.of(), Map.of());

    public @Nullable RootCause causeOf(long run) {
        Verdict verdict = verdicts.get(run);
        return verdict == null ? null : verdict.cause();
    }

    /** For a follower, which needs no stacks. */
    public void writeTo(StateWriter out) {
        owner.writeTo(out);
        out.flag(isStarting);
        out.each(
                verdicts.entrySet(),
                one -> new Verdict(one.getValue().cause(), List.of()).writeTo(out.number(one.getKey())));
        out.each(progress.entrySet(), one -> one.getValue().writeTo(out.number(one.getKey())));
    }

    public static JobInsight read(StateReader in) {
        Owner owner = Owner.read(in);
        boolean isStarting = in.flag();
        Map<Long, Verdict> verdicts = new HashMap<>();
        Map<Long, Progress> progress = new HashMap<>();
        in.each(() -> verdicts.put(in.number(), Verdict.read(in)));
        in.each(() -> progress.put(in.number(), Progress.read(in)));
        return new JobInsight(owner, isStarting, verdicts, progress);
    }
}
