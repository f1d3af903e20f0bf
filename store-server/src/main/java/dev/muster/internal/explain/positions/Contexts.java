package dev.muster.internal.explain.positions;

import java.util.List;

/**
 * The GPUs on which one rank holds a context.
 *
 * @param localRank negative if its launcher did not say
 */
public record Contexts(RankId holder, int localRank, List<Gpu> gpus) {
    public static final int MOST_GPUS = 64;

    /** Its index is as this process numbers it, within its {@code CUDA_VISIBLE_DEVICES}. */
    public record Gpu(int index, String uuid) {}

    public long bytes() {
        return 256
                + gpus.stream().mapToLong(gpu -> 128 + 2L * gpu.uuid.length()).sum();
    }
}
