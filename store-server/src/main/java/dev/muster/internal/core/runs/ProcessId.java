package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Identifies a process by address and pid. This is only a hint, because containers can share both. Without a pid it
 * stands for all clients at that address that sent none.
 */
public record ProcessId(String address, @Nullable Integer pid) {
    public boolean isKnown() {
        return pid != null;
    }

    // A record's generated equals and hashCode use method handles, which are slow until the JIT compiles them, and
    // every join calls both often.
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof ProcessId that && Objects.equals(pid, that.pid) && address.equals(that.address);
    }

    /** Hosts have neighbouring addresses and their ranks neighbouring pids, so a small factor would collide. */
    @Override
    public int hashCode() {
        return address.hashCode() * 1_000_003 + Objects.hashCode(pid);
    }

    public void writeTo(StateWriter out) {
        out.text(address).optional(pid, out::integer);
    }

    public static ProcessId read(StateReader in) {
        return new ProcessId(in.text(), in.optional(in::integer));
    }
}
