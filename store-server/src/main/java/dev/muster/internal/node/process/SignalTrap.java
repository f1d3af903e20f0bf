package dev.muster.internal.node.process;

/**
 * Keeps signals from ending this process, and records them. Java cannot catch QUIT, and Java code cannot run in a
 * signal handler. So the handler is the C library's {@code sigignore}: a signal that arrives sets itself to be ignored,
 * which /proc shows at once.
 */
final class SignalTrap {
    private final long self = ProcessHandle.current().pid();
    private final long handler = Libc.addressOf("sigignore");
    private volatile long armed;

    /** Also forgets that they have arrived. */
    synchronized void arm(long signals) {
        for (int signal : Signals.in(signals)) {
            Libc.signal(signal, handler);
        }
        armed |= signals;
    }

    long arrived() {
        long watched = armed;
        return watched & Proc.signals(self, "SigIgn:");
    }
}
