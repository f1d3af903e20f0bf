package dev.muster.internal.process;

import java.util.List;

/**
 * Passes on each signal that the command did not get itself. A witness tells which those are: a child in the same
 * process group that blocks every signal, so that one sent to the group, or to every process of a job, stays pending.
 */
final class Relay {
    private static final long POLL_MILLIS = 100;
    /** For a sender that goes from pid to pid to reach the witness too. */
    private static final long SETTLE_MILLIS = 50;

    private static final long KEYBOARD = Signals.setOf(Signals.INT, Signals.QUIT);

    private final Children children;
    private final Trap trap = new Trap();
    private final long ignored;
    private Helper witness;
    /** Signals that await their turn, and that an earlier witness saw. */
    private long witnessed;

    private long everArrived;
    private long interrupts;
    private boolean closed;

    /** Leaves the inherited signals ignored, as the command can only inherit that from this process. */
    Relay(Children children, long ignored) throws StartException {
        this.children = children;
        this.ignored = ignored;
        witness = newWitness();
        for (int signal : Signals.in(ignored & (Signals.RELAYED | Signals.setOf(Signals.PIPE, Signals.XFSZ)))) {
            Libc.signal(signal, Libc.SIG_IGN);
        }
        trap.arm(Signals.RELAYED & ~ignored);
    }

    long arrived() {
        return trap.arrived();
    }

    /** @param early signals that arrived before there was a command to get them */
    void start(long early) {
        // The command may have a handler even for these.
        trap.arm(Signals.RELAYED & ignored);
        Thread thread = new Thread(() -> run(early), "signals");
        thread.setDaemon(true);
        thread.start();
    }

    synchronized boolean wasAskedToStop() {
        return ((everArrived | trap.arrived() | pendingInWitness()) & Signals.STOPPING & ~ignored) != 0;
    }

    /** How often Ctrl-C or its like has arrived, passed on yet or not. */
    synchronized long interrupts() {
        return interrupts + Long.bitCount(trap.arrived() & KEYBOARD & ~ignored);
    }

    /** No witness is started after this. */
    synchronized void close() {
        closed = true;
    }

    private void run(long early) {
        relay(early, early);
        while (true) {
            Pause.millis(POLL_MILLIS);
            long arrived = trap.arrived();
            if (arrived != 0) {
                Pause.millis(SETTLE_MILLIS);
                relay(arrived, 0);
            }
        }
    }

    private synchronized void relay(long arrived, long missedByCommand) {
        if (closed || arrived == 0) {
            return;
        }
        everArrived |= arrived;
        interrupts += Long.bitCount(arrived & KEYBOARD & ~ignored);
        // In this order, a signal to the group that comes meanwhile is trapped again, and one of the witnesses sees it.
        trap.arm(arrived);
        long seen = witnessed | replaceWitness();
        witnessed = seen & trap.arrived();
        long delivered = children.isCommandInOwnGroup() ? seen & ~missedByCommand : 0;
        for (int signal : Signals.in(arrived & ~delivered)) {
            children.signalCommand(signal);
        }
    }

    /** Returns what the old one saw. Nothing else clears a pending signal. */
    private long replaceWitness() {
        Helper next;
        try {
            next = newWitness();
        } catch (StartException outOfProcesses) {
            return pendingInWitness();
        }
        long pending = pendingInWitness();
        children.killHelper(witness.pid());
        Libc.close(witness.pipe());
        witness = next;
        return pending;
    }

    private long pendingInWitness() {
        return Proc.signals(witness.pid(), "ShdPnd:");
    }

    private Helper newWitness() throws StartException {
        return Helper.start(children, List.of("cat"), new Environment(List.of()), Signals.ALL, false);
    }
}
