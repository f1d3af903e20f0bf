package dev.muster.internal.explain.causes;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.DeclaredPlacement;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.diagnosis.Absentees;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.FoldedStack;
import dev.muster.internal.explain.diagnosis.OddRanks;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.diagnosis.Whereabouts;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Works out why a run failed. The first rank to fail is often a victim, and then is never named. */
public final class RunCauses {
    /** A launcher notices a dead worker within this, so a later end may be its doing. */
    private static final long AFTERMATH_MILLIS = 5000;

    static final String TIME_RAN_OUT = " Then --hang-timeout ended it.";

    private final Evidence evidence;
    private final Roster roster;
    private final List<Witness> witnesses;
    private final Hangs hangs;

    private RunCauses(Evidence evidence) {
        this.evidence = evidence;
        this.roster = evidence.roster();
        this.witnesses = Witness.in(evidence);
        this.hangs = new Hangs(evidence, witnesses);
    }

    /** Null if the run has completed, or was stopped with nothing wrong. */
    public static @Nullable Verdict of(Evidence evidence) {
        if (evidence.roster().outcome() == RunResult.Outcome.COMPLETED) {
            return null;
        }
        RunCauses causes = new RunCauses(evidence);
        RootCause cause = causes.cause();
        return cause == null ? null : Verdict.of(cause, causes.stacks());
    }

    /** For an agent that has heard no more than how the run ended. */
    public static @Nullable RootCause of(RunResult run) {
        Roster roster = new Roster(
                new Declaration.Address("", ""),
                run.worldSize(),
                run.outcome() == RunResult.Outcome.UNFORMED ? 0 : run.worldSize(),
                run.outcome(),
                run.firstFailure(),
                List.of(),
                false);
        return new RunCauses(Evidence.of(run.number(), roster)).cause();
    }

    private @Nullable RootCause cause() {
        Witness first = roster.first() == null ? null : witnesses.get(0);
        if (first != null && first.hasFailedByItself()) {
            return ofOwnFailure(first);
        } else if (first != null
                && witnesses.stream().anyMatch(one -> one.error().equals(ErrorTexts.ENDED_FOR_A_HANG))) {
            RootCause hang = Objects.requireNonNullElseGet(
                    roster.isFull() || roster.watched() ? ofHang() : ofUnformedRun(first), this::ofStandstill);
            return new RootCause(hang.kind(), hang.ranks(), hang.hosts(), hang.message() + TIME_RAN_OUT);
        }
        Finding refusal = evidence.finding(Finding.Kind.REFUSED_CLIENT);
        if (refusal != null && first != null && first.hasFailed() && !first.hasTimedOut()) {
            return RootCause.ofNobody(RootCause.Kind.LOST_STORE, refusal.message() + " " + refusal.advice());
        } else if (first == null
                || roster.outcome() == RunResult.Outcome.UNFORMED
                || !(roster.isFull() || roster.watched())) {
            return ofUnformedRun(first);
        }
        return first.how() == Exit.STOPPED ? ofStoppedRun(first) : ofVictim(first);
    }

    private RootCause ofOwnFailure(Witness failed) {
        String error = failed.error();
        if (error.equals(DeclaredPlacement.LINK_LOST)) {
            List<Worker> lost = witnesses.stream()
                    .map(Witness::worker)
                    .filter(one -> one.where().equals(failed.worker().where()))
                    .filter(one -> one.equals(failed.worker())
                            || evidence.atFailure().position(evidence.run(), Objects.requireNonNull(one.rank()))
                                    == null)
                    .toList();
            return RootCause.of(
                    RootCause.Kind.LOST_NODE,
                    lost,
                    "The node of " + Phrases.workers(lost) + " was lost: its connection to the job's store ended.");
        } else if (ErrorTexts.passesOnAPeersFailure(error)) {
            return witnesses.stream()
                    .filter(one -> one.hasFailedByItself() && !ErrorTexts.passesOnAPeersFailure(one.error()))
                    .findFirst()
                    .map(this::ofOwnFailure)
                    .orElseGet(() -> RootCause.ofNobody(
                            RootCause.Kind.UNKNOWN,
                            "The script says that another rank failed, and Muster has not seen which. "
                                    + Failures.describe(failed)));
        } else if (ErrorTexts.isDisagreement(error)) {
            return RootCause.ofNobody(
                    RootCause.Kind.COLLECTIVE_MISMATCH,
                    "The ranks differed, and the one that noticed need not be at fault. " + Failures.describe(failed));
        } else if (error.startsWith(ErrorTexts.KILLED_BY + "SIGKILL") && error.endsWith(ErrorTexts.IN_A_WAIT)) {
            // Somebody may have ended a hang by killing whichever rank was at hand, or the others may have waited for a
            // checkpoint.
            RootCause hang = hangs.ofHoldouts();
            return RootCause.ofNobody(
                    RootCause.Kind.UNKNOWN,
                    Failures.describe(failed) + (hang == null ? "" : " Until then: " + hang.message()));
        }
        List<Worker> laggards = ErrorTexts.speaksOfATimeLimit(error) ? hangs.stayingAwayFrom(failed.rank()) : List.of();
        if (!laggards.isEmpty()) {
            // It may have polled a collective against its own deadline, or a download may have timed out.
            return RootCause.ofNobody(
                    RootCause.Kind.UNKNOWN,
                    Phrases.capitalised(Phrases.workers(laggards)) + " had not joined a collective, so rank "
                            + failed.rank() + " may only have given up waiting. " + Failures.describe(failed));
        }
        RootCause own = Failures.of(
                witnesses.stream()
                        .filter(one -> one.hasFailedByItself() && one.error().equals(error))
                        .map(Witness::worker)
                        .toList(),
                error,
                failed.position(),
                "");
        boolean mayBeForSize = error.startsWith(ErrorTexts.KILLED_BY + "SIGABRT") && wasInACollective(failed);
        return mayBeForSize ? ofAbortForSize(failed.rank(), own) : own;
    }

    /** Only the other ranks' flight recorders show whose size was wrong. */
    private RootCause ofAbortForSize(int aborted, RootCause own) {
        List<Position> records = witnesses.stream()
                .filter(one -> one.rank() != aborted)
                .flatMap(this::recordOf)
                .toList();
        boolean doAllOthersAgree = records.size() == roster.worldSize() - 1
                && records.stream()
                                .map(one -> one.clues().operations().get(0))
                                .distinct()
                                .count()
                        == 1;
        // With two ranks there is no odd one, and the one that crashed is as much at fault as the other.
        boolean isTheOddOne = roster.worldSize() <= 2 || doAllOthersAgree;
        String message = own.message() + " Gloo aborts a rank in a collective if its tensor is smaller than a peer's"
                + (isTheOddOne ? "." : ", so another rank's size may be the wrong one.");
        return Objects.requireNonNullElse(
                hangs.causeOf(OddRanks.inOtherCollectives(records, aborted)),
                isTheOddOne
                        ? new RootCause(own.kind(), own.ranks(), own.hosts(), message)
                        : RootCause.ofNobody(RootCause.Kind.SIGNAL, message));
    }

    /** A rank's last words count here even if its launcher was already stopping it. */
    private Stream<Position> recordOf(Witness witness) {
        Position last = evidence.departures().position(evidence.run(), witness.rank());
        return Stream.concat(Stream.ofNullable(last), Stream.ofNullable(witness.position()))
                .filter(position -> !position.clues().operations().isEmpty())
                .limit(1);
    }

    private RootCause ofVictim(Witness first) {
        RootCause mistake = ofMistake();
        if (mistake != null && ErrorTexts.isFailureToConnect(first.error())) {
            return mistake;
        }
        RootCause ofLostPeer = first.hasTimedOut() ? null : ofLostPeer(first);
        if (ofLostPeer != null) {
            return ofLostPeer;
        }
        boolean hasHung = witnesses.stream().anyMatch(Witness::hasTimedOut)
                || evidence.finding(Finding.Kind.STUCK_COLLECTIVE) != null;
        return firstOf(mistake, hasHung ? hangs.ofHoldouts() : null, hangs.ofOddRanks())
                .orElseGet(() -> undecided(first));
    }

    /** The peer that has gone may itself have timed out. */
    private @Nullable RootCause ofLostPeer(Witness first) {
        Witness failed = witnesses.stream()
                .filter(one -> one.hasFailedByItself() && one.leftAtMillis() <= first.leftAtMillis() + AFTERMATH_MILLIS)
                .findFirst()
                .orElse(null);
        RootCause leftEarly = hangs.ofLeavers(first.leftAtMillis());
        if (failed != null && (leftEarly == null || failed.leftAtMillis() <= first.leftAtMillis())) {
            return ofOwnFailure(failed);
        }
        return leftEarly;
    }

    private @Nullable RootCause ofStoppedRun(Witness first) {
        if (witnesses.stream().anyMatch(one -> Failures.isHangUp(one.error()))) {
            return Failures.ofHangUp();
        }
        Finding standing = evidence.finding(
                Finding.Kind.STUCK_COLLECTIVE,
                Finding.Kind.MISSING_RANK,
                Finding.Kind.STALLED_WAIT,
                Finding.Kind.NO_PROGRESS);
        if (standing == null || hasMovedOnFrom(standing, first.leftAtMillis())) {
            return null;
        } else if (standing.kind() == Finding.Kind.NO_PROGRESS) {
            return RootCause.of(RootCause.Kind.NO_PROGRESS, standing.workers(), standing.message());
        }
        RootCause hang = Objects.requireNonNullElseGet(
                ofHang(), () -> RootCause.ofNobody(RootCause.Kind.HANG, standing.message()));
        return new RootCause(hang.kind(), hang.ranks(), hang.hosts(), hang.message() + " Then the run was stopped.");
    }

    private @Nullable RootCause ofHang() {
        return firstOf(ofMistake(), hangs.ofHoldouts(), hangs.ofOddRanks(), ofFrozenRanks())
                .orElse(null);
    }

    /** A rank that freezes just after its init has no counts to show that the others wait for it. */
    private @Nullable RootCause ofFrozenRanks() {
        Map<Worker, Position> frozen = positions();
        frozen.values().removeIf(position -> position.state() != Position.State.FROZEN);
        List<Worker> culprits = List.copyOf(frozen.keySet());
        return culprits.isEmpty() || 2 * culprits.size() > roster.worldSize()
                ? null
                : RootCause.of(
                        RootCause.Kind.HANG,
                        culprits,
                        Phrases.capitalised(culprits.get(0).describe()) + " "
                                + Whereabouts.ofHang(Objects.requireNonNull(frozen.get(culprits.get(0))))
                                + hangs.whoWaited());
    }

    /** For a hang in which no rank stands out. */
    private RootCause ofStandstill() {
        Finding wait =
                evidence.finding(Finding.Kind.STUCK_COLLECTIVE, Finding.Kind.MISSING_RANK, Finding.Kind.STALLED_WAIT);
        Finding idle = evidence.finding(Finding.Kind.NO_PROGRESS);
        if (wait != null) {
            return RootCause.ofNobody(RootCause.Kind.HANG, wait.message());
        } else if (idle != null) {
            return RootCause.of(RootCause.Kind.NO_PROGRESS, idle.workers(), idle.message());
        }
        return RootCause.ofNobody(RootCause.Kind.NO_PROGRESS, "The run stood still." + Whereabouts.ofAll(positions()));
    }

    /** A pause may have ended just before the stop, and then every rank has begun a collective since. */
    private boolean hasMovedOnFrom(Finding pause, long stoppedAtMillis) {
        long halfItsAge = (stoppedAtMillis - pause.sinceMillis()) / 2;
        return witnesses.stream()
                .map(Witness::position)
                .allMatch(position -> position != null
                        && !position.isUnresponsive()
                        && position.stillness().countedMillisAgo() < halfItsAge);
    }

    private @Nullable RootCause ofUnformedRun(@Nullable Witness first) {
        List<Outsider> absentees = evidence.absentees();
        Finding missing = evidence.finding(Finding.Kind.MISSING_RANK);
        RootCause mistake = ofMistake();
        if (!absentees.isEmpty() && Absentees.hasFailed(absentees.get(0))) {
            return Failures.of(absentees.get(0), absentees);
        } else if (mistake != null) {
            return mistake;
        } else if (missing == null && (first == null || first.how() == Exit.STOPPED)) {
            return first != null && Failures.isHangUp(first.error()) ? Failures.ofHangUp() : null;
        }
        List<Outsider> late = heldUp(absentees);
        if (!late.isEmpty()) {
            List<Worker> culprits = late.stream().map(Outsider::worker).toList();
            return RootCause.of(
                    RootCause.Kind.HANG,
                    culprits,
                    Phrases.capitalised(culprits.get(0).describe()) + " never reached its init. It "
                            + Whereabouts.ofHang(late.get(0).position().lastSeen())
                            + (late.size() > 1 ? " In all, " + Ranks.of(culprits) + " were late." : ""));
        } else if (missing != null) {
            // Of several, one may have failed, and its launcher stopped the others.
            return new RootCause(
                    RootCause.Kind.MISSING_RANK.label(),
                    missing.ranks().count() == 1 ? List.of(missing.ranks().first(1)[0]) : List.of(),
                    List.of(),
                    missing.message());
        }
        return undecided(Objects.requireNonNull(first));
    }

    /** Those that did not come by their own doing. One that was stopped may have been on its way, unless no other is missing. */
    private List<Outsider> heldUp(List<Outsider> absentees) {
        if (absentees.size() == 1 && roster.joined() == roster.worldSize() - 1) {
            return absentees;
        }
        return absentees.stream()
                .filter(one -> {
                    Position last = one.position().lastSeen();
                    return one.fate() == null || last.isUnresponsive() || last.hasIdledFor(0);
                })
                .toList();
    }

    private @Nullable RootCause ofMistake() {
        Finding mistake = evidence.finding(Finding.Kind.LAUNCH_MISMATCH, Finding.Kind.DUPLICATE_RANK);
        return mistake == null ? null : RootCause.ofNobody(RootCause.Kind.LAUNCH_MISMATCH, mistake.message());
    }

    private RootCause undecided(Witness first) {
        Set<Worker> leftLater = witnesses.stream()
                .filter(one -> one.position() != null && one.leftAtMillis() > first.leftAtMillis())
                .map(Witness::worker)
                .collect(Collectors.toSet());
        List<Worker> finished = roster.entries().stream()
                .filter(Roster.Entry::finished)
                .map(Roster.Entry::worker)
                .filter(one -> !leftLater.contains(one))
                .toList();
        Position position = first.position();
        if (position != null
                && finished.size() > 1
                && finished.size() == roster.worldSize() - 1
                && ErrorTexts.isFollowOn(first.error())
                && wasInACollective(first)) {
            // The others may all have left too soon, so the odd one is not called the culprit.
            return RootCause.ofNobody(
                    RootCause.Kind.COLLECTIVE_MISMATCH,
                    Phrases.capitalised(first.worker().describe()) + " was alone in a collective"
                            + Whereabouts.after(" ", position) + ". Every other rank had left without an error.");
        }
        Finding wait = evidence.finding(Finding.Kind.MISSING_RANK, Finding.Kind.STALLED_WAIT);
        return RootCause.ofNobody(
                RootCause.Kind.UNKNOWN,
                "What was seen does not show which rank was at fault. "
                        + Phrases.capitalised(first.worker().describe())
                        + (first.hasTimedOut() ? " only gave up waiting." : " only lost a peer or its store.")
                        + (finished.isEmpty()
                                ? ""
                                : " " + Phrases.capitalised(Phrases.workers(finished)) + " had left without an error.")
                        + (wait == null ? hangs.whoWaited() : " " + wait.message()));
    }

    private Map<Worker, Position> positions() {
        Map<Worker, Position> ranks = new LinkedHashMap<>();
        witnesses.stream()
                .sorted(Comparator.comparingInt(Witness::rank))
                .forEach(one ->
                        Optional.ofNullable(one.position()).ifPresent(position -> ranks.put(one.worker(), position)));
        return ranks;
    }

    private List<FoldedStack> stacks() {
        return Stream.concat(
                        FoldedStack.ofOutsiders(evidence.absentees()).stream(),
                        FoldedStack.ofRanks(evidence.run(), positions()).stream())
                .toList();
    }

    private static boolean wasInACollective(Witness witness) {
        Position position = witness.position();
        return position != null
                && position.code().stack().stream()
                        .limit(1)
                        .anyMatch(frame -> frame.file().contains("/torch/distributed/")
                                || frame.file().contains("/torch/autograd/"));
    }

    private static Optional<RootCause> firstOf(@Nullable RootCause... causes) {
        return Arrays.stream(causes).filter(Objects::nonNull).findFirst();
    }
}
