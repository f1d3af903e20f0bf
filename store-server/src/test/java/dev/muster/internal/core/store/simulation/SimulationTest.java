package dev.muster.internal.core.store.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/** {@code -Dseeds=100000} runs more seeds. {@code -Dseed=N} runs one, and prints every message. */
class SimulationTest {
    @Test
    void generatedJobsKeepTheInvariants() {
        Long only = Long.getLong("seed");
        if (only != null) {
            play(only, new Simulation(only, true, situation -> {}, System.out::println));
            return;
        }
        Map<String, Integer> reached = new TreeMap<>();
        long seeds = Long.getLong("seeds", 3000);
        for (long seed = 0; seed < seeds; seed++) {
            play(seed, new Simulation(seed, true, situation -> reached.merge(situation, 1, Integer::sum), null));
        }
        System.out.println(seeds + " seeds reached " + reached);
        assertThat(reached)
                .containsKeys("member-left", "reinitialised", "superseded", "world-full", "dump-signal", "abandoned")
                .containsKeys("fence", "stale worker", "job on its own", "job beside leftovers", "undecidable job");
    }

    @Test
    void aFlatKeyspaceBreaksThem() {
        assertThatThrownBy(() -> {
                    for (long seed = 0; seed < 20; seed++) {
                        new Simulation(seed, false, situation -> {}, null).run();
                    }
                })
                .hasMessageContaining(Invariant.NO_KEY_OF_ANOTHER_RUN_IS_READ.name());
    }

    @Test
    void aSeedRepeatsExactly() {
        for (long seed = 0; seed < 20; seed++) {
            assertThat(traceOf(seed)).isNotEmpty().isEqualTo(traceOf(seed));
        }
    }

    private static List<String> traceOf(long seed) {
        List<String> trace = new ArrayList<>();
        new Simulation(seed, true, situation -> {}, trace::add).run();
        return trace;
    }

    private static void play(long seed, Simulation simulation) {
        try {
            simulation.run();
        } catch (AssertionError | RuntimeException e) {
            throw new AssertionError("-Dseed=" + seed + ": " + e.getMessage() + "\n" + simulation.plan(), e);
        }
    }
}
