package dev.muster.internal.core.store.programs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.core.store.programs.Comparison.Harmed;
import dev.muster.internal.core.store.programs.Comparison.Outcome;
import dev.muster.internal.core.store.programs.Comparison.Same;
import dev.muster.internal.core.store.programs.Comparison.Undecidable;
import dev.muster.internal.testing.Driver;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** {@code -Dprograms=N} goes on until N programs have been compared, from the seed {@code -Dseed}. */
class GeneratedProgramsTest {
    @Test
    void whatPassesOnPyTorchsStorePassesOnMuster() {
        Comparison comparison = new Comparison(Comparison::driverFor);
        Map<String, Integer> tally = new TreeMap<>();
        long first = Long.getLong("seed", 0);
        long seed = first;
        for (long left = Long.getLong("programs", 20_000); left > 0; seed++) {
            Program program = Generator.draw(seed);
            Outcome outcome = comparison.of(program);
            if (outcome instanceof Harmed) {
                Program small = comparison.shrink(program);
                throw new AssertionError("-Dseed=" + seed + " shrinks to " + small + "\n" + comparison.of(small));
            }
            tally.merge(
                    outcome instanceof Undecidable undecidable
                            ? undecidable.limit().name()
                            : outcome.getClass().getSimpleName(),
                    1,
                    Integer::sum);
            left -= outcome instanceof Same ? 1 : 0;
        }
        System.out.println((seed - first) + " programs: " + tally);
        assertThat(tally.get("Same"))
                .as("the limits must not swallow the programs")
                .isGreaterThanOrEqualTo((int) (seed - first - 100) * 2 / 5);
    }

    @Test
    void itFindsAndShrinksTheHarmOfAStoreWithoutRuns() {
        StoreSettings flat =
                new StoreSettings(false, null, 0, Driver.STALL_MILLIS, List.of(), false, 1 << 20, 100, 1000);
        Comparison comparison = new Comparison(program -> new Driver(flat, event -> {}));

        Program harmed = LongStream.range(0, 5000)
                .mapToObj(Generator::draw)
                .filter(program -> comparison.of(program) instanceof Harmed)
                .findFirst()
                .orElseThrow();

        Program small = comparison.shrink(harmed);
        assertThat(comparison.of(small)).isInstanceOf(Harmed.class);
        assertThat(small.steps()).hasSizeLessThan(Math.min(8, harmed.steps().size()));
    }
}
