package dev.muster.internal.node.process;

/**
 * Tells the command's orphans from those of a stranger, such as a child that this pid had before it became a JVM: the
 * kernel hands over both, and keeps no record of where they came from. The mark is a value of the limit on file locks,
 * which every descendant inherits, even with an empty environment, and which Linux has not enforced since 2.4.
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
