package dev.muster.internal.web.api;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.causes.KeptStack;
import dev.muster.internal.explain.diagnosis.FoldedStack;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.positions.CodeLine;
import java.util.List;
import org.jspecify.annotations.Nullable;

public record StackJson(
        long run,
        int rankCount,
        String rankRanges,
        String note,
        @Nullable String call,
        List<Line> frames,
        boolean framesCut,
        List<WorkerJson> workers,
        boolean workersCut) {

    public record Line(String file, int line, String function) {
        static Line of(CodeLine frame) {
            return new Line(Text.printable(frame.file()), frame.line(), Text.printable(frame.function()));
        }
    }

    static StackJson of(KeptStack stack, long run, Selection wanted) {
        return new StackJson(
                run,
                stack.rankCount(),
                stack.rankRanges(),
                stack.note(),
                stack.call(),
                stack.frames().stream().map(Line::of).toList(),
                stack.framesCut(),
                wanted.first(stack.workers(), WorkerJson::of),
                wanted.cuts(stack.workers()) || stack.workers().size() < stack.rankCount());
    }

    static StackJson of(FoldedStack stack, Selection wanted) {
        return new StackJson(
                stack.run(),
                stack.workers().size(),
                Json.ranges(Ranks.of(stack.workers())),
                stack.note(),
                stack.call() == null ? null : Text.printable(stack.call()),
                stack.code().stack().stream().map(Line::of).toList(),
                stack.code().cut(),
                wanted.first(stack.workers(), WorkerJson::of),
                wanted.cuts(stack.workers()));
    }
}
