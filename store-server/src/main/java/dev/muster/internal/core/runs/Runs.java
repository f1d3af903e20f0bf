package dev.muster.internal.core.runs;

import static dev.muster.internal.core.torch.KeyShape.DEFAULT_PREFIX;

import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyShape;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Opens, closes and ends a store's runs, and seats their members. A {@link Placement} decides when. */
public final class Runs {
    public static final int MOST_HISTORY = 100;
    private static final int RUN_BYTES = 1024;
    private static final int MEMBER_BYTES = 512;

    private final RunSettings settings;
    private final Sessions sessions;
    private final Keyspaces keyspaces;
    private final Budget budget;
    private final Timers timers;
    private final Consumer<FollowUp> later;
    private final Map<Long, Run> live = new LinkedHashMap<>();
    private final Map<String, Lineage> lineages = new LinkedHashMap<>();
    private final ArrayDeque<RunSummary> history = new ArrayDeque<>();
    private boolean historyCut;
    private long lastRunId;
    private long lastMemberId;
    private long lastNumber;
    private int arrivalsWithoutSeat;

    public Runs(
            RunSettings settings,
            Sessions sessions,
            Keyspaces keyspaces,
            Budget budget,
            Timers timers,
            Consumer<FollowUp> later) {
        this.settings = settings;
        this.sessions = sessions;
        this.keyspaces = keyspaces;
        this.budget = budget;
        this.timers = timers;
        this.later = later;
    }

    public RunSettings settings() {
        return settings;
    }

    /** Null if it is not known. The operator's figure is for the default group only. */
    public @Nullable Integer worldSize(Run run) {
        return run.prefix().equals(DEFAULT_PREFIX) ? settings.worldSize() : null;
    }

    /** Oldest first. */
    public Collection<Run> live() {
        return Collections.unmodifiableCollection(live.values());
    }

    public @Nullable Run find(long id) {
        return live.get(id);
    }

    public Run of(Member member) {
        return Objects.requireNonNull(live.get(member.runId()), "a member has outlived its run");
    }

    public Lineage lineage(Run run) {
        return Objects.requireNonNull(lineages.get(run.prefix()), "the run has ended");
    }

    public @Nullable Run newest(String prefix) {
        Lineage lineage = lineages.get(prefix);
        return lineage == null ? null : lineage.newest();
    }

    /** How many members have ever been seated. */
    public long joins() {
        return lastMemberId;
    }

    public List<RunSummary> history() {
        return List.copyOf(history);
    }

    public boolean isHistoryCut() {
        return historyCut;
    }

    public Run openOrCreate(String prefix) {
        Run newest = newest(prefix);
        return newest != null && newest.isOpen() ? newest : create(prefix);
    }

    /** The caller closes the run before it, if that is open. */
    public Run create(String prefix) {
        if (live.size() >= settings.maxRuns()) {
            throw Refusal.RUNS.because("it would have opened one more run; the limit is " + settings.maxRuns());
        }
        budget.reserve(costOf(prefix), Budget.Need.ESSENTIAL);
        later.accept(new FollowUp.PlaceVisitorsAgain());
        return add(new Run(++lastRunId, prefix, keyspaces.create(), budget));
    }

    /** Gives the run its number, by which it is logged and shown. */
    void show(Run run, Worker cause) {
        run.show(++lastNumber, timers.nowMillis());
        report(new RunEvent.Opened(run.number(), run.prefix(), cause));
        Ending ending = run.ending();
        if (ending != null) {
            report(new RunEvent.Closed(run.number(), run.prefix(), ending));
        }
        review(run);
    }

    public void markFormed(Run run) {
        report(new RunEvent.Formed(run.number(), run.prefix(), run.markFormed()));
    }

    public void close(Run run, Ending.Reason reason, @Nullable Worker cause) {
        if (!run.isOpen()) {
            return;
        }
        if (run.state() == RunState.FORMING && run.exchanges().hasMet() && looksWhole(run)) {
            markFormed(run);
        }
        Ending ending = new Ending(reason, timers.nowMillis(), cause);
        run.close(ending);
        if (run.number() > 0) {
            report(new RunEvent.Closed(run.number(), run.prefix(), ending));
        }
        // Closing the run confirms a suspected re-init, so waits that were held for that reason can now move on.
        run.members().forEach(this::placeAgain);
        review(run);
    }

    /** Drops a run that has no members, with its keys. */
    public void end(Run run) {
        close(run, Ending.Reason.ABANDONED, null);
        run.end(keyspaces);
        if (run.number() > 0) {
            historyCut |= history.size() == MOST_HISTORY && history.poll() != null;
            history.add(run.summary(timers.nowMillis()));
            later.accept(new FollowUp.Ended(history.getLast()));
        }
        timers.cancel(Timers.Purpose.RUN_REVIEW, run.id());
        timers.cancel(Timers.Purpose.REJOIN_GRACE, run.id());
        budget.charge(-costOf(run.prefix()));
        live.remove(run.id());
        lineage(run).remove(run);
        if (newest(run.prefix()) == null) {
            lineages.remove(run.prefix());
        }
        later.accept(new FollowUp.PlaceVisitorsAgain());
    }

    public Member seat(Run run, Session founder) {
        budget.charge(MEMBER_BYTES);
        Member member = new Member(
                ++lastMemberId,
                run.id(),
                founder.process(),
                founder.id(),
                run.exchanges().cameAfterMeeting(founder));
        run.add(member);
        attach(member, founder);
        return member;
    }

    public void attach(Member member, Session session) {
        member.attach(session.id());
        session.setMember(of(member).prefix(), member);
    }

    public void detach(Member member, Session session) {
        member.detach(session.id());
        session.setMember(of(member).prefix(), null);
    }

    /** Takes out a member that has no connection left. Its run stays, even if it was the last. */
    public void vacate(Member member) {
        if (member.isPresent()) {
            throw new IllegalStateException("member " + member.id() + " still has a connection");
        }
        budget.charge(-MEMBER_BYTES);
        of(member).remove(member);
        review(of(member));
    }

    /** Notes that the processes of an earlier run are making this one. */
    public void continues(Run run, Run earlier, boolean onTheSameConnections) {
        run.continues(earlier.series(), onTheSameConnections);
        if (run.exchanges().hasMet()) {
            lineage(run).met(run, timers.nowMillis());
        }
    }

    /** Workers that count towards the world size although they hold no seat, as they have left or pass for clones. */
    public int arrivalsWithoutSeat() {
        return arrivalsWithoutSeat;
    }

    public void countArrivalWithoutSeat() {
        arrivalsWithoutSeat = Math.min(arrivalsWithoutSeat + 1, Objects.requireNonNullElse(settings.worldSize(), 0));
    }

    /** Uses up as many arrivals without a seat as the run needed to reach its size. */
    public void markGathered(Run run, int size) {
        arrivalsWithoutSeat -= Math.max(0, size - run.members().size());

        run.markGathered();
        run.members().forEach(this::placeAgain);
    }

    public void placeAgain(Member member) {
        for (Session session : sessions.of(member)) {
            if (session.waiting().isParked()) {
                later.accept(new FollowUp.PlaceAgain(session));
            }
        }
    }

    /** Closes the members' connections, which is the protocol's only error. */
    public void fence(Run run, List<Member> doomed, String why) {
        Member first = doomed.get(0);
        report(new RunEvent.Fenced(run.number(), run.prefix(), doomed.size(), workerOf(first), why));
        run.countFenced(doomed.size());
        for (Member member : doomed) {
            for (Session session : sessions.of(member)) {
                session.mark(Session.Trait.CLOSED);
                later.accept(new FollowUp.Fence(session));
            }
        }
    }

    /** Its founder, or once that has closed its oldest connection. */
    public Session leaderOf(Member member) {
        boolean founderIsHere = member.sessions().contains(member.founder());
        return sessions.get(
                founderIsHere ? member.founder() : member.sessions().iterator().next());
    }

    public Worker workerOf(Member member) {
        return leaderOf(member).worker(member);
    }

    /** Asks for a look at the run soon. Call it whenever a member blocks or leaves. */
    public void review(Run run) {
        if (run.number() > 0 && run.state() != RunState.FORMED) {
            // A review looks at every member, so a huge run has them less often.
            timers.setIfAbsent(
                    Timers.Purpose.RUN_REVIEW,
                    run.id(),
                    Math.max(250, run.members().size() / 32));
        }
    }

    /** Whether, as far as the wire shows, the default group lacks nobody. */
    public boolean looksWhole(Run run) {
        Integer size = worldSize(run);
        boolean aloneOnGloo = run.members().size() == 1
                && run.formedMembers() == 1
                && run.exchanges().hasOpening(KeyShape.GLOO_OPENINGS);
        boolean evidence = size != null
                ? run.formedMembers() >= size
                : run.exchanges().hasMet() || run.state() == RunState.FORMED || aloneOnGloo;
        return evidence && !anyWaits(run, KeyShape::isWorld);
    }

    /** Whether a member is stuck on a formation key of the run that passes the test. */
    public boolean anyWaits(Run run, Predicate<KeyShape> test) {
        for (Member member : run.members()) {
            for (long id : member.sessions()) {
                WaitTracker waiting = sessions.get(id).waiting();
                if (waiting.isStuckForming(run, timers.nowMillis()) && test.test(waiting.shape())) {
                    return true;
                }
            }
        }
        return false;
    }

    private Run add(Run run) {
        live.put(run.id(), run);
        lineages.computeIfAbsent(run.prefix(), unused -> new Lineage()).add(run);
        return run;
    }

    private void report(RunEvent event) {
        later.accept(new FollowUp.Report(event));
    }

    private static long costOf(String prefix) {
        return RUN_BYTES + (long) prefix.length();
    }

    public void writeTo(StateWriter out) {
        out.number(lastRunId)
                .number(lastMemberId)
                .number(lastNumber)
                .number(arrivalsWithoutSeat)
                .flag(historyCut);
        out.each(history, summary -> summary.writeTo(out)).each(live.values(), run -> run.writeTo(out));
        out.each(new TreeMap<>(lineages).entrySet(), entry -> entry.getValue().writeTo(out.text(entry.getKey())));
    }

    public void readFrom(StateReader in) {
        lastRunId = in.number();
        lastMemberId = in.number();
        lastNumber = in.number();
        arrivalsWithoutSeat = in.integer();

        historyCut = in.flag();
        in.each(() -> history.add(RunSummary.read(in)));
        for (Run run : in.list(() -> add(new Run(in, keyspaces, budget)))) {
            run.members()
                    .forEach(member -> sessions.of(member).forEach(session -> session.setMember(run.prefix(), member)));
        }
        in.each(() -> Objects.requireNonNull(lineages.get(in.text())).readFrom(in));
    }
}
