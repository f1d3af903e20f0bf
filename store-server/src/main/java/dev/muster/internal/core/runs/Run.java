package dev.muster.internal.core.runs;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One life of a process group. {@link Runs} moves it through its {@link RunState states}. */
public final class Run {
    private static final int MOST_DUPLICATES = 64;

    private final long id;
    private final String prefix;
    private final Keyspace keys;
    private final Exchanges exchanges;
    private final Publishers publishers;
    private final Map<Long, Member> members = new LinkedHashMap<>();
    private final EmptySeats emptySeats = new EmptySeats();
    private final List<Duplicate> duplicates = new ArrayList<>();
    private RunState state = RunState.FORMING;
    private long number;
    private long series;
    private int formedMembers;
    private int peakMembers;
    private int fenced;
    private boolean gathered;
    private boolean broken;
    private boolean fedByPrevious;
    private long openedAtMillis;
    private long newestSessionAtFirstLoss = Long.MAX_VALUE;

    private @Nullable Long formedAtMillis;
    private @Nullable Ending ending;
    private @Nullable Keyspace defaultStore;

    Run(long id, String prefix, Keyspace keys, Budget budget) {
        this.id = id;
        this.prefix = prefix;
        this.keys = keys;
        this.exchanges = new Exchanges(budget);
        this.publishers = new Publishers(budget);
        this.series = id;
    }

    /** A newer run has a higher id. */
    public long id() {
        return id;
    }

    public String prefix() {
        return prefix;
    }

    public Keyspace keys() {
        return keys;
    }

    /** Null until a member has formed, and under a foreign prefix. */
    public @Nullable Keyspace defaultStore() {
        return defaultStore;
    }

    public Exchanges exchanges() {
        return exchanges;
    }

    Publishers publishers() {
        return publishers;
    }

    long openedAtMillis() {
        return openedAtMillis;
    }

    public RunState state() {
        return state;
    }

    public boolean isOpen() {
        return ending == null;
    }

    public @Nullable Ending ending() {
        return ending;
    }

    /** What users see. It is zero, and the run is not shown, until its first formation key. */
    public long number() {
        return number;
    }

    /** Runs that the same processes make one after another, by re-initialising, share this. */
    public long series() {
        return series;
    }

    public Collection<Member> members() {
        return Collections.unmodifiableCollection(members.values());
    }

    public int formedMembers() {
        return formedMembers;
    }

    /** With a known world size: that many workers have come. */
    public boolean isGathered() {
        return gathered;
    }

    /** There is evidence that it cannot go on: it lost a member, or one reported a failure or was fenced. */
    public boolean isBroken() {
        return broken;
    }

    /** Members came from the previous run on their own connections, so more may follow. */
    public boolean isFedByPrevious() {
        return fedByPrevious;
    }

    /** Whether it connected after another member had given up its place. */
    public boolean isReplacement(Member member) {
        return member.founder() > newestSessionAtFirstLoss;
    }

    /** Null if the writer has left, or the key is not kept track of. */
    public @Nullable Member writerOf(String key) {
        return members.get(exchanges.writerOf(key));
    }

    public List<Departure> emptySeats() {
        return emptySeats.oldestFirst();
    }

    /** Kept until the run has formed. */
    public List<Duplicate> duplicates() {
        return List.copyOf(duplicates);
    }

    public RunSummary summary(@Nullable Long goneAtMillis) {
        return new RunSummary(
                number, prefix, openedAtMillis, formedAtMillis, ending, goneAtMillis, peakMembers, fenced);
    }

    /** The run becomes a holder of the keyspace, and lets go of the one it had. */
    public void useDefaultStore(Keyspace space, Keyspaces spaces) {
        spaces.retain(space);
        if (defaultStore != null) {
            spaces.release(defaultStore);
        }
        defaultStore = space;
    }

    public void addDuplicate(Duplicate duplicate) {
        if (duplicates.size() < MOST_DUPLICATES
                && duplicates.stream().noneMatch(known -> known.rank() == duplicate.rank())) {
            duplicates.add(duplicate);
        }
    }

    public void addEmptySeat(Departure departure) {
        emptySeats.add(departure);
    }

    /**
     * Stops treating the latecomers as early ranks of the next run. They have run as a group in this one, and that
     * group is now ending.
     */
    public void settleLatecomers() {
        members.values().forEach(Member::settle);
    }

    public void markBroken() {
        broken = true;
    }

    void lostAPlace(long newestSession) {
        newestSessionAtFirstLoss = Math.min(newestSessionAtFirstLoss, newestSession);
    }

    void markGathered() {
        gathered = true;
    }

    void continues(long earlierSeries, boolean onTheSameConnections) {
        series = earlierSeries;
        fedByPrevious |= onTheSameConnections;
    }

    void add(Member member) {
        members.put(member.id(), member);
        emptySeats.newcomerJoined();
    }

    void remove(Member member) {
        if (members.remove(member.id()) == null) {
            throw new IllegalStateException("member " + member.id() + " is not in run " + id);
        }
    }

    /** Members that left after an exchange stay counted: nobody can take their place. */
    void countFormed(int change) {
        formedMembers += change;
        peakMembers = Math.max(peakMembers, formedMembers);
    }

    void rankClaimed(int rank) {
        emptySeats.rankClaimed(rank);
    }

    void countFenced(int count) {
        fenced += count;
    }

    void show(long itsNumber, long nowMillis) {
        number = itsNumber;
        openedAtMillis = nowMillis;
    }

    /** Returns how long forming took. */
    long markFormed() {
        become(RunState.FORMED);
        long atMillis = Math.max(openedAtMillis, exchanges.worldKeyUsedAtMillis());
        formedAtMillis = atMillis;
        duplicates.clear();
        return atMillis - openedAtMillis;
    }

    void close(Ending why) {
        become(RunState.CLOSED);
        ending = why;
        if (why.reason() == Ending.Reason.RESET) {
            members.values().stream().filter(Member::hasExchanged).forEach(Member::settle);
        }

        exchanges.progressed(why.atMillis());
    }

    void end(Keyspaces spaces) {
        become(RunState.ENDED);
        exchanges.clear();
        publishers.clear();
        spaces.release(keys);
        if (defaultStore != null) {
            spaces.release(defaultStore);
        }
    }

    private void become(RunState next) {
        if (!state.canBecome(next) || (next == RunState.ENDED && !members.isEmpty())) {
            throw new IllegalStateException(
                    "run " + id + " with " + members.size() + " members cannot go from " + state + " to " + next);
        }
        state = next;
    }

    void writeTo(StateWriter out) {
        out.number(id).text(prefix).number(keys.id()).each(members.values(), member -> member.writeTo(out));
        exchanges.writeTo(out);
        publishers.writeTo(out);
        emptySeats.writeTo(out);
        out.each(duplicates, duplicate -> duplicate.writeTo(out))
                .text(state.name())
                .number(number)
                .number(series);
        out.number(formedMembers)
                .number(peakMembers)
                .number(fenced)
                .flag(gathered)
                .flag(broken)
                .flag(fedByPrevious);
        out.number(openedAtMillis).number(newestSessionAtFirstLoss).optional(formedAtMillis, out::number);
        out.optional(ending, why -> why.writeTo(out)).optional(defaultStore, space -> out.number(space.id()));
    }

    Run(StateReader in, Keyspaces spaces, Budget budget) {
        this(in.number(), in.text(), spaces.get(in.number()), budget);
        in.list(() -> new Member(in)).forEach(member -> members.put(member.id(), member));
        exchanges.readFrom(in);
        publishers.readFrom(in);
        emptySeats.readFrom(in);
        in.each(() -> duplicates.add(Duplicate.read(in)));
        state = RunState.valueOf(in.text());
        number = in.number();
        series = in.number();
        formedMembers = in.integer();
        peakMembers = in.integer();
        fenced = in.integer();
        gathered = in.flag();
        broken = in.flag();
        fedByPrevious = in.flag();
        openedAtMillis = in.number();
        newestSessionAtFirstLoss = in.number();
        formedAtMillis = in.optional(in::number);
        ending = in.optional(() -> Ending.read(in));
        defaultStore = in.optional(() -> spaces.get(in.number()));
    }
}
