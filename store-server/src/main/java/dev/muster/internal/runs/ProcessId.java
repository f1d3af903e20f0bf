package dev.muster.internal.runs;

import org.jspecify.annotations.Nullable;

/** A hint, never proof: containers share pids. Without a pid it stands for every such client of one address. */
record ProcessId(String address, @Nullable Integer pid) {
    boolean isKnown() {
        return pid != null;
    }
}
