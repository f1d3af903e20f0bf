package dev.muster.internal.node.process;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Passes on each signal, and says whether it was sent to this process alone or to its whole group. To tell them apart
 * it keeps a witness: a child in the same process group that blocks every signal. A signal sent to the group, or to
 * every process of a job, stays pending in the witness, where /proc shows it.
 */
final class SignalRelay {
    interface Recipient {
        void receive(int signal, boolean wentToGroup);
    }

    private static final long POLL_MILLIS = 100;
    /** How long to wait so that a sender which signals one pid after another has reached the witness too. */
    private static final long SETTLE_MILLIS = 50;

    private static final long KEYBOARD = Signals.setOf(Signals.INT, Signals.QUIT);
    private static final long ENDING = Signals.setOf(Signals.INT, Signals.TERM);

    /** Schedulers send these ahead of a job's end, so that it can save and exit. */
    private static final long WARNING = Signals.setOf(Signals.USR1, Signals.USR2, Signals.XCPU);

    interface Start {
        long spawn() throws StartException;
    }

    private final Children children;
    private final Recipient recipient;
    private final JvmAttach attach = new JvmAttach();
    private final SignalTrap trap = new SignalTrap();
    private final CompletableFuture<Void> started = new CompletableFuture<>();
    private final long ignored;
    private Helper witness;
    /** Signals that await their turn, and that an earlier witness saw. */
    private long witnessed;

    private long everArrived;
    private long interrupts;
    private boolean wasAskedToEnd;
    private long lastRequestNanos;
    private @Nullable Long lastWarningNanos;
    private boolean closed;

    /** Leaves the inherited signals ignored, as the command can only inherit that from this process. */
    SignalRelay(Children children, long ignored, Recipient recipient) throws StartException {
        this.children = children;
        this.recipient = recipient;
        this.ignored = ignored;
        witness = newWitness();
        ignoreInherited();
        trap.arm(Signals.RELAYED & ~ignored);
        Thread thread = new Thread(this::run, "signals");
        thread.setDaemon(true);
        thread.start();
    }

    long arrived() {
        return trap.arrived();
    }

    /** @param early signals that arrived before there was a command to get them */
    void start(long early) {
        // The command may have a handler even for these.
        trap.arm(Signals.RELAYED & ignored);
        relay(early, early);
        started.complete(null);
    }

    synchronized boolean wasAskedToStop() {
        return ((everArrived | withoutAttach(trap.arrived()) | pendingInWitness()) & Signals.STOPPING & ~ignored) != 0;
    }

    /** How often Ctrl-C or its like has been handed on. */
    synchronized long interrupts() {
        return interrupts;
    }

    /** Whether INT or TERM came within this time. A hang-up does not count, because it need not mean "stop". */
    synchronized boolean wasAskedToEndWithin(Duration time) {
        return wasAskedToEnd && System.nanoTime() - lastRequestNanos < time.toNanos();
    }

    synchronized boolean wasWarnedWithin(Duration time) {
        return (trap.arrived() & WARNING) != 0
                || (lastWarningNanos != null && System.nanoTime() - lastWarningNanos < time.toNanos());
    }

    /** For a later start of the command, which can inherit an ignored signal only from this process. */
    synchronized void whileInheritedSignalsAreIgnored(Start start) throws StartException {
        ignoreInherited();
        try {
            long early = start.spawn();
            relay(early, early);
        } finally {
            trap.arm(Signals.RELAYED & ignored);
        }
    }

    private void ignoreInherited() {
        for (int signal : Signals.in(ignored & (Signals.RELAYED | Signals.setOf(Signals.PIPE, Signals.XFSZ)))) {
            Libc.signal(signal, Libc.SIG_IGN);
        }
    }

    /** Hands on what has arrived by now. */
    void catchUp() {
        if (trap.arrived() != 0) {
            Pause.millis(SETTLE_MILLIS);
            synchronized (this) {
                relay(trap.arrived(), 0);
            }
        }
    }

    /** No witness is started after this. */
    synchronized void close() {
        closed = true;
    }

    private void run() {
        started.join();
        while (true) {
            Pause.millis(POLL_MILLIS);
            catchUp();
        }
    }

    private synchronized void relay(long trapped, long missedByCommand) {
        if (closed || trapped == 0) {
            return;
        }
        long arrived = withoutAttach(trapped);
        everArrived |= arrived;
        // In this order, a signal to the group that comes meanwhile is trapped again, and one of the witnesses sees it.
        trap.arm(trapped);
        long seen = witnessed | replaceWitness();
        witnessed = seen & trap.arrived();
        for (int signal : Signals.in(arrived)) {
            recipient.receive(signal, (seen & ~missedByCommand & Signals.setOf(signal)) != 0);
        }
        interrupts += Long.bitCount(arrived & KEYBOARD & ~ignored);
        if ((arrived & ENDING & ~ignored) != 0) {
            wasAskedToEnd = true;
            lastRequestNanos = System.nanoTime();
        }
        if ((arrived & WARNING) != 0) {
            lastWarningNanos = System.nanoTime();
        }
        if (arrived != trapped) {
            attach.accept();
        }
    }

    private long withoutAttach(long signals) {
        long quit = Signals.setOf(Signals.QUIT);
        return (signals & quit) != 0 && attach.isRequested() ? signals & ~quit : signals;
    }

    /** Starts a new witness, and returns the signals pending in the old one. That is the only way to clear them. */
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
