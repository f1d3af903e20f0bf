package dev.muster.internal.core.declared;

import dev.muster.internal.core.declared.RunResult.Outcome;
import dev.muster.internal.core.declared.Seat.Ordered;
import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.runs.Departure;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Mistake;
import dev.muster.internal.core.runs.Publishers;
import dev.muster.internal.core.runs.RunSummary;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One life of a declared process group: its seats, its keys and its outcome. */
public final class DeclaredRun {
    /** The bytes charged for each seat, which include room for the longest error text. */
    private static final int SEAT_BYTES = 2560;

    private final long number;
    private final Declaration.Address address;
    private final int worldSize;
    private final long openedAtMillis;
    private final Keyspace keys;
    private final Budget budget;
    private final Publishers publishers;
    private final EarlyWrites earlyWrites;
    private final Map<Integer, Seat> seats = new LinkedHashMap<>();
    private final Set<Participant.Origin> processes = new HashSet<>();
    private final Set<Integer> agents = new LinkedHashSet<>();
    /** By rank, oldest first. */
    private final Map<Integer, Ordered> vacancies = new LinkedHashMap<>();

    private int present;
    private int fenced;
    private long incidents;
    private boolean hadHost;
    private boolean watched;
    private @Nullable Keyspace applicationKeys;
    private @Nullable Long formedAtMillis;
    private @Nullable Ordered firstLasting;
    /** The earliest error of a rank that destroyed its group. It counts only if others then fail for lack of it. */
    private @Nullable Ordered firstRaised;

    private @Nullable Ending ending;

    DeclaredRun(
            long number,
            Declaration.Address address,
            int worldSize,
            long openedAtMillis,
            Keyspace keys,
            Budget budget) {
        this.number = number;
        this.address = address;
        this.worldSize = worldSize;
        this.openedAtMillis = openedAtMillis;
        this.keys = keys;
        this.budget = budget;
        this.publishers = new Publishers(budget);
        this.earlyWrites = new EarlyWrites(this::seatOf, budget);
    }

    public long number() {
        return number;
    }

    public Keyspace keys() {
        return keys;
    }

    public boolean isOpen() {
        return ending == null;
    }

    /** Whether every rank has come, though some may have left since. */
    public boolean isFull() {
        return seats.size() == worldSize;
    }

    /**
     * Whether the group has formed. That can happen with seats still empty, if the group has a store of its own or
     * some of its ranks are plain clients.
     */
    public boolean isFormed() {
        return watched || isFull();
    }

    public boolean hasLostARank() {
        return firstLasting != null || !vacancies.isEmpty();
    }

    /** Whether the process has or had a seat here. */
    public boolean hasHad(Participant participant) {
        return processes.contains(participant.process());
    }

    public List<Departure> emptySeats() {
        return vacancies.values().stream()
                .map(vacancy -> new Departure(
                        vacancy.incident().worker(), vacancy.incident().atMillis()))
                .toList();
    }

    public RunSummary summary(@Nullable Long goneAtMillis) {
        return new RunSummary(number, "", openedAtMillis, formedAtMillis, ending, goneAtMillis, seats.size(), fenced);
    }

    public Roster roster() {
        List<Roster.Entry> entries = seats.values().stream().map(Seat::entry).toList();
        return new Roster(address, worldSize, seats.size(), outcome(), first(), entries, watched);
    }

    RunResult result() {
        Incident first = first();
        return new RunResult(
                number, worldSize, outcome(), !isOpen(), first == null || first.how() == Exit.STOPPED ? null : first);
    }

    Declaration.Address address() {
        return address;
    }

    Publishers publishers() {
        return publishers;
    }

    EarlyWrites earlyWrites() {
        return earlyWrites;
    }

    /** Whether other processes filled it at about the time of the older run, which is still whole, and the two span hosts. */
    boolean isTwinOf(DeclaredRun older) {
        return worldSize > 1
                && worldSize == older.worldSize
                && !watched
                && older.isOpen()
                && older.present == worldSize
                && openedAtMillis - older.openedAtMillis <= Mistake.TwinGroups.TOGETHER_MILLIS
                && Collections.disjoint(processes, older.processes)
                && Stream.concat(seats.values().stream(), older.seats.values().stream())
                        .anyMatch(seat -> !seat.entry()
                                .worker()
                                .where()
                                .equals(workerOf(0).where()));
    }

    Worker workerOf(int rank) {
        return seatOf(rank).entry().worker();
    }

    Set<Integer> agents() {
        return Collections.unmodifiableSet(agents);
    }

    List<Participant.Id> present() {
        return seats.values().stream()
                .filter(seat -> seat.state() == Seat.State.PRESENT)
                .map(Seat::holder)
                .toList();
    }

    boolean hadHost() {
        return hadHost;
    }

    /**
     * Whether no rank is present and none is still expected. An unformed run whose ranks all said goodbye keeps
     * waiting, because under a lazy backend one rank can finish before another has started.
     */
    boolean isOver() {
        return present == 0 && (isFormed() || !isOpen() || !vacancies.isEmpty());
    }

    /** The earliest incident that still counts. */
    @Nullable
    Incident first() {
        Ordered first = Ordered.earlier(
                firstLasting,
                vacancies.isEmpty() ? null : vacancies.values().iterator().next());
        if (first == null) {
            return null;
        }
        boolean isSymptom = first.incident().how() == Exit.STOPPED || first.isFollowOn();
        return isSymptom && firstRaised != null && firstRaised.order() < first.order()
                ? firstRaised.incident()
                : first.incident();
    }

    boolean hasSeatFor(Participant rank) {
        Seat seat = seats.get(rank.declaration().rank());
        return isOpen()
                && worldSize == rank.declaration().worldSize()
                && (seat == null || seat.state() == Seat.State.FREE)
                && !processes.contains(rank.process())
                && !hasFinishedWithPlainClients();
    }

    /**
     * Whether the host has finished a run whose empty seats stood for plain clients. A rank that comes after that
     * belongs to the next run, and must not take one of those seats.
     */
    private boolean hasFinishedWithPlainClients() {
        Seat host = seats.get(0);
        return watched && hadHost && host != null && host.state() == Seat.State.FINISHED;
    }

    /** Returns whether this made the run full. */
    boolean seat(Participant rank, long nowMillis) {
        Seat seat = new Seat(rank.id(), rank.declaration(), rank.worker());
        Seat old = seats.put(seat.rank(), seat);
        budget.charge(seat.bytes() - (old == null ? 0 : old.bytes()));
        vacancies.remove(seat.rank());
        processes.add(seat.process());
        agents.add(rank.id().agent());
        hadHost |= rank.declaration().hosting().hosts();
        present++;
        if (rank.declaration().hosting() == Declaration.Hosting.OWN_STORE) {
            watched = true;
            seat.markExchanged();
        }
        if (old != null || !isFull()) {
            return false;
        }
        formedAtMillis = nowMillis;
        return true;
    }

    /** Returns whether the run has now formed, with these plain clients in its empty seats. */
    boolean countIn(long plainClients, long nowMillis) {
        if (!isOpen() || isFormed() || seats.size() + plainClients < worldSize) {
            return false;
        }
        watched = true;
        formedAtMillis = nowMillis;
        return true;
    }

    /**
     * Removes the rank as if it had never come. Returns true if no rank is present and none was lost, so that the run
     * can be discarded.
     */
    boolean withdraw(Participant rank) {
        Seat seat = seatOf(rank.declaration().rank());
        earlyWrites.withdraw(seat.rank(), keys);
        seats.remove(seat.rank());
        processes.remove(seat.process());
        budget.charge(-seat.bytes());
        present--;
        return present == 0 && !hasLostARank();
    }

    /** A run keeps the application keys that the rendezvous had when it first needed them. */
    Keyspace applicationKeys(Keyspace ofRendezvous, Keyspaces spaces) {
        if (applicationKeys == null) {
            applicationKeys = spaces.retain(ofRendezvous);
        }
        return applicationKeys;
    }

    boolean hasExchanged(int rank) {
        return seatOf(rank).hasExchanged();
    }

    /**
     * Records that the rank has added to a counter. It can no longer be replaced, because its replacement would be
     * counted a second time.
     */
    void counted(int rank) {
        seatOf(rank).markExchanged();
    }

    /** Whether this very declaration is in the run, or has left it with a goodbye. */
    boolean isOrWasHeldBy(Participant rank) {
        Seat seat = seats.get(rank.declaration().rank());
        return seat != null
                && seat.holder().equals(rank.id())
                && (seat.state() == Seat.State.PRESENT || seat.state() == Seat.State.FINISHED);
    }

    void raised(Participant rank, String error, boolean isFollowOn, long nowMillis) {
        Incident incident = new Incident(Exit.CRASHED, rank.worker(), nowMillis, error);
        Seat seat = seatOf(rank.declaration().rank());
        // A program may log its error, destroy its group, and only then exit with a failure.
        Ordered raised = new Ordered(
                seat.state() == Seat.State.FINISHED ? seat.goodbyeOrder() : ++incidents, incident, isFollowOn);
        seat.noteRaised(raised);
        firstRaised = Ordered.earlier(firstRaised, raised);
    }

    /** Returns whether the run can no longer be whole. */
    boolean leave(Participant rank, Exit how, String error, boolean isFollowOn, long nowMillis) {
        Seat seat = seatOf(rank.declaration().rank());
        present--;
        if (how == Exit.GOODBYE) {
            seat.finish(++incidents);
            return false;
        }
        // A run that was closed before it filled cuts off its ranks, and their errors are not their fault.
        Exit verdict = isOpen() || isFormed() ? how : Exit.STOPPED;
        Ordered incident = verdict == Exit.CRASHED && seat.raised() != null
                ? seat.raised()
                : new Ordered(++incidents, new Incident(verdict, rank.worker(), nowMillis, error), isFollowOn);
        if (seat.hasExchanged() || seat.raised() != null || !isOpen()) {
            seat.become(Seat.State.LOST);
            firstLasting = Ordered.earlier(firstLasting, incident);
            return true;
        }
        seat.become(Seat.State.FREE);
        vacancies.put(seat.rank(), incident);
        processes.remove(seat.process());
        earlyWrites.withdraw(seat.rank(), keys);
        return false;
    }

    void close(Ending why) {
        if (ending != null) {
            throw new IllegalStateException("run " + number + " is closed already");
        }
        ending = why;
    }

    void countFenced(int count) {
        fenced += count;
    }

    void end(Keyspaces spaces) {
        seats.values().forEach(seat -> budget.charge(-seat.bytes()));
        earlyWrites.release();
        publishers.clear();
        spaces.release(keys);
        if (applicationKeys != null) {
            spaces.release(applicationKeys);
        }
    }

    static long seatBytes(Declaration declaration, Worker worker) {
        return SEAT_BYTES + 2L * (declaration.chars() + worker.where().length());
    }

    private Outcome outcome() {
        Incident first = first();
        if (!isFormed()) {
            // If a run never formed, failed inits and stopped ranks are only effects of the missing rank, so they do
            // not make the outcome FAILED.
            return first != null && first.how() == Exit.CRASHED && firstLasting != null
                    ? Outcome.FAILED
                    : Outcome.UNFORMED;
        }
        return first == null ? Outcome.COMPLETED : first.how() == Exit.STOPPED ? Outcome.STOPPED : Outcome.FAILED;
    }

    private Seat seatOf(int rank) {
        return Objects.requireNonNull(seats.get(rank), "the rank has no seat");
    }

    void writeTo(StateWriter out) {
        address.writeTo(out.number(number));
        out.number(worldSize).number(openedAtMillis).number(keys.id());
        out.each(seats.values(), seat -> seat.writeTo(out)).each(agents, out::integer);
        out.each(vacancies.entrySet(), entry -> entry.getValue().writeTo(out.number(entry.getKey())));
        earlyWrites.writeTo(out);
        out.number(present).number(fenced).number(incidents).flag(hadHost).flag(watched);
        out.optional(applicationKeys, space -> out.number(space.id())).optional(formedAtMillis, out::number);
        out.optional(firstLasting, first -> first.writeTo(out)).optional(ending, why -> why.writeTo(out));
        out.optional(firstRaised, first -> first.writeTo(out));
        publishers.writeTo(out);
    }

    DeclaredRun(StateReader in, Keyspaces spaces, Budget budget) {
        this(in.number(), Declaration.Address.read(in), in.integer(), in.number(), spaces.get(in.number()), budget);
        for (Seat seat : in.list(() -> new Seat(in))) {
            seats.put(seat.rank(), seat);
            if (seat.state() != Seat.State.FREE) {
                processes.add(seat.process());
            }
        }
        in.each(() -> agents.add(in.integer()));
        in.each(() -> vacancies.put(in.integer(), Ordered.read(in)));
        earlyWrites.readFrom(in);
        present = in.integer();
        fenced = in.integer();
        incidents = in.number();
        hadHost = in.flag();
        watched = in.flag();
        applicationKeys = in.optional(() -> spaces.get(in.number()));
        formedAtMillis = in.optional(in::number);
        firstLasting = in.optional(() -> Ordered.read(in));
        ending = in.optional(() -> Ending.read(in));
        firstRaised = in.optional(() -> Ordered.read(in));
        publishers.readFrom(in);
    }
}
