package dev.muster.internal.server;

/** A lease could not be given or released. */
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

    public Kind kind() {
        return kind;
    }
}
