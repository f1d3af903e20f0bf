package dev.muster.internal.process;

import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** Ends processes: TERM, then KILL, looking again and again, as they may fork. */
final class Ending {
    private static final long GRACE_NANOS = TimeUnit.SECONDS.toNanos(3);
    /** A killed process takes a while to give back much memory, or a GPU. */
    private static final long KILL_PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(10);

    private static final long POLL_MILLIS = 20;
    private static final int MOST_REMEMBERED = 100_000;

    private final Supplier<List<Proc>> remaining;
    private final Set<String> signalled = new HashSet<>();
    private final Set<String> forbidden = new HashSet<>();

    Ending(Supplier<List<Proc>> remaining) {
        this.remaining = remaining;
    }

    /** Of these processes and their descendants, which are followed after their parents have ended. */
    static Ending ofTrees(Collection<String> identities) {
        Set<String> known = new HashSet<>(identities);
        return new Ending(() -> {
            ProcessTable table = new ProcessTable();
            List<Proc> alive = table.withDescendants(table.find(known)).stream()
                    .filter(process -> !process.dead())
                    .toList();
            known.clear();
            alive.forEach(process -> known.add(process.identity()));
            return alive;
        });
    }

    Supervisor.Sweep run(BooleanSupplier hurry) {
        long graceEnd = System.nanoTime() + GRACE_NANOS;
        List<Proc> left = remaining.get();
        while (canEndAny(left) && System.nanoTime() - graceEnd < 0 && !hurry.getAsBoolean()) {
            askToEnd(left);
            left = lookAgain();
        }
        // Rounds count too, so that time spent suspended does not use up the patience.
        long giveUp = System.nanoTime() + KILL_PATIENCE_NANOS;
        for (int round = 0; canEndAny(left) && (round < 2 || System.nanoTime() - giveUp < 0); round++) {
            left.forEach(process -> send(process, Signals.KILL));
            left = lookAgain();
        }
        List<Proc> survivors = left.stream().filter(process -> !process.dead()).toList();
        survivors.forEach(survivor -> signalled.remove(survivor.identity()));
        return new Supervisor.Sweep(
                signalled.size(), survivors.stream().map(Proc::pid).toList());
    }

    private void askToEnd(List<Proc> left) {
        // What a process starts after its TERM is likely its way of cleaning up.
        Set<Long> cleaningUp = left.stream()
                .filter(process -> signalled.contains(process.identity()))
                .map(Proc::pid)
                .collect(Collectors.toCollection(HashSet::new));
        for (Proc process : left) {
            if (cleaningUp.contains(process.pid()) || cleaningUp.contains(process.parent())) {
                cleaningUp.add(process.pid());
            } else {
                send(process, Signals.TERM);
                send(process, Signals.CONT);
            }
        }
    }

    private void send(Proc process, int signal) {
        if (!process.dead()) {
            Set<String> outcome = process.signal(signal) ? signalled : forbidden;
            if (outcome.size() < MOST_REMEMBERED) {
                outcome.add(process.identity());
            }
        }
    }

    private boolean canEndAny(List<Proc> left) {
        return left.stream().anyMatch(process -> !forbidden.contains(process.identity()));
    }

    private List<Proc> lookAgain() {
        Pause.millis(POLL_MILLIS);
        return remaining.get();
    }
}
