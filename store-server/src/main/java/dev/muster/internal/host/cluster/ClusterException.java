package dev.muster.internal.host.cluster;

/** The cluster cannot do what was asked. The message is fit for the user. */
public final class ClusterException extends Exception {
    private final boolean passing;

    private ClusterException(String message, boolean passing) {
        super(message, null, false, false);
        this.passing = passing;
    }

    public static ClusterException refused(String message) {
        return new ClusterException(message, false);
    }

    public static ClusterException unavailable(String message) {
        return new ClusterException(message, true);
    }

    /** Whether the same request may succeed later. */
    public boolean isPassing() {
        return passing;
    }

    public String explanation() {
        return String.valueOf(getMessage());
    }
}
