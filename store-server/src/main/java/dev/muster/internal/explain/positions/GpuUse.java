package dev.muster.internal.explain.positions;

import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Which ranks of a job hold contexts on which GPUs, and whose each GPU is. */
public final class GpuUse {
    public static final GpuUse NONE = new GpuUse(List.of());

    /** The owner is null unless the GPU is another rank's. */
    public record Held(int index, String uuid, @Nullable Integer ownerRank) {}

    private record InRun(long run, String uuid) {}

    private final Map<RankId, Contexts> byRank = new HashMap<>();
    private final Map<InRun, Integer> owners = new HashMap<>();

    /**
     * A rank owns its only GPU, or else the one that its local rank names. If two ranks claim a GPU, one that uses no
     * other GPU wins, then one whose local rank matches, then the lower rank.
     */
    public GpuUse(Collection<Contexts> all) {
        List<Contexts> byClaim = all.stream()
                .sorted(Comparator.comparing((Contexts one) -> one.gpus().size() > 1)
                        .thenComparing(one -> one.gpus().stream().noneMatch(gpu -> gpu.index() == one.localRank()))
                        .thenComparingInt(one -> one.holder().rank()))
                .toList();
        for (Contexts one : byClaim) {
            byRank.put(one.holder(), one);
            one.gpus().stream()
                    .filter(gpu -> one.gpus().size() == 1 || gpu.index() == one.localRank())
                    .forEach(gpu -> owners.putIfAbsent(
                            new InRun(one.holder().run(), gpu.uuid()),
                            one.holder().rank()));
        }
    }

    public List<Held> of(RankId rank) {
        Contexts its = byRank.get(rank);
        return its == null
                ? List.of()
                : its.gpus().stream()
                        .map(gpu -> {
                            Integer owner = owners.get(new InRun(rank.run(), gpu.uuid()));
                            return new Held(gpu.index(), gpu.uuid(), Objects.equals(owner, rank.rank()) ? null : owner);
                        })
                        .toList();
    }
}
