package dev.muster.it.cluster;

import java.util.List;

/**
 * One recorded call of a store. Times are those of {@link System#nanoTime}, which is Python's monotonic clock too.
 *
 * @param answer null if none came, and empty for a {@code set}
 */
public record Call(
        String client, String method, String key, List<String> arguments, long began, long ended, String answer) {
    /** The end of a call that got no answer. It may take effect at any later time, or never. */
    static final long NEVER = Long.MAX_VALUE;

    Call answered(long at, String with) {
        return new Call(client, method, key, arguments, began, at, with);
    }

    boolean showsTheValue() {
        return answer != null && !method.equals("set");
    }
}
