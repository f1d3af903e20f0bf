package dev.muster.internal.host.replica;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.store.Store;
import dev.muster.internal.core.store.StoreSettings;
import dev.muster.protocol.RequestDecoder;
import java.util.List;

/**
 * The flags that decide answers. Each leader puts its own in the log, so that all members apply one entry alike.
 *
 * @param appliesRepeats switches deduplication off, for the test that shows the need for it
 */
public record SharedSettings(
        StoreSettings store,
        RequestDecoder.Limits requests,
        int maxConnections,
        int maxJobs,
        long maxBytes,
        long maxStoreBytes,
        boolean appliesRepeats) {

    /** A job's store needs only these settings. The others concern inferred runs. */
    public static StoreSettings forJobs(long rejoinGraceMillis, int maxValueBytes, int maxQueueLength, int maxRuns) {
        return new StoreSettings(
                true, null, rejoinGraceMillis, 0, List.of(), false, maxValueBytes, maxQueueLength, maxRuns);
    }

    Store newStore() {
        return Store.declared(store, maxStoreBytes, maxBytes);
    }

    Store readStore(StateReader in) {
        return Store.read(in, store, maxStoreBytes, maxBytes);
    }

    void writeTo(StateWriter out) {
        out.number(store.rejoinGraceMillis())
                .number(store.maxValueBytes())
                .number(store.maxQueueLength())
                .number(store.maxRuns());
        out.number(requests.keyBytes()).number(requests.valueBytes()).number(requests.keysPerRequest());
        out.number(maxConnections)
                .number(maxJobs)
                .number(maxBytes)
                .number(maxStoreBytes)
                .flag(appliesRepeats);
    }

    static SharedSettings read(StateReader in) {
        return new SharedSettings(
                forJobs(in.number(), in.integer(), in.integer(), in.integer()),
                new RequestDecoder.Limits(in.integer(), in.integer(), in.integer()),
                in.integer(),
                in.integer(),
                in.number(),
                in.number(),
                in.flag());
    }
}
