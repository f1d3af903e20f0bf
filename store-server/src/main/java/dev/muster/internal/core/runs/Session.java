package dev.muster.internal.core.runs;

import static dev.muster.internal.core.torch.KeyShape.DEFAULT_PREFIX;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.torch.KeyClassifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What a store knows of one connection. Ids rise in the order of connecting, so they also tell who came after what. */
public final class Session implements KeyClassifier.Speaker {
    /** What a connection has done so far. None is ever taken back. */
    public enum Trait {
        SPOKE,
        /** It opened with the greeting of PyTorch 2.2 and later. */
        GREETED,
        /** It added itself to {@code init/}. */
        COUNTED,
        /** It is a launcher's or RPC's. */
        STEPPED_ASIDE,
        LISTED_KEYS,
        USED_APPLICATION_KEY,
        USED_DEFAULT_STORE,
        /** Polling a failure signal does not count. */
        USED_RUN_KEY,
        USED_FORMATION_KEY,
        POLLED_FAILURE_SIGNAL,
        /**
         * Its wait was held as a likely re-init, but the run stayed open. So it is another process with the same pid.
         */
        SHARES_ITS_PID,
        CLOSED;

        @SuppressWarnings("EnumOrdinal") // Only names are written out.
        private final int bit = 1 << ordinal();
    }

    private final long id;
    private final int port;
    private final long connectedAtMillis;
    private final WaitTracker waiting = new WaitTracker();
    private final Budget.Ration ration = new Budget.Ration();
    private ProcessId process;
    private int traits;
    private @Nullable String lastGlooHostKey;
    private @Nullable Worker declared;
    private @Nullable String declaredDevice;
    private @Nullable Member defaultMember;
    private Map<String, Member> foreignMembers = Map.of();

    Session(long id, ProcessId process, int port, long connectedAtMillis) {
        this.id = id;
        this.process = process;
        this.port = port;
        this.connectedAtMillis = connectedAtMillis;
    }

    public long id() {
        return id;
    }

    public ProcessId process() {
        return process;
    }

    public long connectedAtMillis() {
        return connectedAtMillis;
    }

    public WaitTracker waiting() {
        return waiting;
    }

    public Budget.Ration ration() {
        return ration;
    }

    public boolean has(Trait trait) {
        return (traits & trait.bit) != 0;
    }

    public void mark(Trait trait) {
        traits |= trait.bit;
    }

    public boolean hasUsedGroupKeys() {
        return has(Trait.USED_RUN_KEY) || has(Trait.USED_DEFAULT_STORE);
    }

    public Worker worker() {
        return declared != null ? declared : worker(defaultMember);
    }

    public Worker worker(@Nullable Member member) {
        return new Worker(process.address(), port, process.pid(), member == null ? null : member.rank());
    }

    /** The member that it is a connection of, in the group under this prefix. */
    public @Nullable Member member(String prefix) {
        return prefix.isEmpty() ? defaultMember : foreignMembers.get(prefix);
    }

    public List<Member> members() {
        if (foreignMembers.isEmpty()) {
            return defaultMember == null ? List.of() : List.of(defaultMember);
        }
        List<Member> members = new ArrayList<>(foreignMembers.values());
        if (defaultMember != null) {
            members.add(defaultMember);
        }
        return members;
    }

    /** Whether it belongs to a member that has used a formation key of the default group or its subgroups. */
    public boolean hasFormed() {
        return defaultMember != null && defaultMember.hasFormed();
    }

    /** Whether it has used application keys and nothing of a group's, as a monitor or a second store does. */
    public boolean isBystander() {
        return has(Trait.USED_APPLICATION_KEY) && !hasUsedGroupKeys() && !hasFormed();
    }

    @Override
    public boolean isBefore22() {
        return !has(Trait.GREETED);
    }

    @Override
    public @Nullable String lastGlooHostKey() {
        return lastGlooHostKey;
    }

    @Override
    public @Nullable String declaredDevice() {
        return declaredDevice;
    }

    /**
     * Records the worker that the agent declared. A snapshot saves this with the declaration, not with the session.
     */
    public void declare(Worker worker, String device) {
        declared = worker;
        declaredDevice = device;
    }

    public void setGlooHostKey(String key) {
        lastGlooHostKey = key;
    }

    void identify(int pid) {
        process = new ProcessId(process.address(), pid);
    }

    void setMember(String prefix, @Nullable Member member) {
        if (prefix.equals(DEFAULT_PREFIX)) {
            defaultMember = member;
            return;
        }
        if (foreignMembers.isEmpty()) {
            foreignMembers = new TreeMap<>();
        }
        foreignMembers.compute(prefix, (unused, old) -> member);
    }

    /** Its members are written with their runs. */
    void writeTo(StateWriter out) {
        process.writeTo(out.number(id));
        out.number(port).number(connectedAtMillis).optional(lastGlooHostKey, out::text);
        out.each(Stream.of(Trait.values()).filter(this::has).toList(), trait -> out.text(trait.name()));
        waiting.writeTo(out);
        ration.writeTo(out);
    }

    Session(StateReader in) {
        this(in.number(), ProcessId.read(in), in.integer(), in.number());
        lastGlooHostKey = in.optional(in::text);
        in.each(() -> mark(Trait.valueOf(in.text())));
        waiting.readFrom(in);
        ration.readFrom(in);
    }
}
