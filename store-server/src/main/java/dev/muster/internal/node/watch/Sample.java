package dev.muster.internal.node.watch;

import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.node.common.JsonFields;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One look that a rank's watcher has taken at it.
 *
 * @param onGpu whether it uses NCCL, whose collectives return at once and are waited for in some later call
 * @param busy whether its thread has used the CPU since the last sample
 * @param mayWait whether it is in a part of PyTorch that waits for collectives
 * @param inBackward whether that part is a backward pass, or DDP, on the CPU
 */
public record Sample(
        Position.Counts counts,
        Position.@Nullable Call call,
        Position.Code code,
        boolean onGpu,
        boolean busy,
        boolean mayWait,
        boolean inBackward) {
    /** Throws a {@link RuntimeException} if the fields are not the hook's. */
    public static Sample of(JsonFields fields) {
        List<CodeLine> lines = IntStream.range(0, Math.min(fields.list("files").size(), 1 + Position.Code.MOST_FRAMES))
                .mapToObj(i -> new CodeLine(
                        fields.list("files").get(i),
                        Integer.parseInt(fields.list("lines").get(i)),
                        fields.list("functions").get(i)))
                .toList();
        List<Integer> peers = fields.list("peers").stream()
                .limit(Position.Call.MOST_PEERS)
                .map(Integer::valueOf)
                .toList();
        return new Sample(
                countsIn(fields),
                fields.has("call") ? new Position.Call(fields.text("call"), fields.text("group"), peers) : null,
                lines.isEmpty()
                        ? Position.Code.HIDDEN
                        : new Position.Code(lines.get(0), lines.subList(1, lines.size()), fields.flag("cut")),
                fields.flag("on_gpu"),
                fields.flag("busy"),
                fields.flag("may_wait"),
                fields.flag("in_backward"));
    }

    public static Position.Counts countsIn(JsonFields fields) {
        Map<String, Long> counts = new HashMap<>();
        for (int i = 0; i < Math.min(fields.list("groups").size(), Position.Counts.MOST_GROUPS); i++) {
            counts.put(
                    fields.list("groups").get(i),
                    Long.valueOf(fields.list("counts").get(i)));
        }
        return new Position.Counts(counts, fields.flag("exact"));
    }

    Position.State state() {
        if (call != null) {
            return Position.State.IN_CALL;
        } else if (inBackward && !busy) {
            return Position.State.IN_BACKWARD;
        }
        // A thread that waits for a GPU spins, while one that waits for gloo sleeps.
        return (onGpu ? mayWait || busy : mayWait && !busy) ? Position.State.MAY_WAIT : Position.State.WORKING;
    }

    /**
     * Whether the rank has moved. A loop of uncounted calls can look the same in every sample, so use of the CPU also
     * counts as moving.
     */
    boolean hasMovedSince(Sample before) {
        return !counts.equals(before.counts)
                || !code.equals(before.code)
                || !Objects.equals(call, before.call)
                || (busy && !onGpu && !wouldCountsShowProgress());
    }

    private boolean wouldCountsShowProgress() {
        return call != null
                && (call.name().startsWith("new_")
                        || (counts.byGroup().containsKey(call.group())
                                && !call.isPointToPoint()
                                && !call.isBareWait()
                                && !call.name().equals("monitored_barrier")));
    }
}
