package dev.muster.internal.core.store.simulation;

import static dev.muster.internal.core.store.simulation.Invariant.NOTHING_IS_LEFT;
import static dev.muster.internal.core.store.simulation.Invariant.NO_HEALTHY_WORKER_IS_STALE;

import dev.muster.internal.core.runs.RunEvent;
import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.testing.Driver;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/** Plays one seed's jobs against a store, one after the other, and then lets everyone leave. */
final class Simulation {
    private static final long STALE_GRACE_MILLIS = 30_000;

    private final Random chance;
    private final Plan plan;
    private final Driver driver;
    private final Wire wire;
    private final Consumer<String> reached;
    private final List<Attempt> attempts = new ArrayList<>();
    private Attempt running;

    /**
     * @param reached is told of each situation that came up
     * @param trace is told of every message, unless null
     */
    Simulation(long seed, boolean inferRuns, Consumer<String> reached, Consumer<String> trace) {
        // Random's first draws are alike for neighbouring seeds.
        this.chance = new Random(new SplittableRandom(seed).nextLong());
        this.plan = Plan.draw(chance);
        this.reached = reached;
        Integer size = plan.sizeKnown() ? plan.jobs().get(0).size() : null;
        StoreSettings settings =
                new StoreSettings(inferRuns, size, 0, STALE_GRACE_MILLIS, List.of(), false, 1 << 20, 100, 1000);
        this.driver = new Driver(settings, event -> {
            if (trace != null) {
                trace.accept(event.toString());
            }
            if (event instanceof RunEvent.Closed closed) {
                reached.accept(closed.ending().reason().label());
            } else if (event instanceof RunEvent.Fenced) {
                reached.accept("fence");
            }
        });
        this.wire = new Wire(driver, chance, trace);
    }

    Plan plan() {
        return plan;
    }

    void run() {
        for (int number = 0; number < plan.jobs().size(); number++) {
            boolean decidable = isDecidable(plan.jobs().get(number).size());
            if (!decidable) {
                attempts.forEach(earlier -> earlier.decidable = false);
            }
            boolean crowded = wire.connections.stream().anyMatch(connection -> !connection.gone);
            reached.accept(!decidable ? "undecidable job" : crowded ? "job beside leftovers" : "job on its own");
            running = new Attempt(number, plan, wire, chance, decidable);
            wire.after(chance.nextInt(1000), this::lookForStaleWorkers);
            running.run();
            if (decidable && running.groups.get(0).isWhole()) {
                attempts.forEach(earlier -> earlier.groups.forEach(Group::superseded));
            }
            attempts.add(running);
            lookForStaleWorkers();
        }
        attempts.forEach(attempt -> attempt.ranks.forEach(Rank::exit));
        wire.runFor(60_000);
        checkThatNothingIsLeft();
    }

    private boolean isDecidable(int size) {
        for (Wire.Connection connection : wire.connections) {
            if (!connection.gone && !connection.owner.attempt.decidable) {
                return false;
            }
        }
        return attempts.stream()
                .flatMap(attempt -> attempt.groups.stream())
                .allMatch(group -> group.canBeToldFrom(size, plan));
    }

    private void lookForStaleWorkers() {
        for (StoreView.Run run : driver.view().runs()) {
            for (StoreView.Connection member : run.members()) {
                Wire.Connection connection =
                        wire.connections.get(member.worker().port());
                if (member.standing() == StoreView.Standing.STALE && !connection.closed) {
                    reached.accept("stale worker");
                    NO_HEALTHY_WORKER_IS_STALE.check(
                            connection.owner.attempt != running || running.failed || !running.decidable,
                            () -> connection.owner + " on " + connection.port);
                }
            }
        }
    }

    private void checkThatNothingIsLeft() {
        StoreView end = driver.view();
        NOTHING_IS_LEFT.check(
                end.connections() == 0 && end.keys() == 0 && end.runs().isEmpty() && end.bytes() == 0,
                () -> end.keys() + " keys, " + end.runs().size() + " runs and " + end.bytes() + " bytes");
        NOTHING_IS_LEFT.check(driver.store().nextDeadlineMillis() == Timers.NEVER, () -> "a timer");
    }
}
