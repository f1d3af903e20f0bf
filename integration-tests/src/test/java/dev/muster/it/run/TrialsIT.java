package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.SharedHosts.Way;
import dev.muster.it.support.Child;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Two trials of one command form their groups at the same time, and each gets its own sum. */
class TrialsIT {
    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    @AfterAll
    static void nobodyWasBlamed() {
        HOSTS.assertNoFindings();
    }

    @TorchTest(
            usually = {"1.9", "2.4", "2.14"},
            with = {"BARE", "WRAPPED"})
    void trialsThatScanForAPortNeverMix(Torch torch, Way way) {
        assertOwnSums(HOSTS.on(0, torch, way), List.of(), "processes", "spawns", "threads");
    }

    /** These mix on PyTorch's own store. */
    @TorchTest(usually = {"1.9", "2.4", "2.14"})
    void twoSpawnCallsOnOnePortNeverMix(Torch torch) {
        assertOwnSums(HOSTS.wrapped(0, torch), List.of("--fixed"), "spawns", "threads");
    }

    private void assertOwnSums(Machine machine, List<String> flags, String... styles) {
        List<Child> programs = Stream.of(styles)
                .map(style -> machine.python(lab, "run/two_trials.py", style, HOSTS.port(), flags)
                        .named(style)
                        .start())
                .toList();

        for (Child program : programs) {
            assertThat(program.awaitSuccess().lines().filter(line -> line.startsWith("sum of ")))
                    .as("%s", program)
                    .containsExactlyInAnyOrder("sum of A0: 2", "sum of A1: 2", "sum of B0: 200", "sum of B1: 200");
        }
    }
}
