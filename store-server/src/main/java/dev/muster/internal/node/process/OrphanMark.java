package dev.muster.internal.node.process;

/**
 * Tells the command's orphans from unrelated ones, such as those of a child that this pid had before it became a JVM.
 * The kernel makes this process the parent of both, and does not record where they came from. The mark is a value of
 * the limit on file locks: every descendant inherits it, even with an empty environment, and Linux has not enforced
 * that limit since 2.4.
 */
final class OrphanMark {
    private static final int RLIMIT_LOCKS = 10;
    private static final long BASE = 1L << 40;

    private final long value;

    /** Marks this process, and so its children from now on. If that fails, no orphan counts as the command's. */
    OrphanMark(long self) {
        value = BASE + self;
        long[] limit = new long[2];
        if (Libc.getrlimit(RLIMIT_LOCKS, limit) == 0) {
            Libc.setrlimit(RLIMIT_LOCKS, new long[] {value, limit[1]});
        }
    }

    boolean isOn(long pid) {
        return Proc.value(pid, "limits", "Max file locks").equals(Long.toString(value));
    }
}
