package dev.muster.internal.host.cluster;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.ratis.util.FileUtils;

/**
 * Where Ratis keeps snapshots. It receives one into a folder of its own under {@code tmp}, moves {@code sm} aside, and
 * moves the new folder into that place.
 *
 * @param group the folder of the member's Raft group
 */
record SnapshotFiles(Path group) {
    /** The name of a snapshot that this member is still writing. */
    static final String UNFINISHED = "unfinished";

    private static final String SET_ASIDE = "sm.tmp";

    /** The folder with the last whole snapshot. A crash between the two moves leaves only the one that was set aside. */
    Path lastWhole() {
        List<Path> aside = setAside();
        return Files.exists(usual()) || aside.isEmpty() ? usual() : aside.get(aside.size() - 1);
    }

    /** Undoes what a crash left half done. Call it before Ratis starts. */
    void tidy() throws IOException {
        if (!lastWhole().equals(usual())) {
            Files.move(lastWhole(), usual());
        }
        Files.deleteIfExists(usual().resolve(UNFINISHED));
        for (Path folder : setAside()) {
            FileUtils.deleteFully(folder);
        }
        FileUtils.deleteFully(arriving());
    }

    /** Ratis would put them in the old snapshot's place, and purge the log, while they are only in memory. */
    void forceArrived() throws IOException {
        Disk.forceAll(arriving());
    }

    /** Deletes what broken transfers have left. Only the newest can still be under way. */
    void dropAbandoned() throws IOException {
        Map<Path, Long> begun = new HashMap<>();
        Disk.list(arriving())
                .forEach(transfer -> begun.put(transfer, transfer.toFile().lastModified()));
        long newest = begun.values().stream().max(Long::compare).orElse(0L);
        for (Map.Entry<Path, Long> transfer : begun.entrySet()) {
            if (transfer.getValue() < newest) {
                FileUtils.deleteFully(transfer.getKey());
            }
        }
    }

    private Path usual() {
        return group.resolve("sm");
    }

    private Path arriving() {
        return group.resolve("tmp");
    }

    private List<Path> setAside() {
        return Disk.list(group).stream()
                .filter(folder -> folder.getFileName().toString().startsWith(SET_ASIDE))
                .toList();
    }
}
