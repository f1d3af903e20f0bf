package dev.muster.internal.node.link;

import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.node.link.ReportFile.ReportedRun;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The last line that {@code muster run} prints.
 *
 * @param reach how far the command came, which is told if it had no run
 */
record Summary(
        String job,
        List<ReportedRun> runs,
        int attempts,
        int exitStatus,
        @Nullable Verdict lastFailure,
        Reach reach,
        boolean wereAllRunsCompleted) {
    enum Reach {
        NO_INIT,
        RENDEZVOUS,
        ANOTHER_STORE
    }

    String text() {
        if (runs.isEmpty()) {
            return withoutRuns();
        }
        String outcomes = EndedRun.OUTCOMES.stream()
                .map(this::describe)
                .filter(part -> !part.isEmpty())
                .collect(Collectors.joining(", "));
        boolean hidesFailure = exitStatus != 0 && wereAllRunsCompleted;
        boolean isCauseOnlyTheStatus = lastFailure != null
                && lastFailure.cause().ranks().isEmpty()
                && lastFailure.cause().is(RootCause.Kind.EXIT);
        return "job " + job + ": " + outcomes + (attempts > 1 ? ", in " + attempts + " attempts." : ".")
                + (hidesFailure ? " The command then exited with status " + exitStatus + "." : "")
                + (hidesFailure && isCauseOnlyTheStatus ? "" : cause());
    }

    private String withoutRuns() {
        boolean isExplained = lastFailure != null
                && (!lastFailure.cause().ranks().isEmpty()
                        || !lastFailure.stacks().isEmpty()
                        || lastFailure.cause().hasHung());
        if (isExplained) {
            return "no rank reached its init." + cause();
        }
        return switch (reach) {
            case ANOTHER_STORE -> "no rank was watched, as the command's groups were on another store.";
            case RENDEZVOUS -> "no rank reached its init, though a launcher or a store had started.";
            case NO_INIT ->
                exitStatus != 0
                        ? "the command exited with status " + exitStatus
                                + ", and no call of init_process_group was seen."
                        : "no call of init_process_group was seen. If there was one, its Python ran without Muster's"
                                + " PYTHONPATH, as in a container.";
        };
    }

    private String cause() {
        String lead = exitStatus == 0 && attempts > 1
                ? " The last attempt succeeded. The last failure's cause: "
                : " Cause: ";
        return lastFailure == null ? "" : lead + lastFailure.cause().message();
    }

    private String describe(String outcome) {
        IntSummaryStatistics sizes = runs.stream()
                .filter(run -> run.outcome().equals(outcome))
                .mapToInt(ReportedRun::worldSize)
                .summaryStatistics();
        if (sizes.getCount() == 0) {
            return "";
        }
        return Phrases.count(sizes.getCount(), "run") + " of "
                + (sizes.getMin() == sizes.getMax() ? "" : sizes.getMin() + " to ")
                + Phrases.count(sizes.getMax(), "rank") + " "
                + switch (outcome) {
                    case "unformed" -> "never formed";
                    case EndedRun.UNKNOWN -> "ended with an unknown outcome";
                    default -> outcome;
                };
    }
}
