package dev.muster.internal.web.api;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.muster.internal.core.store.StoreView;
import org.jspecify.annotations.Nullable;

record ConnectionJson(
        @JsonUnwrapped WorkerJson worker,
        String role,
        String standing,
        String condition,
        long connectedAtMillis,
        WaitJson.@Nullable One waiting) {

    static ConnectionJson of(StoreView.Connection connection, Condition condition) {
        StoreView.Wait wait = connection.waiting();
        return new ConnectionJson(
                WorkerJson.of(connection.worker()),
                Json.label(connection.role()),
                Json.label(connection.standing()),
                Json.label(condition),
                connection.connectedAtMillis(),
                wait == null ? null : WaitJson.One.of(wait));
    }
}
