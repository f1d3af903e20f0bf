package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Keyspaces;
import dev.muster.internal.keyspace.Timers;
import dev.muster.internal.limits.Budget;
import dev.muster.internal.limits.Refusal;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Opens, closes and drops a store's runs, and seats their members. {@link RunRules} decides when. */
final class Runs {
    static final int MOST_HISTORY = 100;

    private static final int MOST_AWAITING_STRAGGLERS = 32;
    private static final int RUN_BYTES = 1024;
    private static final int SEAT_BYTES = 512;

    final Processes processes;
    final Progress progress;

    private final StoreSettings settings;
    private final Keyspaces keyspaces;
    private final Budget budget;
    private final Timers timers;
    private final Backlog backlog;
    private final Serials serials;
    private final Consumer<RunEvent> events;
    private final Map<String, Lineage> lineages = new HashMap<>();
    private final Set<Run> live = new LinkedHashSet<>();
    private final Set<Run> awaitingStragglers = new LinkedHashSet<>();
    private final ArrayDeque<StoreView.Run> history = new ArrayDeque<>();
    private boolean historyCut;
    private long numbers;

    Runs(Parts parts) {
        this.settings = parts.settings();
        this.keyspaces = parts.keyspaces();
        this.budget = parts.budget();
        this.timers = parts.timers();
        this.backlog = parts.backlog();
        this.serials = parts.serials();
        this.events = parts.events();
        this.processes = parts.processes();
        this.progress = new Progress(parts);
    }

    Collection<Run> live() {
        return live;
    }

    List<StoreView.Run> history() {
        return List.copyOf(history);
    }

    boolean isHistoryCut() {
        return historyCut;
    }

    @Nullable
    Run openRun(String scope) {
        Lineage lineage = lineages.get(scope);
        return lineage != null && lineage.newest != null && lineage.newest.isOpen() ? lineage.newest : null;
    }

    Run openOrCreate(String scope) {
        Run open = openRun(scope);
        return open != null ? open : create(scope);
    }

    /** The caller closes the lineage's open run, if there is one. */
    Run create(String scope) {
        if (live.size() >= settings.maxRuns()) {
            throw Refusal.RUNS.because("it would have opened one more run; the limit is " + settings.maxRuns());
        }
        budget.reserve(costOfRun(scope), Budget.Need.ESSENTIAL);
        Lineage lineage = lineages.computeIfAbsent(scope, Lineage::new);
        Run run = new Run(lineage, serials.next(), keyspaces.create(), new Publications(budget));
        lineage.append(run);
        live.add(run);
        return run;
    }

    /** A run is counted and shown from its first formation key. */
    void number(Run run, Worker cause) {
        run.number = ++numbers;
        run.openedAtMillis = timers.nowMillis();
        events.accept(new RunEvent.Opened(run.number, run.lineage.scope, cause));
        if (run.ending != null) {
            events.accept(new RunEvent.Closed(run.number, run.lineage.scope, run.ending));
        }
        progress.watch(run);
    }

    void close(Run run, Ending.Reason reason, @Nullable Worker cause) {
        if (!run.isOpen()) {
            return;
        }
        progress.closing(run);
        run.ending = new Ending(reason, timers.nowMillis(), cause);
        run.closedAtSerial = serials.next();
        run.progressAtMillis = timers.nowMillis();
        if (run.isNumbered()) {
            events.accept(new RunEvent.Closed(run.number, run.lineage.scope, run.ending));
        }
        run.held.forEach(backlog::rewait);
        progress.watch(run);
    }

    Member seat(Run run, Session founder) {
        budget.charge(SEAT_BYTES);
        Member member = new Member(run, serials.next(), founder);
        attach(member, founder);
        run.members.add(member);
        run.notActed.add(member);
        run.emptySeats.newcomerJoined();
        processes.add(member);
        if (awaitingStragglers.remove(run)) {
            run.lineage.awaitingStragglers--;
        }
        if (run.previous != null && run.previous.actedProcesses.contains(member.process)) {
            run.job = run.previous.job;
        }
        return member;
    }

    void attach(Member member, Session session) {
        member.sessions.add(session);
        session.setSeat(member.run.lineage.scope, member);
    }

    /** Removes a seat. Follow it with {@link #dropIfSpent}. */
    void vacate(Member member) {
        budget.charge(-SEAT_BYTES);
        member.sessions.clear();
        member.run.members.remove(member);
        member.run.notActed.remove(member);
        processes.remove(member);
        progress.watch(member.run);
    }

    void dropIfSpent(Run first) {
        for (Run run = first; run != null && run.members.isEmpty() && live.contains(run); ) {
            if (awaitsStragglers(run)) {
                return;
            }
            Run next = run.next;
            drop(run);
            run = next;
        }
    }

    /** A fast rank may pass through a run before a slow one reaches it. The slow one needs the keys it left there. */
    private boolean awaitsStragglers(Run run) {
        if (!run.lastMemberMovedOn || !run.fedByPrevious || run.previous == null || run.previous.job != run.job) {
            return false;
        }
        if (run.lineage.awaitingStragglers < MOST_AWAITING_STRAGGLERS && awaitingStragglers.add(run)) {
            run.lineage.awaitingStragglers++;
        }
        return awaitingStragglers.contains(run);
    }

    private void drop(Run run) {
        close(run, Ending.Reason.ABANDONED, null);
        if (run.isNumbered()) {
            if (history.size() == MOST_HISTORY) {
                history.remove();
                historyCut = true;
            }
            history.add(Snapshots.ofEnded(run, timers.nowMillis()));
        }
        progress.forget(run);
        live.remove(run);
        if (awaitingStragglers.remove(run)) {
            run.lineage.awaitingStragglers--;
        }
        run.keys.clear();
        run.publications.clear();
        run.actedProcesses.clear();
        budget.charge(-costOfRun(run.lineage.scope));
        run.lineage.remove(run);
        if (run.lineage.newest == null) {
            lineages.remove(run.lineage.scope);
        }
    }

    private static long costOfRun(String scope) {
        return RUN_BYTES + (long) scope.length();
    }
}
