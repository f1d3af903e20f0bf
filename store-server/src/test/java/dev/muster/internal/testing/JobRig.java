package dev.muster.internal.testing;

import dev.muster.internal.core.declared.Agent;
import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.store.Command;
import dev.muster.internal.core.store.Effect;
import dev.muster.internal.core.store.Store;
import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A job's store and its agents, on a clock that moves only when told. A process connects as soon as it is let in. */
public final class JobRig {
    /** One declaration, and its connection. */
    public final class Handle {
        final String node;
        final ArrayDeque<Reply> replies = new ArrayDeque<>();
        long run;
        boolean isPlain;
        String state = "waits";
        private final int id = ++lastId;

        Handle(String node) {
            this.node = node;
        }

        int id() {
            return id;
        }

        void say(Statement statement) {
            apply(new Command.Hear(
                    nowMillis, agents.get(node), statement, ErrorTexts.isFollowOn(statement.error()), 0));
        }

        /** Returns the reply, or null if none has come. */
        public Reply call(Request request) {
            apply(new Command.Receive(nowMillis, connections.get(this), request, 0));
            return replies.poll();
        }

        public void disconnect() {
            if (connections.containsKey(this)) {
                apply(new Command.Disconnect(nowMillis, connections.get(this)));
            }
        }
    }

    private final StoreSettings settings;
    private final long limitBytes;
    private final Map<String, Agent> agents = new LinkedHashMap<>();
    private final Map<Integer, Handle> handles = new LinkedHashMap<>();
    private final Map<Handle, Long> connections = new HashMap<>();
    private final List<Handle> byConnection = new ArrayList<>();
    private final Map<String, Map<Long, RunResult>> heard = new HashMap<>();
    private final Map<String, String> addresses = new HashMap<>();
    private Store store;
    private long nowMillis;
    private int lastId;

    public JobRig(long rejoinGraceMillis, int maxRuns, long limitBytes) {
        this.settings = new StoreSettings(
                true, null, rejoinGraceMillis, Driver.STALL_MILLIS, List.of(), false, 1 << 20, 100, maxRuns);
        this.limitBytes = limitBytes;
        this.store = Store.declared(settings, limitBytes, Driver.LIMIT_BYTES);
    }

    public Handle declare(String node, Declaration what) {
        agents.computeIfAbsent(node, name -> new Agent(++lastId, addresses.getOrDefault(name, "127.0.0.1"), name));
        Handle handle = new Handle(node);
        handle.isPlain = what.role() == Declaration.Role.PLAIN;
        handles.put(handle.id, handle);
        handle.say(new Statement.Declare(handle.id, what));
        return handle;
    }

    /** The node's agent is to link from this address, and not by loopback. */
    public void place(String node, String address) {
        addresses.put(node, address);
    }

    void lose(String node) {
        handles.values().stream().filter(handle -> handle.node.equals(node)).forEach(Handle::disconnect);
        apply(new Command.LoseAgent(nowMillis, agents.get(node).id()));
        agents.remove(node);
    }

    void loseAll() {
        List.copyOf(agents.keySet()).forEach(this::lose);
    }

    /** The last word on each run that the node's agent has had. */
    Collection<RunResult> heardBy(String node) {
        return heard.getOrDefault(node, Map.of()).values();
    }

    void reset() {
        apply(new Command.Reset(nowMillis));
    }

    public void pass(long millis) {
        nowMillis += millis;
        apply(new Command.Tick(nowMillis));
    }

    Store store() {
        return store;
    }

    public StoreView view() {
        return store.view();
    }

    public void restore() {
        store = Store.fromBytes(store.toBytes(), settings, limitBytes, Driver.LIMIT_BYTES);
    }

    private void apply(Command command) {
        for (Effect effect : store.apply(command)) {
            if (effect instanceof Effect.Send send) {
                handleOf(send.connection()).replies.add(send.reply());
            } else if (effect instanceof Effect.Fence fence) {
                handleOf(fence.connection()).state = "fenced";
            } else if (effect instanceof Effect.Refuse refuse) {
                handleOf(refuse.connection()).state =
                        "refused " + refuse.reason().label();
            } else if (effect instanceof Effect.Tell tell) {
                hear(tell.agent(), tell.notice());
            }
        }
    }

    private void hear(int agent, Notice notice) {
        if (notice instanceof Notice.Seated seated) {
            handles.get(seated.declaration()).run = seated.run();
        } else if (notice instanceof Notice.Ready ready) {
            connect(handles.get(ready.declaration()));
        } else if (notice instanceof Notice.Declined declined) {
            handles.get(declined.declaration()).state = "declined";
        } else if (notice instanceof Notice.Refused refused) {
            handles.get(refused.declaration()).state = "refused " + refused.reason();
        } else if (notice instanceof Notice.CutOff cutOff) {
            handles.get(cutOff.declaration()).state = "cut off";
        } else if (notice instanceof Notice.Progress progress) {
            agents.values().stream()
                    .filter(one -> one.id() == agent)
                    .forEach(one -> heard.computeIfAbsent(one.host(), unused -> new TreeMap<>())
                            .put(progress.result().number(), progress.result()));
        }
    }

    private void connect(Handle handle) {
        handle.state = "ready";
        byConnection.add(handle);
        connections.put(handle, (long) byConnection.size());
        apply(new Command.Attach(nowMillis, byConnection.size(), agents.get(handle.node), handle.id));
        handle.call(new Request.Validate());
        handle.call(new Request.Ping(handle.id));
        if (!handle.isPlain) {
            handle.call(new Request.Add("init/", 1));
        }
    }

    private Handle handleOf(long connection) {
        return byConnection.get((int) connection - 1);
    }
}
