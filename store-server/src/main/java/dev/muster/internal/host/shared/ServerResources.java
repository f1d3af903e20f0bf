package dev.muster.internal.host.shared;

import dev.muster.internal.host.telemetry.Telemetry;
import java.util.function.IntSupplier;

/** What all the stores of a server share. */
public record ServerResources(
        ServerSettings settings,
        MemoryAccount.Totals memory,
        Admission admission,
        Telemetry telemetry,
        SpareMemory forPositions,
        IntSupplier adminPort) {
    public MemoryAccount newAccount() {
        return new MemoryAccount(memory, settings.maxStoreBytes(), settings.maxBytes());
    }
}
