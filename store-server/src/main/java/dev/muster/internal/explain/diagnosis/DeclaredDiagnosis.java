package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.explain.diagnosis.Phrases.capitalised;
import static dev.muster.internal.explain.diagnosis.Phrases.duration;
import static dev.muster.internal.explain.diagnosis.Phrases.verb;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Run;
import dev.muster.internal.core.store.StoreView.Standing;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Finds what is wrong in the store of a job under {@code muster run}, where every rank and every exit is known. */
final class DeclaredDiagnosis {
    private final String store;
    private final StoreView view;
    private final long stallAfterMillis;
    private final List<Finding> findings = new ArrayList<>();

    private DeclaredDiagnosis(String store, StoreView view, long stallAfterMillis) {
        this.store = store;
        this.view = view;
        this.stallAfterMillis = stallAfterMillis;
    }

    static List<Finding> of(String store, StoreView view, long stallAfterMillis) {
        DeclaredDiagnosis diagnosis = new DeclaredDiagnosis(store, view, stallAfterMillis);
        Stream.concat(view.history().stream(), view.runs().stream())
                .sorted(Comparator.comparingLong(Run::number))
                .collect(Collectors.groupingBy(run -> rosterOf(run).address(), LinkedHashMap::new, Collectors.toList()))
                .values()
                .forEach(diagnosis::diagnose);
        diagnosis.findings.addAll(
                WaitDiagnosis.outsideRuns(store, view, NodeDiagnosis.of(store, view), stallAfterMillis));
        return MistakeDiagnosis.addTo(SplitPorts.in(diagnosis.findings, store, view), store, view).stream()
                // A torchrun that gave up has no run of its own, and is history too once the job runs again.
                .filter(finding -> finding.kind() != Kind.LOST_WORKER
                        || finding.place().run() != null
                        || !hasFormedSince(finding.sinceMillis(), view))
                .toList();
    }

    /**
     * Whether the run is worth reporting on. A live run always is. An ended run is for a few minutes, unless the job has
     * got going again: a newer run at its address has filled, or one that opened after it had gone.
     */
    static boolean isOfInterest(Run run, List<Run> atItsAddress, StoreView view) {
        Long goneAt = run.goneAtMillis();
        return goneAt == null
                || (view.atMillis() - goneAt < Diagnosis.REMEMBERED_MILLIS
                        && !hasFormedSince(goneAt, view)
                        && atItsAddress.stream()
                                .noneMatch(other -> other.number() > run.number()
                                        && rosterOf(other).isFull()));
    }

    private static boolean hasFormedSince(long millis, StoreView view) {
        return Stream.concat(view.history().stream(), view.runs().stream())
                .anyMatch(run -> run.openedAtMillis() > millis && rosterOf(run).isFull());
    }

    static Roster rosterOf(Run run) {
        return Objects.requireNonNull(run.roster(), "the run is not a declared one");
    }

    private void diagnose(List<Run> atOneAddress) {
        // Ranks that never came to a watched run may be in it all the same.
        List<Run> seenWhole =
                atOneAddress.stream().filter(run -> !rosterOf(run).watched()).toList();
        if (!seenWhole.isEmpty()) {
            findings.addAll(FormingDiagnosis.of(store, view, stallAfterMillis, seenWhole));
        }
        for (Run run : atOneAddress) {
            if (rosterOf(run).first() != null && isOfInterest(run, atOneAddress, view)) {
                firstToGo(run, Objects.requireNonNull(rosterOf(run).first()));
                staleWorkers(run);
            }
            if (rosterOf(run).isFull()) {
                findings.addAll(new WaitDiagnosis(store, view, run).findings(stallAfterMillis));
            }
        }
    }

    private void firstToGo(Run run, Incident first) {
        String who = capitalised(first.worker().describe());
        String ago = duration(view.atMillis() - first.atMillis()) + " ago";
        String seat = run.ending() == null
                ? " It had not met its peers, so a process of the same rank can take its place."
                : "";
        if (first.how() == Exit.STOPPED) {
            List<Worker> stayed = workers(run, standing -> standing != Standing.MOVED_ON && standing != Standing.STALE);
            if (!stayed.isEmpty() && view.atMillis() - first.atMillis() >= stallAfterMillis) {
                add(
                        Kind.LOST_WORKER,
                        run,
                        who + " was stopped " + ago + ", while " + Phrases.workers(stayed) + " stayed in run "
                                + run.number() + ".",
                        "They cannot go on without it: end the job on their nodes too." + seat,
                        List.of(first.worker()),
                        first.atMillis());
            }
        } else if (rosterOf(run).watched() && !rosterOf(run).isFull() && ErrorTexts.isFollowOn(first.error())) {
            lostAnUnwatchedPeer(run, first, ago);
        } else if (first.how() == Exit.CRASHED || rosterOf(run).isFull()) {
            add(
                    Kind.LOST_WORKER,
                    run,
                    who + " was the first to fail in run " + run.number() + ", " + ago + ": "
                            + Phrases.sentence(Text.printable(first.error())),
                    "Read that rank's log on " + first.worker().where() + "." + seat,
                    List.of(first.worker()),
                    first.atMillis());
        }
    }

    /** Reports that a rank which Muster does not watch has failed. The ranks that saw the error are healthy. */
    private void lostAnUnwatchedPeer(Run run, Incident first, String ago) {
        Roster roster = rosterOf(run);
        List<Worker> seen = roster.entries().stream().map(Roster.Entry::worker).toList();
        Ranks unseen = seen.isEmpty() ? Ranks.NONE : Ranks.of(seen).gapsUpTo(roster.worldSize() - 1);
        findings.add(new Finding(
                Kind.LOST_WORKER,
                new Finding.Place(store, run.number(), null),
                "",
                "Run " + run.number() + " lost a rank that Muster does not watch, " + ago + ". "
                        + capitalised(first.worker().describe()) + " noticed it: " + Text.printable(first.error()),
                "Read the logs of "
                        + (unseen.isEmpty() ? "the ranks that this `muster run` does not see" : unseen.toString())
                        + ".",
                unseen,
                List.of(),
                first.atMillis()));
    }

    private void staleWorkers(Run run) {
        List<Worker> stale = workers(run, standing -> standing == Standing.STALE);
        Ending ending = run.ending();
        if (!stale.isEmpty() && ending != null) {
            add(
                    Kind.STALE_WORKER,
                    run,
                    capitalised(Phrases.suspects(stale)) + verb(stale.size(), " is", " are") + " still alive from run "
                            + run.number() + ", which closed " + duration(view.atMillis() - ending.atMillis())
                            + " ago and has been replaced.",
                    "Stale workers cannot touch the new run's keys, but they may hold GPUs, memory and ports. End their `muster run` on "
                            + Phrases.hosts(stale) + ". With --on-failure stop it ends them by itself.",
                    stale,
                    ending.atMillis());
        }
    }

    private static List<Worker> workers(Run run, Predicate<Standing> standing) {
        return run.members().stream()
                .filter(member -> standing.test(member.standing()))
                .map(Connection::worker)
                .toList();
    }

    private void add(Kind kind, Run run, String message, String advice, List<Worker> who, long sinceMillis) {
        findings.add(new Finding(
                kind,
                new Finding.Place(store, run.number(), null),
                "",
                message,
                advice,
                Ranks.of(who),
                who,
                sinceMillis));
    }
}
