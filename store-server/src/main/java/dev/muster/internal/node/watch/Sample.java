package dev.muster.internal.node.watch;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.positions.Clues;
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
 * One look that a process's hook has taken at it.
 *
 * @param counts null if it is in no group
 * @param clues of these, the hook gives only what it handles, what holds it and its unfinished collectives
 * @param glances a letter for each glance since the last sample, as {@link PaceTracker} reads them
 */
public record Sample(
        Position.@Nullable Counts counts,
        Position.@Nullable Call call,
        Position.Code code,
        Activity activity,
        Clues clues,
        String glances) {
    private static final int MOST_GLANCES = 100;

    /**
     * What its threads are doing.
     *
     * @param onGpu whether it uses NCCL, whose collectives return at once and are waited for in some later call
     * @param busy whether its thread has used the CPU since the last sample
     * @param idle whether all its threads together have used next to none
     * @param mayWait whether it is in a part of PyTorch that waits for collectives
     * @param inBackward whether that part is a backward pass, or DDP, on the CPU
     */
    public record Activity(boolean onGpu, boolean busy, boolean idle, boolean mayWait, boolean inBackward) {}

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
                fields.values().containsKey("groups") ? countsIn(fields) : null,
                fields.has("call") ? new Position.Call(fields.text("call"), fields.text("group"), peers) : null,
                lines.isEmpty()
                        ? Position.Code.HIDDEN
                        : new Position.Code(lines.get(0), lines.subList(1, lines.size()), fields.flag("cut")),
                new Activity(
                        fields.flag("on_gpu"),
                        fields.flag("busy"),
                        fields.flag("idle"),
                        fields.flag("may_wait"),
                        fields.flag("in_backward")),
                new Clues(0, fields.text("handling"), fields.text("held_by"), List.of(), operationsIn(fields), null),
                Text.cut(fields.text("glances"), MOST_GLANCES));
    }

    /** Of which only the code is known. */
    static Sample at(Position.Code code) {
        return new Sample(null, null, code, new Activity(false, false, false, false, false), Clues.NONE, "");
    }

    private static Position.Counts countsIn(JsonFields fields) {
        Map<String, Long> counts = new HashMap<>();
        for (int i = 0; i < Math.min(fields.list("groups").size(), Position.Counts.MOST_GROUPS); i++) {
            counts.put(
                    fields.list("groups").get(i),
                    Long.valueOf(fields.list("counts").get(i)));
        }
        return new Position.Counts(counts, fields.flag("exact"));
    }

    private static List<Clues.Operation> operationsIn(JsonFields fields) {
        return IntStream.range(0, Math.min(fields.list("op_names").size(), Clues.MOST_OPERATIONS))
                .mapToObj(i -> new Clues.Operation(
                        fields.list("op_groups").get(i),
                        Long.parseLong(fields.list("op_numbers").get(i)),
                        fields.list("op_names").get(i),
                        Long.parseLong(fields.list("op_elements").get(i)),
                        fields.list("op_types").get(i),
                        Boolean.parseBoolean(fields.list("op_started").get(i))))
                .toList();
    }

    Sample with(List<Clues.Loader> loaders) {
        return new Sample(
                counts,
                call,
                code,
                activity,
                new Clues(0, clues.handling(), clues.heldBy(), loaders, clues.operations(), null),
                glances);
    }

    Sample notIdle() {
        return new Sample(
                counts,
                call,
                code,
                new Activity(activity.onGpu, activity.busy, false, activity.mayWait, activity.inBackward),
                clues,
                glances);
    }

    /** Whether it is only a side thread that waits, as one does for a control message, while the rank's own computes. */
    private boolean worksBesideItsCall() {
        CodeLine outermost =
                code.stack().isEmpty() ? null : code.stack().get(code.stack().size() - 1);
        return call != null
                && !activity.busy
                && !activity.idle
                && outermost != null
                && outermost.file().endsWith("/threading.py");
    }

    boolean waitsForPeers() {
        return call != null || activity.mayWait || !clues.operations().isEmpty();
    }

    /** Its calls under way, whichever lines of them it is at. */
    List<String> functions() {
        return code.stack().stream()
                .map(frame -> frame.file() + ":" + frame.function())
                .toList();
    }

    /** Whether it is torchrun, asleep for its {@code --monitor-interval} between two looks at its workers. */
    boolean isBetweenLooksAtWorkers() {
        return code.stack().stream()
                .limit(1)
                .anyMatch(frame -> frame.function().equals("_invoke_run")
                        && frame.file().endsWith("/elastic/agent/server/api.py"));
    }

    boolean isInDataLoader() {
        return code.stack().stream().anyMatch(frame -> frame.file().endsWith("/utils/data/dataloader.py"));
    }

    Position.State state() {
        if (call != null) {
            return Position.State.IN_CALL;
        } else if (activity.inBackward && !activity.busy) {
            return Position.State.IN_BACKWARD;
        }
        // A thread that waits for a GPU spins, while one that waits for gloo sleeps.
        boolean mayWait = activity.onGpu
                ? activity.mayWait || activity.busy || !clues.operations().isEmpty()
                : activity.mayWait && !activity.busy;
        return mayWait ? Position.State.MAY_WAIT : Position.State.WORKING;
    }

    /** Whether the rank has moved. A loop of uncounted calls can look the same in every sample, so use of the CPU also counts as moving. */
    boolean hasMovedSince(Sample before) {
        return !Objects.equals(counts, before.counts)
                || !code.equals(before.code)
                || !Objects.equals(call, before.call)
                || worksBesideItsCall()
                || (activity.busy && !activity.onGpu && !wouldCountsShowProgress() && !hasIdledSince(before));
    }

    /** A loop that polls for a lock or a batch is idle too. One of sends and receives, which may go uncounted, is not. */
    boolean hasIdledSince(Sample before) {
        return activity.idle
                && call == null
                && Objects.equals(counts, before.counts)
                && Objects.equals(code.site(), before.code.site())
                && !(activity.mayWait && activity.busy);
    }

    private boolean wouldCountsShowProgress() {
        return call != null
                && (call.name().startsWith("new_")
                        || (counts != null
                                && counts.byGroup().containsKey(call.group())
                                && !call.isPointToPoint()
                                && !call.isBareWait()
                                && !call.name().equals("monitored_barrier")));
    }

    /** The flight recorder is read only during a wait, and what it said holds while the counts stay the same. */
    Sample withOperationsOf(Sample earlier) {
        return clues.operations().isEmpty()
                ? new Sample(
                        counts,
                        call,
                        code,
                        activity,
                        new Clues(
                                clues.idleMillis(),
                                clues.handling(),
                                clues.heldBy(),
                                clues.loaders(),
                                earlier.clues.operations(),
                                clues.fate()),
                        glances)
                : this;
    }
}
