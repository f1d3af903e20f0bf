package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;

import dev.muster.it.support.Child;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Follows processes that outlive the one that a test started, and ends them afterwards. A lab cannot find them. */
final class Orphans implements AfterEachCallback {
    private final List<ProcessHandle> found = new ArrayList<>();

    /** The number in the line {@code NAME=NUMBER}. */
    long pid(Child output, String name) {
        awaitLine(output, name + "=");
        long pid = Long.parseLong(output.find(name + "=(\\d+)"));
        ProcessHandle.of(pid).ifPresent(found::add);
        return pid;
    }

    List<Long> pids(Child output, String... names) {
        return List.of(names).stream().map(name -> pid(output, name)).toList();
    }

    /** Even if the child has ended. */
    static void awaitLine(Child output, String text) {
        eventually("a line with '" + text + "'").until(() -> output.output().contains(text));
    }

    static void awaitEnd(List<Long> pids) {
        eventually("the end of " + pids).until(() -> pids.stream().noneMatch(Shells::isRunning));
    }

    @Override
    public void afterEach(ExtensionContext context) {
        found.forEach(ProcessHandle::destroyForcibly);
    }
}
