package dev.muster.internal.runs;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.LinkedHashSet;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;

class UsuallyOneTest {
    @Test
    void behavesAsTheSetThatItStandsFor() {
        Random random = new Random(1);
        Set<Integer> expected = new LinkedHashSet<>();
        Set<Integer> actual = new UsuallyOne<>(LinkedHashSet::new);
        for (int step = 0; step < 2000; step++) {
            Integer item = random.nextInt(3);
            switch (random.nextInt(5)) {
                case 0, 1 -> assertThat(actual.add(item)).isEqualTo(expected.add(item));
                case 2, 3 -> assertThat(actual.remove(item)).isEqualTo(expected.remove(item));
                default -> {
                    actual.clear();
                    expected.clear();
                }
            }
            assertThat(actual).hasSameSizeAs(expected).containsExactlyElementsOf(expected);
            assertThat(actual.contains(item)).isEqualTo(expected.contains(item));
        }
    }
}
