package dev.muster.internal.cli.reap;

import dev.muster.internal.cli.reap.ProcFs.Life;
import dev.muster.internal.cli.reap.ReapPlan.Target;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/** Ends processes: TERM, then KILL for those that outlast a grace. */
final class Reaper {
    private static final Duration KILL_WAIT = Duration.ofSeconds(10);
    private static final long POLL_MILLIS = 20;

    enum Outcome {
        /** Listed only, for whichever reason. */
        STALE,
        SPARED,
        /** It ended, or let go of the connection, before any signal. */
        GONE,
        TERMINATED,
        KILLED,
        /** Still alive: it is another user's, or is stuck in the kernel, as in a GPU driver. */
        SURVIVED;

        String label() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    private final ProcFs proc;
    private final ReapPlan plan;

    Reaper(ProcFs proc, ReapPlan plan) {
        this.proc = proc;
        this.plan = plan;
    }

    Map<Life, Outcome> end(List<Target> targets, Duration grace) throws InterruptedException {
        Map<Life, Outcome> outcomes = new HashMap<>();
        Map<Life, ProcessHandle> signalled = new HashMap<>();
        for (Target target : targets) {
            Life life = target.process().life();
            // A handle never signals a later process with the same pid. Taking it before the check below ensures that
            // the process which is signalled is the one that was checked.
            Optional<ProcessHandle> handle = ProcessHandle.of(life.pid());
            ProcFs.LocalProcess now = proc.reread(life);
            if (handle.isEmpty() || now == null || !now.sockets().contains(target.socket())) {
                outcomes.put(life, Outcome.GONE);
            } else if (plan.ownReasonToSpare(now, target.connection()) != null) {
                outcomes.put(life, Outcome.SPARED);
            } else if (life.stopped()
                    ? handle.get().destroyForcibly()
                    : handle.get().destroy()) {
                // A stopped process would never act on TERM.
                outcomes.put(life, life.stopped() ? Outcome.KILLED : Outcome.TERMINATED);
                signalled.put(life, handle.get());
            } else {
                outcomes.put(life, proc.isAlive(life) ? Outcome.SURVIVED : Outcome.GONE);
            }
        }
        dropEnded(signalled, grace);
        signalled.forEach((life, handle) -> {
            handle.destroyForcibly();
            outcomes.put(life, Outcome.KILLED);
        });
        dropEnded(signalled, KILL_WAIT);
        signalled.keySet().forEach(life -> outcomes.put(life, Outcome.SURVIVED));
        return outcomes;
    }

    private void dropEnded(Map<Life, ProcessHandle> signalled, Duration patience) throws InterruptedException {
        long startNanos = System.nanoTime();
        while (true) {
            signalled.keySet().removeIf(life -> !proc.isAlive(life));
            if (signalled.isEmpty()
                    || Duration.ofNanos(System.nanoTime() - startNanos).compareTo(patience) >= 0) {
                return;
            }
            Thread.sleep(POLL_MILLIS);
        }
    }
}
