package dev.muster.internal.host.shared;

import dev.muster.internal.core.store.StoreView;
import java.util.concurrent.CompletableFuture;

/** A store as the admin port sees it. Any thread may use it. */
public interface ServedStore {
    String name();

    /** Zero for a job's store. */
    int port();

    boolean leased();

    CompletableFuture<StoreView> view();

    CompletableFuture<Void> reset();
}
