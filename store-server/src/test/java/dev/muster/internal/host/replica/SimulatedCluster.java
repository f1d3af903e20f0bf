package dev.muster.internal.host.replica;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.host.telemetry.Telemetry;
import dev.muster.protocol.RequestDecoder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Predicate;

/** Three replicas on one log, with a leader that changes at the simulation's whim. Raft itself is taken as right. */
final class SimulatedCluster {
    static final long DEAD_AFTER_MILLIS = 600_000;

    final Telemetry telemetry = new Telemetry();
    final List<byte[]> log = new ArrayList<>();
    long nowMillis = 1_700_000_000_000L;
    boolean hasLease = true;
    Sequencer sequencer;

    /** Those of the next leader. */
    SharedSettings settings;

    Predicate<String> isFollowOn = ErrorTexts::isFollowOn;

    private final Replica[] replicas = new Replica[3];
    private final int[] applied = new int[replicas.length];
    private final ArrayDeque<Runnable> tasks = new ArrayDeque<>();
    private int leader;
    private byte[] inFlight;
    private Runnable whenApplied;

    SimulatedCluster(SharedSettings settings) {
        this(settings, List.of());
    }

    /** On a log that earlier leaders have begun. */
    SimulatedCluster(SharedSettings settings, List<Entry> earlier) {
        this.settings = settings;
        earlier.forEach(entry -> log.add(entry.toBytes()));
        Arrays.setAll(replicas, unused -> Replica.durable(new History()));
        elect(0, false);
    }

    static SharedSettings settings(long rejoinGraceMillis, long maxBytes, int maxJobs, boolean appliesRepeats) {
        return new SharedSettings(
                SharedSettings.forJobs(rejoinGraceMillis, 1 << 20, 1000, 100),
                new RequestDecoder.Limits(1000, 1 << 20, 1000),
                100,
                maxJobs,
                maxBytes,
                maxBytes,
                appliesRepeats);
    }

    Replica leader() {
        return replicas[leader];
    }

    /** The old leader's last entry may have reached a majority, though nobody was told. */
    void elect(int next, boolean keepsLastEntry) {
        if (sequencer != null) {
            sequencer.stop();
        }
        if (inFlight != null && keepsLastEntry) {
            log.add(inFlight);
        }
        inFlight = null;
        leader = next;
        catchUp(next);
        sequencer = new Sequencer(
                leader(),
                new SimulatedLog(),
                telemetry,
                new Sequencer.Terms(new Step.Lead(settings, "cluster"), 30_000, DEAD_AFTER_MILLIS, isFollowOn));
    }

    /** Returns whether there was anything to do. */
    boolean runTask() {
        Runnable task = tasks.poll();
        if (task != null) {
            task.run();
        }
        return task != null;
    }

    boolean commit() {
        if (inFlight == null) {
            return false;
        }
        log.add(inFlight);
        inFlight = null;
        catchUp(leader);
        whenApplied.run();
        return true;
    }

    void pass(long millis) {
        nowMillis += millis;
        sequencer.tick();
    }

    /** A follower goes on from its own snapshot, in a new JVM as it were. */
    void restart(int member) {
        if (member != leader) {
            Replica fresh = Replica.durable(new History());
            fresh.readFrom(new StateReader(StateWriter.toBytes(replicas[member]::writeTo)));
            replicas[member] = fresh;
        }
    }

    void catchUp(int member) {
        for (; applied[member] < log.size(); applied[member]++) {
            replicas[member].apply(applied[member], Entry.fromBytes(log.get(applied[member])));
        }
    }

    void requireAllAlike() {
        for (int member = 0; member < replicas.length; member++) {
            catchUp(member);
            assertThat(StateWriter.toBytes(replicas[member]::writeTo))
                    .isEqualTo(StateWriter.toBytes(leader()::writeTo));
            assertThat(replicas[member].usedBytes()).isEqualTo(leader().usedBytes());
        }
    }

    private final class SimulatedLog implements Log {
        @Override
        public long nowMillis() {
            return nowMillis;
        }

        @Override
        public void append(Entry entry, Runnable then) {
            assertThat(inFlight).as("one entry at a time").isNull();
            inFlight = entry.toBytes();
            assertThat(inFlight.length).isLessThan(1 << 20);
            whenApplied = then;
        }

        @Override
        public boolean holdsLease() {
            return hasLease;
        }

        @Override
        public void soon(Runnable task) {
            tasks.add(task);
        }

        @Override
        public List<String> members() {
            return List.of();
        }
    }
}
