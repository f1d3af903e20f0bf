package dev.muster.internal.web.api;

import dev.muster.internal.core.runs.Worker;
import org.jspecify.annotations.Nullable;

record WorkerJson(
        String address,
        int port,
        @Nullable Integer pid,
        @Nullable Integer rank,
        @Nullable String host) {
    static WorkerJson of(Worker worker) {
        return new WorkerJson(worker.address(), worker.port(), worker.pid(), worker.rank(), worker.host());
    }
}
