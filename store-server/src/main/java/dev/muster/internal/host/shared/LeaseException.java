package dev.muster.internal.host.shared;

import org.jspecify.annotations.Nullable;

/** A lease or a link could not be given, or a lease released. */
public final class LeaseException extends Exception {
    public enum Kind {
        DISABLED,
        BAD_NAME,
        CONFLICT,
        EXHAUSTED,
        DRAINING,
        NO_QUORUM
    }

    private final Kind kind;

    public LeaseException(Kind kind, String message) {
        super(message);
        this.kind = kind;
    }

    /** Throws unless a lease that exists will do for a job that asks for this size. */
    public static void requireSize(String name, @Nullable Integer leased, @Nullable Integer wanted)
            throws LeaseException {
        if (wanted != null && !wanted.equals(leased)) {
            throw new LeaseException(
                    Kind.CONFLICT,
                    "job " + name + " is leased with " + (leased == null ? "no world size" : "world size " + leased)
                            + "; release it first, or use another name");
        }
    }

    public Kind kind() {
        return kind;
    }
}
