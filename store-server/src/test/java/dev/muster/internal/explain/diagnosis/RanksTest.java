package dev.muster.internal.explain.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RanksTest {
    private static Ranks ranks(int... ranks) {
        return Ranks.of(IntStream.of(ranks));
    }

    @Test
    void foldsUnsortedAndRepeatedRanks() {
        Ranks ranks = ranks(7, 3, 0, 1, 2, 5, 4, 3);
        assertThat(ranks).hasToString("ranks 0-5,7");
        assertThat(ranks.count()).isEqualTo(7);
        assertThat(ranks(4)).hasToString("rank 4");
        assertThat(ranks().fold(10)).isEmpty();
    }

    @Test
    void saysWhenItCutsTheRanges() {
        assertThat(ranks(0, 2, 4).fold(3)).isEqualTo("0,2,4");
        assertThat(ranks(0, 2, 4).fold(2)).isEqualTo("0,2,...");
    }

    @Test
    void findsGaps() {
        assertThat(ranks(1, 2, 5).gapsUpTo(7).fold(10)).isEqualTo("0,3-4,6-7");
        assertThat(ranks(0, 9).gapsUpTo(3).fold(10)).isEqualTo("1-3");
        assertThat(ranks(0, 1).gapsUpTo(1).isEmpty()).isTrue();
    }

    @Test
    void theWidestGapCostsNothing() {
        Ranks gaps = ranks(0, Integer.MAX_VALUE).gapsUpTo(Integer.MAX_VALUE);
        assertThat(gaps.count()).isEqualTo(Integer.MAX_VALUE - 1);
        assertThat(gaps.first(3)).containsExactly(1, 2, 3);
    }
}
