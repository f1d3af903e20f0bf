package dev.muster.internal.explain.causes;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.diagnosis.Absentees;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.diagnosis.Whereabouts;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Words the cause for processes that have failed by themselves. */
final class Failures {
    private Failures() {}

    /** @param when empty, or a phrase such as {@code " before its init"} */
    static RootCause of(List<Worker> alike, String error, @Nullable Position position, String when) {
        Worker first = alike.get(0);
        String who = first.rank() == null
                ? "Pid " + first.pid() + " on " + first.where()
                : Phrases.capitalised(first.describe());
        return RootCause.of(
                kindOf(error),
                alike,
                who + (when.isEmpty() ? " " : "," + when + ", ") + Whereabouts.ofFailure(error, position) + "."
                        + origin(error, position)
                        + (alike.size() > 1 && first.rank() != null
                                ? " In all, " + Ranks.of(alike) + " failed in the same way."
                                : ""));
    }

    /** @param others may have failed in the same way */
    static RootCause of(Outsider failed, List<Outsider> others) {
        String error = Objects.requireNonNull(failed.fate()).error();
        List<Worker> alike = Stream.concat(
                        Stream.of(failed),
                        others.stream()
                                .filter(other -> Absentees.hasFailed(other)
                                        && Objects.requireNonNull(other.fate())
                                                .error()
                                                .equals(error)))
                .map(Outsider::worker)
                .distinct()
                .toList();
        return of(
                alike,
                error,
                failed.position(),
                failed.rank() >= 0 && failed.phase() == Outsider.Phase.STARTING ? " before its init" : "");
    }

    /** For a cause that tells of this failure, and does not blame it. */
    static String describe(Witness failed) {
        return of(List.of(failed.worker()), failed.error(), failed.position(), "")
                .message();
    }

    static RootCause ofHangUp() {
        return RootCause.ofNobody(
                RootCause.Kind.SIGNAL,
                "SIGHUP ended the job, as when its terminal is closed. torchrun passes that on even under nohup, so use setsid or tmux.");
    }

    static boolean isHangUp(String error) {
        return error.startsWith(ErrorTexts.KILLED_BY + "SIGHUP");
    }

    /** A framework may catch the program's error, and raise one of its own that says less. */
    private static String origin(String error, @Nullable Position position) {
        String origin = position == null ? "" : position.clues().handling();
        return error.contains(origin) ? "" : " It was handling " + Phrases.sentence(origin);
    }

    private static RootCause.Kind kindOf(String error) {
        if (error.startsWith(ErrorTexts.OUT_OF_MEMORY)) {
            return RootCause.Kind.OUT_OF_MEMORY;
        } else if (error.startsWith(ErrorTexts.EXITED_WITH)) {
            return RootCause.Kind.EXIT;
        }
        return error.startsWith(ErrorTexts.KILLED_BY) || error.startsWith(ErrorTexts.SILENT_END)
                ? RootCause.Kind.SIGNAL
                : RootCause.Kind.EXCEPTION;
    }
}
