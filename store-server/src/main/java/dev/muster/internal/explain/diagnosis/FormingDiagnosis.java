package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.explain.diagnosis.DeclaredDiagnosis.rosterOf;
import static dev.muster.internal.explain.diagnosis.Phrases.capitalised;
import static dev.muster.internal.explain.diagnosis.Phrases.verb;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.declared.Roster.Entry;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Run;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Explains why a declared group has not formed at one address: ranks that clash, disagree or are absent. */
final class FormingDiagnosis {
    private static final int MOST_EXAMPLES = 3;

    private final String store;
    private final StoreView view;
    private final long stallAfterMillis;
    /** Every run at the address that is remembered, oldest first. */
    private final List<Run> all;
    /** Those that lack ranks and were open together, so that they may be parts of one launch. */
    private final List<Run> partial;

    private final List<Finding> findings = new ArrayList<>();

    private FormingDiagnosis(String store, StoreView view, long stallAfterMillis, List<Run> all, List<Run> partial) {
        this.store = store;
        this.view = view;
        this.stallAfterMillis = stallAfterMillis;
        this.all = all;
        this.partial = partial;
    }

    static List<Finding> of(String store, StoreView view, long stallAfterMillis, List<Run> atOneAddress) {
        List<Run> lacking = atOneAddress.stream()
                .filter(run -> !rosterOf(run).isFull() && DeclaredDiagnosis.isOfInterest(run, atOneAddress, view))
                .toList();
        List<Run> halves = splitLaunch(atOneAddress, view);
        if (lacking.isEmpty()) {
            FormingDiagnosis diagnosis = new FormingDiagnosis(store, view, stallAfterMillis, atOneAddress, halves);
            diagnosis.contradictions();
            return diagnosis.findings;
        }
        Run newest = lacking.get(lacking.size() - 1);
        List<Run> partial = lacking.stream()
                .filter(run -> run.number() == newest.number()
                        || halves.contains(run)
                        || run.ending() == null
                        || run.ending().atMillis() > newest.openedAtMillis())
                .toList();
        FormingDiagnosis diagnosis = new FormingDiagnosis(store, view, stallAfterMillis, atOneAddress, partial);
        diagnosis.diagnose();
        return diagnosis.findings;
    }

    /**
     * The newest two runs, if one launch gave each a rank 0, and the older was open when the newer came. That happens when
     * the rank or the world size is taken from a part of the launch. On PyTorch's own store those ranks would have clashed.
     */
    private static List<Run> splitLaunch(List<Run> atOneAddress, StoreView view) {
        if (atOneAddress.size() < 2) {
            return List.of();
        }
        Run older = atOneAddress.get(atOneAddress.size() - 2);
        Run newer = atOneAddress.get(atOneAddress.size() - 1);
        List<Run> both = List.of(older, newer);
        long tasks = both.stream()
                .flatMap(run -> rosterOf(run).entries().stream())
                .filter(entry ->
                        entry.rank() == 0 && !entry.expectation().source().isEmpty())
                .map(entry -> entry.expectation().rank())
                .distinct()
                .count();
        boolean split = tasks == 2
                && wasOpenAt(older, newer.openedAtMillis())
                && rosterOf(newer).address().scope().isEmpty()
                && rosterOf(newer).worldSize() > 1
                && both.stream().allMatch(FormingDiagnosis::isOfNewProcesses)
                && DeclaredDiagnosis.isOfInterest(newer, atOneAddress, view);
        return split ? both : List.of();
    }

    /**
     * Whether the run was open at that time. A new host's arrival closes an unformed run in the same millisecond, so
     * that case counts as open.
     */
    private static boolean wasOpenAt(Run run, long millis) {
        Ending ending = run.ending();
        return ending == null
                || ending.atMillis() > millis
                || (ending.atMillis() == millis && ending.reason() == Ending.Reason.UNFORMED);
    }

    private void diagnose() {
        boolean overdue = partial.stream().anyMatch(this::isOverdue);
        // A process that initialises again may rightly be ahead of its peers, or have a new rank and size.
        List<Run> suspects = new ArrayList<>(
                partial.stream().filter(FormingDiagnosis::isOfNewProcesses).toList());
        if (overdue && !suspects.isEmpty()) {
            suspects.addAll(0, all.stream().filter(FormingDiagnosis::isWhole).toList());
        }
        boolean sizesDiffer = differentSizes(suspects);
        boolean clash = !sizesDiffer && duplicates(suspects);
        if (overdue || sizesDiffer || clash) {
            contradictions();
        }
        if (overdue && !sizesDiffer) {
            missing(partial.get(0));
        }
    }

    /** It has waited for long, or a rank has given up on it. */
    private boolean isOverdue(Run run) {
        Incident first = rosterOf(run).first();
        return openForMillis(run) >= stallAfterMillis || (first != null && first.how() == Exit.INIT_FAILED);
    }

    private long openForMillis(Run run) {
        return (run.ending() == null ? view.atMillis() : run.ending().atMillis()) - run.openedAtMillis();
    }

    private boolean differentSizes(List<Run> runs) {
        Map<Integer, List<Worker>> bySize = new TreeMap<>();
        runs.forEach(run -> bySize.computeIfAbsent(rosterOf(run).worldSize(), size -> new ArrayList<>())
                .addAll(claimantsOf(run)));
        bySize.values().removeIf(List::isEmpty);
        if (bySize.size() < 2) {
            return false;
        }
        String claims = bySize.entrySet().stream()
                .limit(MOST_EXAMPLES)
                .map(size -> Phrases.workers(size.getValue())
                        + verb(size.getValue().size(), " says ", " say ")
                        + size.getKey())
                .collect(Collectors.joining("; "));
        List<Worker> workers = bySize.values().stream().flatMap(List::stream).toList();
        add(
                Kind.LAUNCH_MISMATCH,
                "size",
                "The ranks at " + endpoint() + " disagree on the world size: " + claims + ".",
                "Give every rank the same WORLD_SIZE: the number of processes on all nodes together. Under torchrun, give every node the same --nnodes.",
                Ranks.of(workers),
                workers);
        return true;
    }

    private boolean duplicates(List<Run> runs) {
        Map<Integer, List<Worker>> byRank = new TreeMap<>();
        for (Run run : runs) {
            claimantsOf(run)
                    .forEach(worker -> byRank.computeIfAbsent(
                                    Objects.requireNonNull(worker.rank()), rank -> new ArrayList<>())
                            .add(worker));
        }
        byRank.values().removeIf(claimants -> claimants.size() < 2);
        if (byRank.isEmpty()) {
            return false;
        }
        List<Worker> claimants = byRank.values().stream().flatMap(List::stream).toList();
        Ranks ranks = Ranks.of(claimants);
        add(
                Kind.DUPLICATE_RANK,
                "",
                "Two processes claimed rank " + claimants.get(0).rank() + " at " + endpoint() + ": first "
                        + Phrases.process(claimants.get(0)) + ", then " + Phrases.process(claimants.get(1)) + "."
                        + (ranks.count() > 1 ? " In all, " + ranks + " were claimed twice." : ""),
                Diagnosis.WHY_A_RANK_REPEATS,
                ranks,
                claimants);
        return true;
    }

    private void contradictions() {
        List<Worker> workers = new ArrayList<>();
        String example = "";
        for (Run run : partial) {
            int size = rosterOf(run).worldSize();
            for (Entry entry : rosterOf(run).entries()) {
                Declaration.Expectation told = entry.expectation();
                if (!entry.returning() && told.contradicts(entry.rank(), size)) {
                    workers.add(entry.worker());
                    example = !example.isEmpty()
                            ? example
                            : "The process with " + Phrases.process(entry.worker()) + " initialised as rank "
                                    + entry.rank() + " of " + size + ", but " + Text.printable(told.source())
                                    + " started it as rank " + told.rank() + " of " + told.worldSize() + ".";
                }
            }
        }
        if (!workers.isEmpty()) {
            String more = workers.size() > 1
                    ? " In all, " + workers.size() + " processes differ from what they were told."
                    : "";
            add(
                    Kind.LAUNCH_MISMATCH,
                    "rank",
                    example + more,
                    "Give init_process_group the global rank and size that the launcher set: RANK and WORLD_SIZE, or SLURM_PROCID and SLURM_NTASKS. A local rank or a count of nodes will not do.",
                    Ranks.of(workers),
                    workers);
        }
    }

    private void missing(Run run) {
        Roster roster = rosterOf(run);
        List<Worker> came = workersOf(run);
        if (roster.address().scope().equals(Declaration.Address.UNHELD)) {
            missingHost(run, came);
            return;
        }
        Ranks absent = came.isEmpty() ? Ranks.NONE : Ranks.of(came).gapsUpTo(roster.worldSize() - 1);
        long count = roster.worldSize() - (long) roster.joined();
        String who = absent.isEmpty() ? Phrases.count(count, "rank") : capitalised(absent.toString());
        String message = who + " of " + roster.worldSize()
                + (run.ending() == null ? verb(count, " has", " have") + " not joined" : " never joined")
                + " run " + run.number() + " at " + endpoint() + " in " + Phrases.duration(openForMillis(run)) + "."
                + (run.ending() != null && run.ending().reason() == Ending.Reason.RESET
                        ? " Then the store was reset."
                        : "")
                + whereExpected(absent)
                + (came.isEmpty() ? "" : " " + capitalised(Phrases.workers(came)) + " came.");
        String advice =
                "Check that every rank was started, is alive, and has the same MASTER_ADDR and MASTER_PORT. Its own log has any error from before its init.";
        add(Kind.MISSING_RANK, "", message, advice, absent, came);
    }

    /** Ranks on other nodes may be waiting just as these are, so only the host is known to be missing. */
    private void missingHost(Run run, List<Worker> waiting) {
        Ranks host = Ranks.of(IntStream.of(0));
        String message = "Rank 0 of " + rosterOf(run).worldSize()
                + (run.ending() == null ? " has not joined" : " never joined")
                + ": no store has answered at " + endpoint() + " for " + Phrases.duration(openForMillis(run)) + "."
                + whereExpected(host)
                + (waiting.isEmpty() ? "" : " " + capitalised(Phrases.workers(waiting)) + " came.");
        String advice =
                "Check that rank 0 was started and is alive, that MASTER_ADDR names its node, and that MASTER_PORT is neither closed by a firewall nor held by another program. Its own log has any error from before its init.";
        add(Kind.MISSING_RANK, "", message, advice, host, waiting);
    }

    /** An absent rank has said nothing, but its neighbours know which ranks share their node, and it may have come before. */
    private String whereExpected(Ranks absent) {
        List<String> places = new ArrayList<>();
        List<Entry> entries =
                all.stream().flatMap(run -> rosterOf(run).entries().stream()).toList();
        for (int rank : absent.first(MOST_EXAMPLES)) {
            Stream.concat(
                            rosterOf(partial.get(0)).entries().stream()
                                    .filter(entry -> rank >= entry.expectation().firstOnNode()
                                            && rank - entry.expectation().firstOnNode()
                                                    < entry.expectation().countOnNode())
                                    .map(entry -> " Rank " + rank + " belongs on "
                                            + entry.worker().where() + "."),
                            entries.stream()
                                    .filter(entry -> entry.rank() == rank)
                                    .reduce((older, newer) -> newer)
                                    .map(entry -> " Rank " + rank + " was last seen on "
                                            + entry.worker().where() + ".")
                                    .stream())
                    .findFirst()
                    .ifPresent(places::add);
        }
        return String.join("", places);
    }

    private void add(Kind kind, String topic, String message, String advice, Ranks ranks, List<Worker> workers) {
        Run oldest = partial.get(0);
        Finding.Place place = new Finding.Place(store, oldest.number(), null);
        findings.add(new Finding(kind, place, topic, message, advice, ranks, workers, oldest.openedAtMillis()));
    }

    private String endpoint() {
        return Text.printable(rosterOf(partial.get(0)).address().endpoint());
    }

    private static boolean isOfNewProcesses(Run run) {
        return rosterOf(run).entries().stream().noneMatch(Entry::returning);
    }

    /** A run that ranks have begun to leave may be an earlier script's, whose rank 0 is still saving. */
    private static boolean isWhole(Run run) {
        return run.ending() == null
                && rosterOf(run).isFull()
                && rosterOf(run).entries().stream().allMatch(Entry::present);
    }

    /** A rank that has finished clashes with nobody: the next script's may rightly have come since. */
    private static List<Worker> claimantsOf(Run run) {
        return rosterOf(run).entries().stream()
                .filter(entry -> !entry.finished())
                .map(Entry::worker)
                .toList();
    }

    private static List<Worker> workersOf(Run run) {
        return rosterOf(run).entries().stream().map(Entry::worker).toList();
    }
}
