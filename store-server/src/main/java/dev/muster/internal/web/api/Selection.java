package dev.muster.internal.web.api;

import dev.muster.internal.core.store.StoreView;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** How much a caller wants: the length of lists, and only the connections of one rank or pid. */
public record Selection(
        int limit, @Nullable Integer rank, @Nullable Integer pid) {
    public static final int DEFAULT_LIMIT = 1000;
    public static final int MOST_LIMIT = 1_000_000;

    public static Selection upTo(int limit) {
        return new Selection(limit, null, null);
    }

    /** A low limit is meant to drop detail, not whole stores or findings. */
    Selection outer() {
        return new Selection(Math.max(limit, DEFAULT_LIMIT), rank, pid);
    }

    <T, J> List<J> first(List<T> items, Function<T, J> describe) {
        return items.stream().limit(limit).map(describe).toList();
    }

    boolean cuts(List<?> items) {
        return items.size() > limit;
    }

    List<StoreView.Connection> pick(List<StoreView.Connection> connections) {
        return rank == null && pid == null
                ? connections
                : connections.stream()
                        .filter(one -> rank == null || rank.equals(one.worker().rank()))
                        .filter(one -> pid == null || pid.equals(one.worker().pid()))
                        .toList();
    }
}
