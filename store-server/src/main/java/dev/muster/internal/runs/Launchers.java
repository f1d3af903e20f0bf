package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Keyspace;
import dev.muster.internal.limits.Budget;
import dev.muster.internal.runs.KeyShape.Kind;
import dev.muster.protocol.Blob;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The keys of torchrun's agents, one keyspace for each id in use. */
final class Launchers {
    private static final int AGENT_BYTES = 512;

    private final Parts parts;
    private final Map<String, Launch> byScope = new LinkedHashMap<>();
    private final Set<Session> connected = new LinkedHashSet<>();

    static final class Launch {
        final String scope;
        final Keyspace keys;
        final Set<Session> agents = new LinkedHashSet<>();

        @Nullable
        Long assignedAtMillis;

        long joinsWhenAssigned;
        private @Nullable Session firstAgent;

        private Launch(String scope, Keyspace keys) {
            this.scope = scope;
            this.keys = keys;
        }
    }

    Launchers(Parts parts) {
        this.parts = parts;
    }

    boolean anyConnected() {
        return !connected.isEmpty();
    }

    Collection<Launch> current() {
        return byScope.values();
    }

    /** Every launcher keyspace that the connection could name a key of. */
    List<Keyspace> visibleTo(Session session) {
        Map<String, Launch> visible = new HashMap<>(byScope);
        visible.putAll(session.launches);
        return visible.values().stream().map(launch -> launch.keys).toList();
    }

    Keyspace place(Session session, String key, KeyShape shape, Access access, long joins) {
        Launch launch = session.launches.get(shape.scope());
        boolean assigning = shape.kind() == Kind.ROLE_INFO && access == Access.SET;
        if (launch == null || assigning) {
            launch = bind(session, shape.scope(), assigning);
        }
        if (assigning) {
            launch.assignedAtMillis = parts.timers().nowMillis();
            launch.joinsWhenAssigned = joins;
            if (shape.index() == 0) {
                launch.firstAgent = session;
            }
        }
        return isAdopted(shape) ? pointAtThisStore(session, key, shape) : launch.keys;
    }

    @Nullable
    Keyspace locate(Session session, KeyShape shape) {
        Launch launch = session.launches.get(shape.scope());
        return isAdopted(shape) ? session.privateKeys : launch == null ? null : launch.keys;
    }

    void leave(Session session) {
        connected.remove(session);
        for (Launch launch : new ArrayList<>(session.launches.values())) {
            unbind(session, launch);
        }
        if (session.privateKeys != null) {
            session.privateKeys.clear();
        }
    }

    void reset() {
        for (Session session : List.copyOf(connected)) {
            parts.backlog().rewait(session);
            leave(session);
        }
    }

    private Launch bind(Session session, String scope, boolean assigning) {
        Launch bound = session.launches.get(scope);
        Launch launch = byScope.get(scope);
        // A static launch reuses its keys, so those that agent 0 left behind would pass for the new launch's. A c10d
        // rendezvous names its keys by round, and outlives any one agent.
        boolean outdated = launch != null
                && assigning
                && launch.firstAgent != null
                && launch.firstAgent.closed
                && !KeyShapes.isElastic(scope);
        if (launch != null && launch == bound && !outdated) {
            return launch;
        }
        parts.budget().reserve(costOfAgent(scope), Budget.Need.ESSENTIAL);
        if (bound != null) {
            parts.backlog().rewait(session);
            unbind(session, bound);
        }
        if (launch == null || outdated) {
            launch = new Launch(scope, parts.keyspaces().create());
            byScope.put(scope, launch);
        }
        if (session.launches.isEmpty()) {
            session.launches = new HashMap<>();
        }
        session.launches.put(scope, launch);
        launch.agents.add(session);
        connected.add(session);
        return launch;
    }

    private void unbind(Session session, Launch launch) {
        parts.budget().charge(-costOfAgent(launch.scope));
        session.launches.remove(launch.scope);
        launch.agents.remove(session);
        if (launch.agents.isEmpty()) {
            launch.keys.clear();
            byScope.remove(launch.scope, launch);
        }
    }

    private boolean isAdopted(KeyShape shape) {
        return parts.settings().adoptWorkers()
                && (shape.kind() == Kind.WORKERS_ADDRESS || shape.kind() == Kind.WORKERS_PORT);
    }

    /** Each agent gets the address by which it reached us, even in rounds where no agent publishes one. */
    private Keyspace pointAtThisStore(Session session, String key, KeyShape shape) {
        if (session.privateKeys == null) {
            session.privateKeys = parts.keyspaces().create();
        }
        String answer = shape.kind() == Kind.WORKERS_ADDRESS
                ? session.link.serverAddress()
                : Integer.toString(session.link.serverPort());
        session.privateKeys.set(key, Blob.of(answer), Budget.Need.ESSENTIAL);
        return session.privateKeys;
    }

    private static long costOfAgent(String scope) {
        return AGENT_BYTES + (long) scope.length();
    }
}
