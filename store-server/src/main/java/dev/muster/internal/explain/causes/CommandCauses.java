package dev.muster.internal.explain.causes;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.diagnosis.Absentees;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.diagnosis.FoldedStack;
import dev.muster.internal.explain.diagnosis.IdleDiagnosis;
import dev.muster.internal.explain.diagnosis.Whereabouts;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.Survey;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Works out why a command failed when none of its runs shows it: before the first init, or after the last destroy. */
public final class CommandCauses {
    /** A script may try a Python and go on, so one that is no rank counts only if the command ended soon after it. */
    private static final long SOON_MILLIS = 5000;

    private static final Pattern LAUNCHERS_SIGNAL = Pattern.compile("SignalException: Process \\d+ got signal: (\\d+)");

    /**
     * How a command ended.
     *
     * @param how in the words for a process's end, such as {@code it exited with 3}
     * @param wasStopped whether a signal had told its agent to end
     */
    public record End(String host, String how, boolean wasStopped, long atMillis) {}

    /**
     * Those of a command's latest attempt.
     *
     * @param ended those that have failed or were stopped, each with the time of that
     * @param idlers ranks that stood idle outside a group as the command was stopped: all of them, or some that could not exit
     */
    public record Processes(List<Survey.Dated> ended, List<Outsider> idlers) {
        List<Outsider> gone() {
            return ended.stream().map(Survey.Dated::outsider).toList();
        }
    }

    private CommandCauses() {}

    /**
     * Null if it was stopped with nothing wrong.
     *
     * @param launchTrouble what has kept its torchrun from starting workers, or null
     */
    public static @Nullable Verdict of(End end, Processes processes, @Nullable RootCause launchTrouble) {
        RootCause own = causeOf(end, processes);
        // torchrun's own timeout does not say whom it waited for.
        RootCause cause = own != null && own.is(RootCause.Kind.UNKNOWN) && launchTrouble != null ? launchTrouble : own;
        boolean hasHung = cause != null && (cause.is(RootCause.Kind.HANG) || cause.is(RootCause.Kind.NO_PROGRESS));
        return cause == null
                ? null
                : Verdict.of(cause, FoldedStack.ofOutsiders(hasHung ? processes.idlers : processes.gone()));
    }

    /** For a command that {@code --hang-timeout} ends outside any run. It is given the Pythons that are watched. */
    public static Verdict ofStandstill(String host, List<Outsider> pythons, @Nullable RootCause launchTrouble) {
        Map<Worker, Position> places = new LinkedHashMap<>();
        pythons.forEach(one -> places.put(one.worker(), one.position()));
        RootCause cause = Objects.requireNonNullElseGet(
                launchTrouble != null ? launchTrouble : ofHeldRank(places),
                () -> RootCause.ofNobody(
                        RootCause.Kind.NO_PROGRESS,
                        "Every process of the command on " + host + " stood still, outside any group."
                                + Whereabouts.ofAll(places)));
        return Verdict.of(
                new RootCause(cause.kind(), cause.ranks(), cause.hosts(), cause.message() + RunCauses.TIME_RAN_OUT),
                FoldedStack.ofOutsiders(pythons));
    }

    /** Whether torchrun was told to stop. It then exits as if it had failed. */
    public static boolean wasLauncherSignalled(Processes processes) {
        return processes.gone().stream()
                .flatMap(one -> Stream.ofNullable(one.fate()))
                .anyMatch(fate -> LAUNCHERS_SIGNAL.matcher(fate.error()).find());
    }

    /** The first of the processes to have failed: a rank if there is one, and a launcher only if nothing else did. */
    public static @Nullable Outsider firstFailure(End end, Processes processes) {
        return processes.ended.stream()
                .filter(one -> Absentees.hasFailed(one.outsider()))
                .filter(one -> one.outsider().rank() >= 0 || end.atMillis - one.sinceMillis() <= SOON_MILLIS)
                .min(Comparator.comparing((Survey.Dated one) -> one.outsider().phase() == Outsider.Phase.LAUNCHER)
                        .thenComparing(one -> one.outsider().rank() < 0)
                        .thenComparing(one -> !isAboutItself(one.outsider()))
                        .thenComparingLong(one -> one.outsider().rank() < 0 ? -one.sinceMillis() : one.sinceMillis()))
                .map(Survey.Dated::outsider)
                .orElse(null);
    }

    private static @Nullable RootCause causeOf(End end, Processes processes) {
        List<Outsider> all = processes.gone();
        List<String> errors = Stream.concat(
                        Stream.of(end.how),
                        all.stream()
                                .flatMap(one -> Stream.ofNullable(one.fate()))
                                .map(Clues.Fate::error))
                .toList();
        String launchersSignal = errors.stream()
                .map(LAUNCHERS_SIGNAL::matcher)
                .filter(Matcher::find)
                .map(found -> found.group(1))
                .findAny()
                .orElse(null);
        Outsider failed = firstFailure(end, processes);
        if ("1".equals(launchersSignal) || errors.stream().anyMatch(Failures::isHangUp)) {
            return Failures.ofHangUp();
        } else if (end.wasStopped || launchersSignal != null) {
            RootCause hang = ofHang(processes.idlers);
            return hang != null || end.wasStopped
                    ? hang
                    : RootCause.ofNobody(
                            RootCause.Kind.SIGNAL,
                            "torchrun on " + end.host + " got signal " + launchersSignal
                                    + ", and stopped its workers.");
        } else if (failed != null
                && ErrorTexts.isVictims(Objects.requireNonNull(failed.fate()).error())) {
            return RootCause.ofNobody(
                    RootCause.Kind.UNKNOWN,
                    Failures.of(failed, List.of()).message()
                            + " That error comes from a peer or a store that was not there.");
        } else if (failed != null) {
            return Failures.of(failed, all);
        }
        return new RootCause(
                (end.how.startsWith(ErrorTexts.EXITED_WITH) ? RootCause.Kind.EXIT : RootCause.Kind.SIGNAL).label(),
                List.of(),
                List.of(end.host),
                "The command on " + end.host + " " + Whereabouts.ofFailure(end.how, null) + ".");
    }

    /** A parent that exits with its child's status, and a rank that has lost a peer, only pass a failure on. */
    private static boolean isAboutItself(Outsider process) {
        String error = Objects.requireNonNull(process.fate()).error();
        return !ErrorTexts.isVictims(error) && (process.rank() >= 0 || !error.startsWith(ErrorTexts.EXITED_WITH));
    }

    private static @Nullable RootCause ofHang(List<Outsider> idlers) {
        Map<Worker, Position> idle = new LinkedHashMap<>();
        idlers.forEach(one -> idle.put(one.worker(), one.position()));
        RootCause held = ofHeldRank(idle);
        return held != null || idle.isEmpty()
                ? held
                : RootCause.ofNobody(
                        RootCause.Kind.NO_PROGRESS,
                        "Every rank stood idle, outside any group, until the command was stopped."
                                + Whereabouts.ofAll(idle));
    }

    private static @Nullable RootCause ofHeldRank(Map<Worker, Position> idle) {
        return idle.entrySet().stream()
                .filter(rank -> !rank.getValue().clues().heldBy().isEmpty())
                .findFirst()
                .map(rank -> RootCause.of(
                        RootCause.Kind.HANG,
                        List.of(rank.getKey()),
                        IdleDiagnosis.describeHeld(rank.getKey(), rank.getValue())))
                .orElse(null);
    }
}
