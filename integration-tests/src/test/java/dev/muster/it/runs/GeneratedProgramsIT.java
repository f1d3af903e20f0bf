package dev.muster.it.runs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.it.support.Wait;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/**
 * Any program that passes on PyTorch's own store passes on Muster, reads the same values, and has nobody blamed.
 * {@code -Dprograms=N} plays the seeds from {@code -Dseed} on.
 */
@Slow
class GeneratedProgramsIT {
    private static final int PROGRAMS = Integer.getInteger("programs", 16);
    private static final int MOST_FAILURES_SHOWN = 5;

    /** Some programs hang on PyTorch's store. One that is only slow is lost to the comparison, and does no harm. */
    private static final Duration STOCK_LIMIT = Duration.ofSeconds(6);

    @RegisterExtension
    final Lab lab = new Lab();

    @Execution(CONCURRENT)
    @TorchTest(only = {"2.4", "2.14"})
    void whatPassesOnPyTorchsStorePassesOnMuster(Torch torch) {
        // Findings are read between steps, when nobody is behind, so they need no time of grace.
        MusterProcess muster = lab.muster("--stall-after", "50ms", "--lease-ports", Ports.range(8))
                .start();
        List<String> failures = new ArrayList<>();
        int compared = 0;
        for (int i = 0; i < PROGRAMS && failures.size() < MOST_FAILURES_SHOWN; i++) {
            Program program = ProgramGenerator.generate(Jobs.SEED + i, torch);
            Optional<List<List<String>>> values = valuesOnPyTorchsStore(program, torch);
            if (values.isPresent()) {
                compared++;
                differenceOn(muster, program, torch, values.get()).ifPresent(failures::add);
            }
        }
        System.out.printf("%s: compared %d programs, of which %d differed%n", torch, compared, failures.size());

        assertThat(failures)
                .withFailMessage("%n%s", String.join("\n\n", failures))
                .isEmpty();
        assertThat(compared).as("programs that passed on PyTorch's store").isGreaterThan(PROGRAMS / 2);
    }

    private static Optional<List<List<String>>> valuesOnPyTorchsStore(Program program, Torch torch) {
        Map<String, String> env = new HashMap<>(Map.of("MASTER_ADDR", "127.0.0.1", "MASTER_PORT", "" + Ports.free()));
        if (program.hasDriver()) {
            env.putAll(Map.of(
                    "DRIVER_HOSTS", "1", "TORCHELASTIC_USE_AGENT_STORE", "True", "TORCHELASTIC_RESTART_COUNT", "0"));
        }
        // Outside the try: a PyTorch that does not start says nothing about the program.
        Performance performance = new Performance(program, torch, env, STOCK_LIMIT);
        try (performance) {
            return Optional.of(program.steps().stream().map(performance::play).toList());
        } catch (AssertionError failure) {
            System.out.printf(
                    "%s: seed %d fails on PyTorch's store: %s%n", torch, program.seed(), failure.getMessage());
            return Optional.empty();
        }
    }

    /** Each program has a store of its own, so that one seed can be played again alone. */
    private static Optional<String> differenceOn(
            MusterProcess muster, Program program, Torch torch, List<List<String>> expected) {
        String store = "seed" + program.seed();
        Map<String, String> env = new HashMap<>(muster.agentEnv());
        env.put("MASTER_PORT", "" + muster.lease(store).getPort());
        int step = 0;
        try (Performance performance = new Performance(program, torch, env, Wait.PATIENCE)) {
            for (; step < expected.size(); step++) {
                assertThat(performance.play(program.steps().get(step))).isEqualTo(expected.get(step));
                assertThat(new Reported(muster, store).of("stale-worker", "duplicate-rank", "port-shared"))
                        .map(finding -> finding.get("kind").asString() + ": "
                                + finding.get("message").asString())
                        .isEmpty();
            }
            assertThat(muster.getJson("/api/v1/stores/" + store).findValues("fenced"))
                    .as("connections fenced in each run")
                    .isNotEmpty()
                    .allMatch(fenced -> fenced.asInt() == 0);
            return Optional.empty();
        } catch (AssertionError failure) {
            return Optional.of(program.upTo(step) + "\nOn Muster: "
                    + failure.getMessage().strip().replaceAll("\\s+", " "));
        } finally {
            muster.request("DELETE", "/api/v1/stores/" + store, "");
        }
    }
}
