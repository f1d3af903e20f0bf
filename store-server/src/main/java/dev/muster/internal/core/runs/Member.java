package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One worker in one run: a connection, with the clones that follow it. A worker that moves on becomes a new member. */
public final class Member {
    /** Stands for no connection. */
    public static final long NOBODY = 0;

    private final long id;
    private final long runId;
    private final ProcessId process;
    private final long founder;
    private final Set<Long> sessions = new LinkedHashSet<>(2);
    private boolean latecomer;
    private @Nullable Integer rank;
    private @Nullable String rankKey;
    private long firstToForm;
    private long firstToUseWorldKey;
    private long atWorldBarrier;
    private long idReader;
    private @Nullable String firstIdRead;
    private boolean exchanged;
    private boolean withdrawn;
    private Set<String> ownKeys = Set.of();

    Member(long id, long runId, ProcessId process, long founder, boolean latecomer) {
        this.id = id;
        this.runId = runId;
        this.process = process;
        this.founder = founder;
        this.latecomer = latecomer;
    }

    public long id() {
        return id;
    }

    public long runId() {
        return runId;
    }

    public ProcessId process() {
        return process;
    }

    /** The connection with which it joined. That one may have closed since. */
    public long founder() {
        return founder;
    }

    public Set<Long> sessions() {
        return Collections.unmodifiableSet(sessions);
    }

    public boolean isPresent() {
        return !sessions.isEmpty();
    }

    /** It connected after the run's first exchange, and has since exchanged only with others who did. */
    public boolean isLatecomer() {
        return latecomer;
    }

    public @Nullable Integer rank() {
        return rank;
    }

    /** The key that showed its rank. */
    public @Nullable String rankKey() {
        return rankKey;
    }

    /** It has used a formation key. */
    public boolean hasFormed() {
        return firstToForm != NOBODY;
    }

    public long firstToForm() {
        return firstToForm;
    }

    public long firstToUseWorldKey() {
        return firstToUseWorldKey;
    }

    /** The connection that arrived at the default group's init barrier. */
    public long atWorldBarrier() {
        return atWorldBarrier;
    }

    /** It has read a peer's key, had its own read, or arrived at an init barrier. */
    public boolean hasExchanged() {
        return exchanged;
    }

    /** The connection that has read this id of the default group. Only the first id is kept: a re-init reads it first. */
    public long readerOf(String key) {
        return key.equals(firstIdRead) ? idReader : NOBODY;
    }

    /** What it has published, for as long as the keys might yet be withdrawn or move with it. */
    List<String> ownKeys() {
        return List.copyOf(ownKeys);
    }

    boolean tracksOwnKeys() {
        return !exchanged || latecomer;
    }

    void attach(long session) {
        sessions.add(session);
    }

    void detach(long session) {
        sessions.remove(session);
    }

    void formed(long session, boolean withWorldKey) {
        firstToForm = hasFormed() ? firstToForm : session;
        firstToUseWorldKey = withWorldKey && firstToUseWorldKey == NOBODY ? session : firstToUseWorldKey;
    }

    void claimRank(@Nullable Integer claimed, @Nullable String key) {
        rank = claimed;
        rankKey = key;
    }

    /** Returns false if it was withdrawn before. */
    boolean withdraw() {
        boolean first = !withdrawn;
        withdrawn = true;
        claimRank(null, null);
        return first;
    }

    void published(String key) {
        if (ownKeys.isEmpty()) {
            ownKeys = new LinkedHashSet<>(2);
        }
        ownKeys.add(key);
    }

    void unpublished(String key) {
        if (!ownKeys.isEmpty()) {
            ownKeys.remove(key);
        }
    }

    void exchanged(boolean withLatecomer) {
        exchanged = true;
        latecomer &= withLatecomer;
        ownKeys = latecomer ? ownKeys : Set.of();
    }

    void settle() {
        latecomer = false;
    }

    void arrivedAtWorldBarrier(long session) {
        atWorldBarrier = session;
    }

    void readId(String key, long session) {
        if (firstIdRead == null) {
            firstIdRead = key;
            idReader = session;
        }
    }

    void writeTo(StateWriter out) {
        process.writeTo(out.number(id).number(runId));
        out.number(founder)
                .flag(latecomer)
                .each(sessions, out::number)
                .optional(rank, out::integer)
                .optional(rankKey, out::text);
        out.number(firstToForm)
                .number(firstToUseWorldKey)
                .number(atWorldBarrier)
                .number(idReader);
        out.optional(firstIdRead, out::text).flag(exchanged).flag(withdrawn).each(ownKeys, out::text);
    }

    Member(StateReader in) {
        this(in.number(), in.number(), ProcessId.read(in), in.number(), in.flag());
        in.each(() -> attach(in.number()));
        claimRank(in.optional(in::integer), in.optional(in::text));
        firstToForm = in.number();
        firstToUseWorldKey = in.number();
        atWorldBarrier = in.number();
        idReader = in.number();
        firstIdRead = in.optional(in::text);
        exchanged = in.flag();
        withdrawn = in.flag();
        in.each(() -> published(in.text()));
    }
}
