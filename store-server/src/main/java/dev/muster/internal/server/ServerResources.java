package dev.muster.internal.server;

import java.util.function.IntSupplier;

/** What all the stores of a server share. */
record ServerResources(
        ServerSettings settings,
        MemoryAccount.Totals memory,
        Admission admission,
        Telemetry telemetry,
        Allowance forPositions,
        IntSupplier adminPort) {
    MemoryAccount newAccount() {
        return new MemoryAccount(memory, settings.maxStoreBytes(), settings.maxBytes());
    }
}
