package dev.muster.internal.node.process;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Tells a kill for lack of memory from any other SIGKILL, by the count that the kernel keeps for this job's control group. */
public final class OutOfMemoryKills {
    private static final Pattern COUNT = Pattern.compile("(?m)^oom_kill (\\d+)$");
    private static final Pattern MEMBERSHIP = Pattern.compile("(?m)^\\d+:(|[^:]*\\bmemory\\b[^:]*):/(.*)$");

    private final @Nullable Path file;
    private long accountedFor;
    private long lastCount;

    public OutOfMemoryKills() {
        this(Path.of("/sys/fs/cgroup"), read(Path.of("/proc/self/cgroup")));
    }

    OutOfMemoryKills(Path groups, String memberships) {
        this.file = MEMBERSHIP
                .matcher(memberships)
                .results()
                .flatMap(group -> group.group(1).isEmpty()
                        ? candidates(groups, group.group(2), "memory.events")
                        : candidates(groups.resolve("memory"), group.group(2), "memory.oom_control"))
                .filter(Files::isReadable)
                .findFirst()
                .orElse(null);
        accountedFor = lastCount = count();
    }

    /** Call it every second. A kill that no process has claimed by the second call was of some other process. */
    public void age() {
        accountedFor = Math.max(accountedFor, lastCount);
        lastCount = count();
    }

    /** Whether a recent kill is unaccounted for. If so, it no longer is. */
    public boolean claim() {
        boolean isNew = count() > accountedFor;
        accountedFor += isNew ? 1 : 0;
        return isNew;
    }

    /** From its own group upwards, as a container sees that at the top, and not every group counts its memory. */
    private static Stream<Path> candidates(Path top, String group, String name) {
        return Stream.iterate(top.resolve(group), folder -> folder != null && folder.startsWith(top), Path::getParent)
                .map(folder -> folder.resolve(name));
    }

    private long count() {
        Matcher found = COUNT.matcher(file == null ? "" : read(file));
        return found.find() ? Long.parseLong(found.group(1)) : 0;
    }

    private static String read(Path path) {
        try {
            return Files.readString(path, StandardCharsets.ISO_8859_1);
        } catch (IOException e) {
            return "";
        }
    }
}
