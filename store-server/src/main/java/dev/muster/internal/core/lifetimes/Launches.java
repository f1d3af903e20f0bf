package dev.muster.internal.core.lifetimes;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.lifetimes.Launch.Adoption;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.runs.FollowUp;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.runs.Mistake;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.internal.core.torch.KeyShape.Kind;
import dev.muster.internal.core.torch.LauncherKeys;
import dev.muster.internal.core.torch.RendezvousState;
import dev.muster.protocol.Blob;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The keys of torchrun's agents. A launch lives until the last connection that used it closes. */
public final class Launches {
    private static final int AGENT_BYTES = 512;

    /** The address and port by which a connection reached this store. */
    public record Endpoint(String address, int port) {}

    private final Sessions sessions;
    /** How many workers have ever joined, which shows whether any came after an announcement. */
    private final LongSupplier joins;

    private final Keyspaces spaces;
    private final Budget budget;
    private final Timers timers;
    private final Consumer<FollowUp> later;
    private final Map<String, Launch> newest = new LinkedHashMap<>();
    /** An agent may stay in a launch that is no longer the newest of its id. */
    private final Map<Long, Map<String, Launch>> ofAgent = new TreeMap<>();

    private final Map<Long, Endpoint> endpoints = new LinkedHashMap<>();
    /** Each adopted agent is told its own address for the workers, from a keyspace of its own. */
    private final Map<Long, Keyspace> answers = new LinkedHashMap<>();

    public Launches(
            Sessions sessions,
            LongSupplier joins,
            Keyspaces spaces,
            Budget budget,
            Timers timers,
            Consumer<FollowUp> later) {
        this.sessions = sessions;
        this.joins = joins;
        this.spaces = spaces;
        this.budget = budget;
        this.timers = timers;
        this.later = later;
    }

    public boolean anyConnected() {
        return !ofAgent.isEmpty();
    }

    public boolean isAgent(Session session) {
        return ofAgent.containsKey(session.id());
    }

    public boolean anyIsClosed() {
        return newest.values().stream().anyMatch(launch -> launch.nodes().isClosed());
    }

    /** Makes the next agent of a closed rendezvous start a new launch. Agents already in the old launch stay there. */
    public void retireClosed() {
        newest.values().removeIf(launch -> launch.nodes().isClosed());
    }

    public Collection<Launch> current() {
        return Collections.unmodifiableCollection(newest.values());
    }

    /** Should the connection be an agent's, its workers may be sent to this endpoint. */
    public void offerAdoption(Session session, Endpoint endpoint) {
        endpoints.put(session.id(), endpoint);
    }

    /** Every launch's keyspace that the connection could name a key of. */
    public List<Keyspace> visibleTo(Session session) {
        Map<String, Launch> visible = new LinkedHashMap<>(newest);
        visible.putAll(ofAgent.getOrDefault(session.id(), Map.of()));
        return visible.values().stream().map(Launch::keys).toList();
    }

    public Keyspace locate(KeyUse use) {
        long agent = use.session().id();
        KeyShape shape = use.shape();
        Launch launch = ofAgent.getOrDefault(agent, Map.of()).get(shape.prefix());
        Launch watched = launch == null && use.isObserving() ? newest.get(shape.prefix()) : null;
        if (watched != null) {
            return watched.keys();
        }
        boolean announces = shape.kind() == Kind.ROLE_INFO && use.action() == Action.SET;
        if (launch == null || announces) {
            launch = joinNewest(agent, shape.prefix(), announces);
        }
        if (announces) {
            if (shape.rank() == 0 && launch.hasHadAgentZero(agent)) {
                later.accept(new FollowUp.Restarted());
            }
            launch.announced(agent, use.key(), shape.rank() == 0, timers.nowMillis(), joins.getAsLong());
        } else if (shape.kind() == Kind.ROLE_INFO && use.action() == Action.FETCH) {
            launch.announcementRead(agent, use.key());
        }
        noteNodes(launch.nodes(), use, announces);
        Endpoint endpoint = endpoints.get(agent);
        boolean asksForStore = shape.kind() == Kind.WORKERS_ADDRESS || shape.kind() == Kind.WORKERS_PORT;
        if (!asksForStore || endpoint == null || !adopts(launch)) {
            return launch.keys();
        }
        // It is answered in every round, even in those where no agent publishes an address.
        Keyspace own = answers.computeIfAbsent(agent, unused -> spaces.create());
        own.set(
                use.key(),
                Blob.of(shape.kind() == Kind.WORKERS_ADDRESS ? endpoint.address() : Integer.toString(endpoint.port())),
                Budget.Need.ESSENTIAL);
        return own;
    }

    /** Call it after a compare-and-set. */
    public void wrote(KeyUse use) {
        long agent = use.session().id();
        Launch launch = ofAgent.getOrDefault(agent, Map.of()).get(use.shape().prefix());
        if (launch == null || !LauncherKeys.isState(use.key(), launch.prefix())) {
            return;
        }
        RendezvousState state = RendezvousState.of(launch.keys().get(use.key()));
        int others = launch.nodes().wrote(agent, state, timers.nowMillis()) ? othersThan(use.session(), launch) : 0;
        if (others > 0) {
            later.accept(new FollowUp.Noted(new Mistake.ClosedRendezvous(
                    LauncherKeys.idOf(launch.prefix()), use.session().worker(), others, timers.nowMillis())));
        }
    }

    /**
     * Counts the launch's other agents. A connection with the same address and pid is the same agent, and is skipped.
     */
    private int othersThan(Session agent, Launch launch) {
        Worker process = agent.worker();
        return (int) launch.agents().stream()
                .filter(other -> other != agent.id())
                .filter(other -> process.pid() == null
                        || !process.equals(sessions.get(other).worker()))
                .count();
    }

    public void left(Session session) {
        endpoints.remove(session.id());
        leaveAll(session.id());
    }

    public void reset() {
        List.copyOf(ofAgent.keySet()).forEach(this::leaveAll);
    }

    /** As {@link #locate} for a read, or null if the read might change what is recorded about the launch. */
    public @Nullable Keyspace peek(KeyUse use) {
        Launch launch = ofAgent.getOrDefault(use.session().id(), Map.of())
                .get(use.shape().prefix());
        boolean isPlain = use.shape().kind() == Kind.LAUNCHER && !LauncherKeys.isExitBarrier(use.key());
        return launch != null && isPlain ? launch.keys() : null;
    }

    private static void noteNodes(Nodes nodes, KeyUse use, boolean announces) {
        long agent = use.session().id();
        if (announces) {
            nodes.announced(agent, use.shape().rank());
        } else if (use.shape().kind() == Kind.ROLE_INFO) {
            nodes.askedAfter(agent, use.shape().rank());
        } else if (LauncherKeys.isExitBarrier(use.key())) {
            nodes.reachedExitBarrier(agent);
        }
    }

    /** The workers of two ids would form groups with each other, so only one id at a time gets this store. */
    private boolean adopts(Launch launch) {
        if (launch.adoption() == Adoption.UNDECIDED) {
            boolean taken = newest.values().stream().anyMatch(other -> other.adoption() == Adoption.ADOPTED);
            launch.decide(taken ? Adoption.PASSED_OVER : Adoption.ADOPTED);
        }
        return launch.adoption() == Adoption.ADOPTED;
    }

    private Launch joinNewest(long agent, String prefix, boolean announces) {
        Launch old = newest.get(prefix);
        if (old == null || !old.agents().contains(agent)) {
            budget.require(costOfAgent(prefix), Budget.Need.ESSENTIAL);
        }
        if (old != null && !(announces && old.isOutdated())) {
            join(agent, old);
            return old;
        }
        Launch fresh = new Launch(prefix, spaces.create());
        newest.put(prefix, fresh);
        later.accept(new FollowUp.Launched(LauncherKeys.idOf(prefix)));
        if (old != null) {
            // An agent that was replaced before agent 0 has announced itself already, and will not do so again.
            old.unanswered().forEach((key, other) -> {
                if (other != agent && old.agents().contains(other) && old.keys().hasValue(key)) {
                    Stream.of(key, LauncherKeys.finishedAfter(key))
                            .filter(old.keys()::hasValue)
                            .forEach(kept ->
                                    fresh.keys().setUnchecked(kept, old.keys().get(kept)));
                    fresh.announced(other, key, false, timers.nowMillis(), joins.getAsLong());
                    fresh.nodes().announced(other, LauncherKeys.awaitedNode(key));
                    join(other, fresh);
                    later.accept(new FollowUp.PlaceAgain(sessions.get(other)));
                }
            });
        }
        join(agent, fresh);
        return fresh;
    }

    private void join(long agent, Launch launch) {
        Launch before =
                ofAgent.computeIfAbsent(agent, unused -> new TreeMap<>()).put(launch.prefix(), launch);
        if (before != launch) {
            budget.charge(costOfAgent(launch.prefix()));
            launch.add(agent);
            if (before != null) {
                leave(agent, before);
            }
        }
    }

    private void leaveAll(long agent) {
        Map<String, Launch> launches = ofAgent.remove(agent);
        if (launches != null) {
            launches.values().forEach(launch -> leave(agent, launch));
            Optional.ofNullable(answers.remove(agent)).ifPresent(spaces::release);
        }
    }

    private void leave(long agent, Launch launch) {
        budget.charge(-costOfAgent(launch.prefix()));
        launch.remove(agent);
        if (launch.agents().isEmpty()) {
            spaces.release(launch.keys());
            newest.remove(launch.prefix(), launch);
        }
    }

    private static long costOfAgent(String prefix) {
        return AGENT_BYTES + (long) prefix.length();
    }

    public void writeTo(StateWriter out) {
        Set<Launch> all = new LinkedHashSet<>(newest.values());
        ofAgent.values().forEach(launches -> all.addAll(launches.values()));
        out.each(all, launch -> launch.writeTo(out.flag(newest.get(launch.prefix()) == launch)));
        out.each(
                endpoints.entrySet(),
                entry -> out.number(entry.getKey())
                        .text(entry.getValue().address())
                        .number(entry.getValue().port()));
        out.each(
                answers.entrySet(),
                entry -> out.number(entry.getKey()).number(entry.getValue().id()));
    }

    public void readFrom(StateReader in) {
        in.each(() -> {
            boolean isNewest = in.flag();
            Launch launch = new Launch(in, spaces);
            List.copyOf(launch.agents()).forEach(agent -> join(agent, launch));
            if (isNewest) {
                newest.put(launch.prefix(), launch);
            }
        });
        in.each(() -> endpoints.put(in.number(), new Endpoint(in.text(), in.integer())));
        in.each(() -> answers.put(in.number(), spaces.get(in.number())));
    }
}
