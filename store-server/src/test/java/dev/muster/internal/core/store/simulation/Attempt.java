package dev.muster.internal.core.store.simulation;

import static dev.muster.internal.core.store.simulation.Invariant.APPLICATION_KEYS_LAST_FOR_THE_JOB;
import static dev.muster.internal.core.store.simulation.Invariant.NO_HEALTHY_JOB_IS_FENCED;
import static dev.muster.internal.core.store.simulation.Invariant.NO_HEALTHY_JOB_IS_SPLIT;
import static dev.muster.internal.core.store.simulation.Invariant.NO_KEY_OF_ANOTHER_RUN_IS_READ;

import dev.muster.internal.core.store.simulation.Plan.Fate;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** One job from its start to its fate. It judges what its ranks are told, unless the wire could not decide. */
final class Attempt {
    private static final long LATE_MILLIS = 600_000;
    private static final long PATIENCE_MILLIS = 60_000;
    /** Long enough for the survivors of a crash to run into whatever blocks them. */
    private static final long SETTLE_MILLIS = 15_000;

    final Plan plan;
    final Plan.Job job;
    final Wire wire;
    final Random chance;
    final List<Group> groups = new ArrayList<>();
    final List<Rank> ranks = new ArrayList<>();
    boolean decidable;
    boolean failed;

    private final int number;
    private int finished;

    Attempt(int number, Plan plan, Wire wire, Random chance, boolean decidable) {
        this.number = number;
        this.plan = plan;
        this.job = plan.jobs().get(number);
        this.wire = wire;
        this.chance = chance;
        this.decidable = decidable;
        for (int cycle = 0; cycle < job.cycles(); cycle++) {
            groups.add(new Group(this + " cycle " + cycle, job.size()));
        }
    }

    /** Returns when a user or a launcher would start the next job. */
    void run() {
        if (job.falseStart()) {
            Wire.Connection lost = new Rank(this, chance.nextInt(job.size()), pid(job.size())).startFalsely();
            wire.runUntil(() -> lost.gone, PATIENCE_MILLIS);
        }
        int late = job.lateRank() ? chance.nextInt(job.size()) : -1;
        for (int rank = 0; rank < job.size(); rank++) {
            ranks.add(new Rank(this, rank, pid(rank)));
            ranks.get(rank).runJob(rank == late ? LATE_MILLIS : chance.nextInt(200));
        }
        if (job.fate() == Fate.CRASHES || job.fate() == Fate.IS_RESTARTED) {
            ranks.get(chance.nextInt(job.size())).crashAtAnyStep();
        }
        boolean ended =
                wire.runUntil(() -> failed || finished == job.size(), PATIENCE_MILLIS + (late < 0 ? 0 : LATE_MILLIS));
        NO_HEALTHY_JOB_IS_SPLIT.check(ended || !decidable, () -> this + " hangs");
        if (!ended) {
            ranks.forEach(Rank::exit);
        } else if (failed && job.fate() == Fate.CRASHES) {
            wire.runFor(SETTLE_MILLIS);
        } else if (failed) {
            wire.runUntil(() -> ranks.stream().allMatch(rank -> rank.stopped), PATIENCE_MILLIS);
        } else if (job.fate() == Fate.REPORTS_FAILURE && plan.nccl() && plan.sendsPid()) {
            failed = true;
            ranks.get(0).reportFailure();
        }
        wire.runFor(2L * Wire.MOST_LATENCY_MILLIS);
    }

    void finished(Rank rank) {
        finished++;
        if (job.fate() == Fate.FREEZES) {
            rank.stopped = true;
        } else if (job.fate() != Fate.REPORTS_FAILURE) {
            rank.exit();
        }
    }

    void crashed(Rank victim) {
        victim.exit();
        failed = !victim.finished;
        for (Rank rank : failed ? ranks : List.<Rank>of()) {
            int reaction = job.fate() == Fate.IS_RESTARTED ? 0 : chance.nextInt(3);
            if (reaction == 0) {
                wire.after(chance.nextInt(500), rank::exit);
            } else if (reaction == 1) {
                wire.after(chance.nextInt(500), () -> rank.stopped = true);
            }
        }
    }

    void readFormationKey(Rank reader, Group group, String value) {
        NO_KEY_OF_ANOTHER_RUN_IS_READ.check(
                !decidable || value.equals(group.token) || (failed && value.isEmpty()),
                () -> reader + " read '" + value + "' in " + group.token);
    }

    void counted(Rank rank, long count) {
        NO_KEY_OF_ANOTHER_RUN_IS_READ.check(
                !decidable || count <= job.size(), () -> rank + " was number " + count + " at the barrier");
    }

    void sawDumpSignal(Rank rank) {
        NO_KEY_OF_ANOTHER_RUN_IS_READ.check(!decidable || failed, () -> rank + " saw the dump signal");
    }

    void readApplicationKey(Rank reader, String value) {
        APPLICATION_KEYS_LAST_FOR_THE_JOB.check(
                !decidable || failed || value.equals(toString()), () -> reader + " read '" + value + "'");
    }

    void fenced(Rank rank) {
        NO_HEALTHY_JOB_IS_FENCED.check(!decidable || failed, () -> rank + " was fenced");
    }

    @Override
    public String toString() {
        return "job " + number;
    }

    private int pid(int index) {
        return 100 * (number + 1) + index;
    }
}
