package dev.muster.internal.node.watch;

import dev.muster.internal.node.common.JsonFields;
import java.util.Locale;

/**
 * What a process's hook takes it to be, before it has asked for a store.
 *
 * @param toldRank negative if nobody has named one
 */
public record Identity(Part part, int toldRank) {
    public enum Part {
        LOADER,
        LAUNCHER,
        /** Its parent has started it as a rank. */
        CHILD,
        /** Any rank that it has is from a variable, which it may only have inherited. */
        OTHER
    }

    static final Identity UNKNOWN = new Identity(Part.OTHER, -1);

    public static Identity of(JsonFields fields) {
        return fields.has("part")
                ? new Identity(Part.valueOf(fields.text("part").toUpperCase(Locale.ROOT)), fields.number("told_rank"))
                : UNKNOWN;
    }
}
