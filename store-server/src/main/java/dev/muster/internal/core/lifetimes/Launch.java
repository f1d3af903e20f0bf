package dev.muster.internal.core.lifetimes;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.torch.LauncherKeys;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One use of a rendezvous id by torchrun's agents. */
public final class Launch {
    /** Whether its workers are sent to this store under {@code --adopt-workers}. It is decided once. */
    public enum Adoption {
        UNDECIDED,
        ADOPTED,
        PASSED_OVER
    }

    private final String prefix;
    private final Keyspace keys;
    private final Set<Long> agents = new LinkedHashSet<>();
    private final Nodes nodes = new Nodes();
    /** The keys with which agents have announced themselves, and that agent 0 has yet to read. */
    private final Map<String, Long> unanswered = new LinkedHashMap<>();

    private Adoption adoption = Adoption.UNDECIDED;
    private @Nullable Long announcedAtMillis;
    private long joinsWhenAnnounced;
    private long agentZero = Member.NOBODY;

    Launch(String prefix, Keyspace keys) {
        this.prefix = prefix;
        this.keys = keys;
    }

    public String prefix() {
        return prefix;
    }

    public Set<Long> agents() {
        return Collections.unmodifiableSet(agents);
    }

    public Nodes nodes() {
        return nodes;
    }

    public Adoption adoption() {
        return adoption;
    }

    /** When an agent last asked for ranks, which it does just before it starts workers. */
    public @Nullable Long announcedAtMillis() {
        return announcedAtMillis;
    }

    public long joinsWhenAnnounced() {
        return joinsWhenAnnounced;
    }

    Keyspace keys() {
        return keys;
    }

    /**
     * A static launch reuses its keys, so those that agent 0 left behind would pass for the next launch's. A c10d
     * rendezvous names its keys by round, and outlives any one agent.
     */
    boolean isOutdated() {
        return agentZero != Member.NOBODY && !agents.contains(agentZero) && !LauncherKeys.isElastic(prefix);
    }

    Map<String, Long> unanswered() {
        return new LinkedHashMap<>(unanswered);
    }

    void add(long agent) {
        agents.add(agent);
    }

    void remove(long agent) {
        agents.remove(agent);
        nodes.left(agent);
    }

    void decide(Adoption decided) {
        adoption = decided;
    }

    void announced(long agent, String key, boolean isAgentZero, long nowMillis, long joins) {
        announcedAtMillis = nowMillis;
        joinsWhenAnnounced = joins;
        agentZero = isAgentZero ? agent : agentZero;
        // The map is not charged to the budget, so it is bounded by the number of keys, which are.
        if (!LauncherKeys.isElastic(prefix) && unanswered.size() <= keys.valueCount()) {
            unanswered.put(key, agent);
        }
    }

    /**
     * Whether agent 0's announcement means a restart. In a c10d rendezvous any agent may be agent 0 of the next round.
     * In a static one it must be the same agent, as a different one would be a launch mistake.
     */
    boolean hasHadAgentZero(long agent) {
        return LauncherKeys.isElastic(prefix) ? agentZero != Member.NOBODY : agentZero == agent;
    }

    void announcementRead(long reader, String key) {
        if (reader == agentZero) {
            unanswered.remove(key);
        }
    }

    void writeTo(StateWriter out) {
        out.text(prefix).number(keys.id()).each(agents, out::number);
        out.each(unanswered.entrySet(), entry -> out.text(entry.getKey()).number(entry.getValue()));
        out.text(adoption.name())
                .optional(announcedAtMillis, out::number)
                .number(joinsWhenAnnounced)
                .number(agentZero);
        nodes.writeTo(out);
    }

    Launch(StateReader in, Keyspaces spaces) {
        this(in.text(), spaces.get(in.number()));
        in.each(() -> agents.add(in.number()));
        in.each(() -> unanswered.put(in.text(), in.number()));
        adoption = Adoption.valueOf(in.text());
        announcedAtMillis = in.optional(in::number);
        joinsWhenAnnounced = in.number();
        agentZero = in.number();
        nodes.readFrom(in);
    }
}
