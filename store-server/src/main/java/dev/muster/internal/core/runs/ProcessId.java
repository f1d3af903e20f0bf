package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A hint, never proof: containers share pids. Without a pid it stands for every such client of one address. */
public record ProcessId(String address, @Nullable Integer pid) {
    public boolean isKnown() {
        return pid != null;
    }

    // A record's own two go through method handles, which are slow until compiled, and each join calls them often.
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
