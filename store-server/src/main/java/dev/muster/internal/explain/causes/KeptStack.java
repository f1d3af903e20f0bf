package dev.muster.internal.explain.causes;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.FoldedStack;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.positions.CodeLine;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A {@link FoldedStack} from the moment of a failure, cut down for the report and the history. All its text is printable. */
public record KeptStack(
        int rankCount,
        String rankRanges,
        String note,
        @Nullable String call,
        List<CodeLine> frames,
        boolean framesCut,
        List<Worker> workers) {
    private static final int MOST_FRAMES = 24;
    private static final int MOST_WORKERS = 4;
    private static final int MOST_RANGES = 32;

    public KeptStack {
        rankRanges = shown(rankRanges);
        note = shown(note);
        call = call == null ? null : shown(call);
        framesCut |= frames.size() > MOST_FRAMES;
        frames = frames.stream()
                .limit(MOST_FRAMES)
                .map(line -> new CodeLine(shown(line.file()), line.line(), shown(line.function())))
                .toList();
        workers = workers.stream()
                .limit(MOST_WORKERS)
                .map(one -> new Worker(
                        shown(one.address()),
                        one.port(),
                        one.pid(),
                        one.rank(),
                        one.host() == null ? null : shown(one.host())))
                .toList();
    }

    static KeptStack of(FoldedStack stack) {
        List<CodeLine> frames = stack.code().stack();
        CodeLine site = stack.code().site();
        // A framework's frames can fill the room, and the user's own line says most.
        if (site != null
                && frames.size() > MOST_FRAMES
                && !frames.subList(0, MOST_FRAMES).contains(site)) {
            frames = Stream.concat(frames.stream().limit(MOST_FRAMES - 1), Stream.of(site))
                    .toList();
        }
        return new KeptStack(
                stack.workers().size(),
                Ranks.of(stack.workers()).fold(MOST_RANGES),
                stack.note(),
                stack.call(),
                frames,
                stack.code().cut() || frames.size() < stack.code().stack().size(),
                stack.workers());
    }

    /** About what it takes to keep. */
    public long chars() {
        return 100L * workers.size()
                + rankRanges.length()
                + note.length()
                + frames.stream()
                        .mapToLong(line ->
                                40L + line.file().length() + line.function().length())
                        .sum();
    }

    void writeTo(StateWriter out) {
        out.number(rankCount).unicode(rankRanges).unicode(note).optional(call, out::unicode);
        out.each(frames, line -> out.unicode(line.file()).number(line.line()).unicode(line.function()))
                .flag(framesCut);
        out.each(workers, worker -> worker.writeTo(out));
    }

    static KeptStack read(StateReader in) {
        return new KeptStack(
                in.integer(),
                in.unicode(),
                in.unicode(),
                in.optional(in::unicode),
                in.list(() -> new CodeLine(in.unicode(), in.integer(), in.unicode())),
                in.flag(),
                in.list(() -> Worker.read(in)));
    }

    private static String shown(String text) {
        return Text.cut(Text.printable(text), 250);
    }
}
