package dev.muster.internal.node.common;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.FindingLayout;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The agent's own lines. A thread of their own writes them, as a full pipe must not stall the store. Thread-safe. */
public final class Console {
    private static final int MOST_QUEUED = 1024;
    private static final long FLUSH_SECONDS = 5;

    private final Consumer<String> out;
    private final Set<String> said = Recent.set(MOST_QUEUED);
    private final ThreadPoolExecutor writer = new ThreadPoolExecutor(
            1,
            1,
            0,
            TimeUnit.SECONDS,
            new ArrayBlockingQueue<>(MOST_QUEUED),
            new DefaultThreadFactory("console", true),
            new ThreadPoolExecutor.DiscardOldestPolicy());

    public Console(Consumer<String> out) {
        this.out = out;
        // Later the job may have used up the limit on threads.
        writer.prestartCoreThread();
    }

    public void say(String line) {
        writer.execute(() -> out.accept("muster: " + Text.printable(line) + "\n"));
    }

    /** In one write, so that no rank's output comes between its lines. */
    public void sayFinding(String kind, FindingLayout finding) {
        writer.execute(() -> {
            String label = Text.printable(kind);
            out.accept(Stream.concat(finding.details().stream(), Stream.of(finding.next()))
                    .map(line -> "muster:   " + Text.printable(line) + "\n")
                    .collect(Collectors.joining(
                            "",
                            "muster: " + (Terminal.ERR.hasColour() ? Terminal.Style.RED.paint(label) : label) + ": "
                                    + Text.printable(finding.headline()) + "\n",
                            "")));
        });
    }

    public synchronized void sayOnce(String line) {
        if (!line.isEmpty() && said.add(line)) {
            say(line);
        }
    }

    public void close() throws InterruptedException {
        writer.shutdown();
        writer.awaitTermination(FLUSH_SECONDS, TimeUnit.SECONDS);
    }
}
