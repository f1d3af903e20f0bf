package dev.muster.internal.explain.positions;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class GpuUseTest {
    @Test
    void withoutLocalRanksAGpuBelongsToTheRankThatHasNoOther() {
        GpuUse use = new GpuUse(List.of(holds(1, 0, -1, 0, 1), holds(1, 1, -1, 1)));

        assertThat(owners(use, 1, 0)).containsExactly(null, 1);
        assertThat(owners(use, 1, 1)).containsExactly((Integer) null);
    }

    @Test
    void ranksThatAllForgotToSetTheirDeviceAreOnLocalRankZeros() {
        GpuUse use = new GpuUse(List.of(holds(1, 5, 1, 0), holds(1, 4, 0, 0), holds(2, 9, 1, 0)));

        assertThat(owners(use, 1, 4)).containsExactly((Integer) null);
        assertThat(owners(use, 1, 5)).containsExactly(4);
        assertThat(owners(use, 2, 9)).containsExactly((Integer) null);
    }

    @Test
    void oneIndexMayNameDifferentGpus() {
        GpuUse use = new GpuUse(List.of(
                holds(1, 0, 0, 0), new Contexts(new RankId(1, 1), 1, List.of(new Contexts.Gpu(0, "GPU-other")))));

        assertThat(owners(use, 1, 1)).containsExactly((Integer) null);
    }

    private static Contexts holds(long run, int rank, int localRank, int... gpus) {
        return new Contexts(
                new RankId(run, rank),
                localRank,
                IntStream.of(gpus)
                        .mapToObj(gpu -> new Contexts.Gpu(gpu, "GPU-" + gpu))
                        .toList());
    }

    private static List<Integer> owners(GpuUse use, long run, int rank) {
        return use.of(new RankId(run, rank)).stream()
                .map(GpuUse.Held::ownerRank)
                .toList();
    }
}
