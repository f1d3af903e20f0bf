package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Why and when a run closed, and the worker that caused it, if one did. */
public record Ending(Reason reason, long atMillis, @Nullable Worker cause) {
    public enum Reason {
        MEMBER_LEFT("a worker left"),
        REINITIALISED("a worker initialised again"),
        SUPERSEDED("a new connection began forming the group again"),
        WORLD_FULL("one more worker than --world-size came"),
        DUMP_SIGNAL("NCCL's watchdog reported a failure"),
        SEAT_EMPTY("no worker replaced one that had left, within --rejoin-grace"),
        ABANDONED("every worker left before it had met the others"),
        RESET("the store was reset"),
        // These four are known only under muster run.
        COMPLETED("every rank finished"),
        FAILED("a rank failed"),
        STOPPED("its ranks were stopped"),
        UNFORMED("its ranks gave up before all had come");

        private final String description;

        Reason(String description) {
            this.description = description;
        }

        public String label() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }

        public String description() {
            return description;
        }
    }

    public void writeTo(StateWriter out) {
        out.text(reason.name()).number(atMillis).optional(cause, worker -> worker.writeTo(out));
    }

    public static Ending read(StateReader in) {
        return new Ending(Reason.valueOf(in.text()), in.number(), in.optional(() -> Worker.read(in)));
    }
}
