package dev.muster.internal.testing;

import dev.muster.internal.core.lifetimes.Launches;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.RunEvent;
import dev.muster.internal.core.store.Command;
import dev.muster.internal.core.store.Effect;
import dev.muster.internal.core.store.Store;
import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.Diagnosis;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/** Sends commands to a store, on a clock that moves only when told, and hands each effect to its connection. */
public final class Driver {
    public static final long STALL_MILLIS = 30_000;
    public static final long LIMIT_BYTES = 1 << 30;

    public interface Listener {
        void replied(Reply reply);

        /** The reason is null for a fence. */
        void closed(Refusal reason);
    }

    private final StoreSettings settings;
    private final Consumer<RunEvent> events;
    private final Map<Long, Listener> listeners = new HashMap<>();
    private Store store;
    private BiConsumer<Command, List<Effect>> tap = (command, effects) -> {};
    private long nowMillis;
    private long lastId;

    public Driver(StoreSettings settings, Consumer<RunEvent> events) {
        this.settings = settings;
        this.events = events;
        this.store = new Store(settings, LIMIT_BYTES, LIMIT_BYTES);
    }

    public static StoreSettings settings(
            Integer worldSize, long rejoinGraceMillis, boolean adoptWorkers, String... keepPrefixes) {
        return new StoreSettings(
                true,
                worldSize,
                rejoinGraceMillis,
                STALL_MILLIS,
                List.of(keepPrefixes),
                adoptWorkers,
                1 << 20,
                100,
                1000);
    }

    public Store store() {
        return store;
    }

    public long nowMillis() {
        return nowMillis;
    }

    public void tap(BiConsumer<Command, List<Effect>> observer) {
        tap = observer;
    }

    public long connect(String address, int port, Listener listener) {
        listeners.put(++lastId, listener);
        apply(new Command.Connect(
                nowMillis,
                lastId,
                address,
                port,
                settings.adoptWorkers() ? new Launches.Endpoint("10.0.0.1", 29500) : null));
        return lastId;
    }

    public void send(long connection, Request request) {
        apply(new Command.Receive(nowMillis, connection, request, 0));
    }

    public void disconnect(long connection) {
        apply(new Command.Disconnect(nowMillis, connection));
    }

    public void reset() {
        apply(new Command.Reset(nowMillis));
    }

    public void advanceTo(long millis) {
        nowMillis = Math.max(nowMillis, millis);
        if (store.nextDeadlineMillis() <= nowMillis) {
            apply(new Command.Tick(nowMillis));
        }
    }

    public StoreView view() {
        apply(new Command.Tick(nowMillis));
        return store.view();
    }

    public List<Finding> findings() {
        return Diagnosis.of("default", view(), STALL_MILLIS);
    }

    /** Goes on with a copy that was read from the store's bytes. */
    public void restore() {
        store = Store.fromBytes(store.toBytes(), settings, LIMIT_BYTES, LIMIT_BYTES);
    }

    private void apply(Command command) {
        List<Effect> effects = store.apply(command);
        tap.accept(command, effects);
        for (Effect effect : effects) {
            if (effect instanceof Effect.Send send) {
                listeners.get(send.connection()).replied(send.reply());
            } else if (effect instanceof Effect.Fence fence) {
                listeners.get(fence.connection()).closed(null);
            } else if (effect instanceof Effect.Refuse refuse) {
                listeners.get(refuse.connection()).closed(refuse.reason());
            } else if (effect instanceof Effect.Report report) {
                events.accept(report.event());
            }
        }
    }
}
