package dev.muster.internal.core.runs;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.torch.KeyShape;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * What a run's members have done with its formation keys. Readers are not kept: that would be a hundred million entries
 * at ten thousand gloo ranks.
 */
public final class Exchanges {
    private static final int WRITER_BYTES = 128;
    private static final long NOT_YET = Long.MAX_VALUE;

    private final Budget budget;
    private final Map<String, Long> writers = new LinkedHashMap<>();
    /** For each process that has formed here, the newest connection that the store had by then. */
    private final Map<ProcessId, Long> formedProcesses = new LinkedHashMap<>();

    private int openings;
    private int attempt = -1;
    private long newestSessionWhenMet = NOT_YET;
    private boolean worldMet;
    private int barrierArrivals;
    private boolean barrierPassed;
    private long progressAtMillis;
    private long worldKeyUsedAtMillis;

    Exchanges(Budget budget) {
        this.budget = budget;
    }

    /** Whether two members have exchanged with each other. */
    public boolean hasMet() {
        return newestSessionWhenMet != NOT_YET;
    }

    /** Whether they did so by a key that every rank must use. */
    public boolean hasWorldMet() {
        return worldMet;
    }

    public boolean cameAfterMeeting(Session session) {
        return session.id() > newestSessionWhenMet;
    }

    public boolean hasFormed(ProcessId process) {
        return formedProcesses.containsKey(process);
    }

    /** Whether the connection was made after its process, or one that shares its pid, first formed here. */
    public boolean isReturning(long session, ProcessId process) {
        return session > formedProcesses.getOrDefault(process, NOT_YET);
    }

    /** Whether any member began in one of these ways; see {@link KeyShape#opening}. */
    public boolean hasOpening(int bits) {
        return (openings & bits) != 0;
    }

    public int openings() {
        return openings;
    }

    /** The restart count in its keys, or -1. */
    public int attempt() {
        return attempt;
    }

    public boolean isBarrierPassed() {
        return barrierPassed;
    }

    /** When a formation key was last written, or the run closed. */
    public long progressAtMillis() {
        return progressAtMillis;
    }

    public long worldKeyUsedAtMillis() {
        return worldKeyUsedAtMillis;
    }

    public void passBarrier() {
        barrierPassed = true;
    }

    /** The member's id, or {@link Member#NOBODY}. A subgroup's keys are kept track of only while that may matter. */
    long writerOf(String key) {
        return writers.getOrDefault(key, Member.NOBODY);
    }

    void memberFormed(ProcessId process, long newestSession) {
        if (process.isKnown()) {
            formedProcesses.putIfAbsent(process, newestSession);
        }
    }

    void opened(KeyShape firstKey) {
        openings |= firstKey.opening();
        attempt = Math.max(attempt, firstKey.attempt());
    }

    void forget(ProcessId process) {
        formedProcesses.remove(process);
    }

    void usedWorldKey(long nowMillis) {
        worldKeyUsedAtMillis = nowMillis;
    }

    void progressed(long nowMillis) {
        progressAtMillis = nowMillis;
    }

    void written(String key, long member) {
        if (writers.put(key, member) == null) {
            budget.charge(costOf(key));
        }
    }

    void withdrawn(String key) {
        if (writers.remove(key) != null) {
            budget.charge(-costOf(key));
        }
    }

    void met(boolean byWorldKey, long newestSession) {
        newestSessionWhenMet = Math.min(newestSessionWhenMet, newestSession);
        worldMet |= byWorldKey;
    }

    /** Returns how many have arrived. */
    int arriveAtBarrier() {
        return ++barrierArrivals;
    }

    void clear() {
        List.copyOf(writers.keySet()).forEach(this::withdrawn);
    }

    private static long costOf(String key) {
        return WRITER_BYTES + (long) key.length();
    }

    void writeTo(StateWriter out) {
        out.each(writers.entrySet(), entry -> out.text(entry.getKey()).number(entry.getValue()));
        out.each(formedProcesses.entrySet(), entry -> {
            entry.getKey().writeTo(out);
            out.number(entry.getValue());
        });
        out.number(openings)
                .number(attempt)
                .number(newestSessionWhenMet)
                .flag(worldMet)
                .number(barrierArrivals);
        out.flag(barrierPassed).number(progressAtMillis).number(worldKeyUsedAtMillis);
    }

    void readFrom(StateReader in) {
        in.each(() -> written(in.text(), in.number()));
        in.each(() -> formedProcesses.put(ProcessId.read(in), in.number()));
        openings = in.integer();
        attempt = in.integer();
        newestSessionWhenMet = in.number();
        worldMet = in.flag();
        barrierArrivals = in.integer();
        barrierPassed = in.flag();
        progressAtMillis = in.number();
        worldKeyUsedAtMillis = in.number();
    }
}
