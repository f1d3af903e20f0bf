package dev.muster.internal.node.watch;

import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Position;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** What Python's faulthandler writes as a process crashes: the stack of each thread, the main one last. */
public final class CrashDump {
    private static final Pattern FRAME = Pattern.compile(" {2}File \"(.*)\", line (\\d{1,9}) in (.*)");
    private static final Pattern THREAD = Pattern.compile("(Current thread|Thread) 0x.*");
    private static final Pattern LIBRARY = Pattern.compile("-packages/|/lib/python[\\d.]+t?/|^<frozen ");

    private final List<CodeLine> frames = new ArrayList<>();
    private boolean isCut;
    private boolean hasCrashingThread;
    private boolean isComplete;

    public void add(String line) {
        Matcher frame = FRAME.matcher(line);
        if (THREAD.matcher(line).matches()) {
            // If a thread outside Python has crashed, as gloo's may, none is the current one.
            isComplete |= hasCrashingThread;
            hasCrashingThread |= line.startsWith("Current");
            if (!isComplete) {
                frames.clear();
                isCut = false;
            }
        } else if (!isComplete && frame.matches() && !frame.group(1).contains("/_muster_hook/")) {
            isCut = frames.size() == Position.Code.MOST_FRAMES;
            if (!isCut) {
                frames.add(new CodeLine(frame.group(1), Integer.parseInt(frame.group(2)), frame.group(3)));
            }
        }
    }

    /** Null if nothing was written. */
    public @Nullable Sample sample() {
        return frames.isEmpty()
                ? null
                : Sample.at(new Position.Code(
                        frames.stream()
                                .filter(frame -> !LIBRARY.matcher(frame.file()).find())
                                .findFirst()
                                .or(() -> frames.stream()
                                        .filter(frame -> !frame.file().contains("/torch/"))
                                        .findFirst())
                                .orElse(frames.get(0)),
                        List.copyOf(frames),
                        isCut));
    }
}
