package dev.muster.internal.web.monitor;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.RunSummary;
import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.causes.Evidence;
import dev.muster.internal.explain.causes.KeptStack;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.causes.RunCauses;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.explain.history.HistorySink;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.host.replica.FailedCommand;
import dev.muster.internal.host.telemetry.Outcomes;
import dev.muster.internal.host.telemetry.Owners;
import dev.muster.internal.host.telemetry.Telemetry;
import dev.muster.internal.net.link.Frame;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Remembers each run's findings, and puts the run in the history with them once it has ended. Thread-safe. */
final class HistoryRecorder {
    private static final int MOST_RUNS = 1024;

    /** A store's name and numbers are used again once it has gone. */
    private record RunId(String store, long number, long openedAtMillis) {
        static RunId of(EndedRun ended) {
            return new RunId(ended.store(), ended.run().number(), ended.run().openedAtMillis());
        }

        static RunId betweenRuns(String store) {
            return new RunId(store, 0, 0);
        }
    }

    private final HistorySink history;
    private final boolean showsCode;
    private final Outcomes outcomes;
    private final Owners owners;
    private final Consumer<PastRun> whenFiled;
    /** Those that have ended, and wait a moment for their verdicts. */
    private final List<EndedRun> unjudged = new ArrayList<>();

    private final Map<RunId, RunNotes> notes = Recent.map(MOST_RUNS);

    HistoryRecorder(HistorySink history, Telemetry telemetry, boolean showsCode, Consumer<PastRun> whenFiled) {
        this.owners = telemetry.owners();
        this.whenFiled = whenFiled;
        this.showsCode = showsCode;
        this.outcomes = telemetry.outcomes();
        this.history = history;
    }

    /**
     * Records each finding with its run. One that names no run is recorded with every live run. If there is none, it
     * is kept for the command's own entry, which is written if the command fails.
     */
    synchronized void note(String store, StoreView view, List<Finding> findings) {
        Map<Long, StoreView.Run> runs = new HashMap<>();
        if (!findings.isEmpty()) {
            Stream.concat(view.history().stream(), view.runs().stream()).forEach(run -> runs.put(run.number(), run));
        }
        for (Finding finding : findings) {
            Long number = finding.place().run();
            if (number == null && view.declared() && view.runs().isEmpty()) {
                saw(RunId.betweenRuns(store), finding, view.atMillis());
            }
            for (StoreView.Run run : number == null
                    ? view.runs()
                    : Stream.ofNullable(runs.get(number)).toList()) {
                saw(new RunId(store, run.number(), run.openedAtMillis()), finding, view.atMillis());
            }
        }
    }

    /** Another leader may add to a run's findings from now on, so what is known of them here will be out of date. */
    synchronized void forget(String store) {
        notes.keySet().removeIf(run -> run.store.equals(store));
    }

    /** @param report made after the news was taken, or null if none could be */
    void file(Outcomes.News news, @Nullable Report report) {
        history.file(describe(news, report, true));
    }

    /** It waits for no verdict. */
    void fileAll(Outcomes.News news, @Nullable Report report) {
        history.file(describe(news, report, false));
    }

    /** Those that are under way or wait for a verdict, as they stand and with no ending. It files nothing. */
    synchronized List<PastRun> unfiled(Report report, Function<EndedRun, Verdict> ofOpenRun) {
        List<PastRun> runs = new ArrayList<>();
        for (Report.Store store : report.stores()) {
            Stream.concat(unjudged.stream().filter(run -> run.store().equals(store.name())), store.runsCutShort())
                    .forEach(run -> runs.add(describe(
                            run,
                            run.cutShort() ? ofOpenRun.apply(run) : verdictOn(run, store),
                            null,
                            owners.of(run.store()),
                            notes.getOrDefault(RunId.of(run), new RunNotes()))));
        }
        return runs;
    }

    private synchronized List<PastRun> describe(Outcomes.News news, @Nullable Report report, boolean mayWait) {
        Map<String, Report.Store> stores = new HashMap<>();
        if (report != null) {
            report.stores().forEach(store -> stores.put(store.name(), store));
        }
        List<EndedRun> ended =
                Stream.concat(unjudged.stream(), news.runs().stream()).toList();
        unjudged.clear();
        List<PastRun> filed = new ArrayList<>();
        // A job's runs are filed in their order.
        Set<String> waiting = new HashSet<>();
        for (EndedRun run : ended) {
            Report.Store store = stores.get(run.store());
            if (mayWait
                    && store != null
                    && (waiting.contains(run.store())
                            || store.pending().containsKey(run.run().number()))) {
                waiting.add(run.store());
                unjudged.add(run);
            } else {
                filed.add(describe(run, verdictOn(run, store)));
            }
        }
        news.commands().forEach(command -> filed.add(describe(command)));
        filed.forEach(whenFiled);
        return filed;
    }

    private static @Nullable Verdict verdictOn(EndedRun ended, Report.@Nullable Store store) {
        Roster roster = ended.roster();
        if (roster == null || roster.outcome() == RunResult.Outcome.COMPLETED) {
            return null;
        }
        return Optional.ofNullable(store)
                .map(its -> its.insight().verdicts().get(ended.run().number()))
                .orElseGet(() -> RunCauses.of(Evidence.of(ended.run().number(), roster.withoutEntries())));
    }

    private void saw(RunId run, Finding finding, long nowMillis) {
        RunNotes known = notes.computeIfAbsent(run, this::inherit);
        if (known.saw(finding, nowMillis)) {
            history.keepNotes(run.store, run.number, run.openedAtMillis, known.seenSince(0));
        }
    }

    private RunNotes takeNotesOf(RunId run) {
        RunNotes known = notes.remove(run);
        return known == null ? inherit(run) : known;
    }

    private RunNotes inherit(RunId run) {
        return RunNotes.of(history.notesOf(run.store, run.number, run.openedAtMillis));
    }

    private PastRun describe(FailedCommand command) {
        RunNotes found = takeNotesOf(RunId.betweenRuns(command.store()));
        Frame.CommandFailed how = command.how();
        Owner owner = owners.of(command.store());
        Verdict verdict = outcomes.takeVerdictOn(command);
        String exited = "the command exited with status " + how.status();
        String host = Text.printable(command.host());
        RootCause cause = verdict == null ? null : verdict.cause();
        if (cause != null && !showsCode) {
            // Its agent has worded it, with the line.
            cause = new RootCause(
                    cause.kind(),
                    cause.ranks(),
                    cause.hosts(),
                    Phrases.sentence("On " + host + " " + exited + (how.error().isEmpty() ? "" : ": " + how.error())));
        }
        RunResult.Outcome outcome = !how.hadRanks()
                ? RunResult.Outcome.UNFORMED
                : how.wasStopped() ? RunResult.Outcome.STOPPED : RunResult.Outcome.FAILED;
        return new PastRun(
                0,
                command.store(),
                0,
                true,
                "",
                null,
                null,
                0,
                outcome.label(),
                command.linkedAtMillis(),
                null,
                command.endedAtMillis(),
                new PastRun.End("command-failed", exited + " on " + host, command.endedAtMillis(), null),
                how.error().isEmpty()
                        ? null
                        : new PastRun.Failure(
                                null, host, how.pid(), command.endedAtMillis(), Text.printable(how.error())),
                cause,
                found.seenSince(command.linkedAtMillis()),
                found.isCut(),
                stacksOf(verdict),
                owner.user(),
                owner.jobName(),
                List.of(host));
    }

    private PastRun describe(EndedRun ended, @Nullable Verdict verdict) {
        RunSummary run = ended.run();
        return describe(
                ended,
                verdict,
                describe(run.ending(), Objects.requireNonNull(run.goneAtMillis())),
                ended.roster() == null ? Owner.UNKNOWN : owners.take(ended.store(), run.number()),
                takeNotesOf(RunId.of(ended)));
    }

    private PastRun describe(
            EndedRun ended, @Nullable Verdict verdict, PastRun.@Nullable End ending, Owner owner, RunNotes found) {
        RunSummary run = ended.run();
        Roster roster = ended.roster();
        return new PastRun(
                0,
                ended.store(),
                run.number(),
                roster != null,
                Text.key(run.prefix()),
                roster == null ? null : Text.printable(roster.address().endpoint()),
                roster == null ? null : roster.worldSize(),
                run.peakMembers(),
                ended.outcome(),
                run.openedAtMillis(),
                run.formedAtMillis(),
                Objects.requireNonNull(run.goneAtMillis()),
                ending,
                PastRun.Failure.of(roster == null ? null : roster.firstFailure()),
                verdict == null ? null : verdict.cause(),
                found.seenSince(0),
                found.isCut(),
                stacksOf(verdict),
                owner.user(),
                owner.jobName(),
                roster == null
                        ? List.of()
                        : roster.entries().stream()
                                .map(seat -> Text.printable(seat.worker().hostOrAddress()))
                                .distinct()
                                .sorted()
                                .toList());
    }

    private List<KeptStack> stacksOf(@Nullable Verdict verdict) {
        return verdict == null || !showsCode ? List.of() : verdict.stacks();
    }

    private static PastRun.End describe(@Nullable Ending ending, long endedAtMillis) {
        if (ending == null) {
            return new PastRun.End(
                    "store-closed", "the server stopped, or the lease was released", endedAtMillis, null);
        }
        // Which rank was the first to be stopped means nothing.
        return PastRun.End.of(ending, ending.reason() == Ending.Reason.STOPPED ? null : ending.cause());
    }
}
