package dev.muster.internal.explain.history;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Optional;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A file of a {@link HistoryFolder}, as its name describes it: {@code TIME-COMMAND[.MACHINE-PID].KIND}.
 *
 * @param writer null unless it is a draft
 */
record SavedFile(Path path, String commandId, @Nullable Writer writer, Kind kind) {
    private static final Pattern NAME = Pattern.compile("\\d{13,}-([\\w-]+)(?:\\.(\\w+)-(\\d{1,9}))?(\\..+)");

    enum Kind {
        QUIET(".jsonl"),
        TROUBLED(".trouble.jsonl"),
        /** What a command has recorded so far. One that ends in good order removes it. */
        DRAFT(".draft.jsonl"),
        /** A draft that is being written. */
        PARTIAL(".draft.new");

        private final String suffix;

        Kind(String suffix) {
            this.suffix = suffix;
        }
    }

    /**
     * The process that writes a draft.
     *
     * @param machine the same wherever the pid means the same process
     */
    record Writer(String machine, long pid) {
        /** Empty off Linux, where nothing writes a draft. */
        private static final String THIS_MACHINE = readMachine();

        static Writer self() {
            return new Writer(THIS_MACHINE, ProcessHandle.current().pid());
        }

        private static String readMachine() {
            try {
                String processTable = Files.readString(Path.of("/proc/sys/kernel/random/boot_id"))
                        + Files.readSymbolicLink(Path.of("/proc/self/ns/pid"));
                return Long.toHexString(UUID.nameUUIDFromBytes(processTable.getBytes(StandardCharsets.UTF_8))
                        .getLeastSignificantBits());
            } catch (IOException notLinux) {
                return "";
            }
        }

        boolean isOnThisMachine() {
            return machine.equals(THIS_MACHINE);
        }

        /** A zombie has no command, and a process that began after the last write only has the same pid. */
        boolean runsHere(long wroteAtMillis) {
            return ProcessHandle.of(pid)
                    .map(ProcessHandle::info)
                    .filter(process -> process.command().isPresent())
                    .flatMap(ProcessHandle.Info::startInstant)
                    .filter(start -> start.toEpochMilli() <= wroteAtMillis)
                    .isPresent();
        }
    }

    static SavedFile of(Path folder, long atMillis, String commandId, @Nullable Writer writer, Kind kind) {
        String id = commandId.replaceAll("[^\\w-]", "_");
        String name = atMillis + "-" + id + (writer == null ? "" : "." + writer.machine + "-" + writer.pid);
        return new SavedFile(folder.resolve(name + kind.suffix), id, writer, kind);
    }

    /** Empty for a file that is not Muster's. */
    static Optional<SavedFile> at(Path path) {
        Matcher name = NAME.matcher(String.valueOf(path.getFileName()));
        if (!name.matches()) {
            return Optional.empty();
        }
        Writer writer = name.group(2) == null ? null : new Writer(name.group(2), Long.parseLong(name.group(3)));
        return Arrays.stream(Kind.values())
                .filter(kind -> kind.suffix.equals(name.group(4)))
                .findFirst()
                .map(kind -> new SavedFile(path, name.group(1), writer, kind));
    }

    /** Whether it is the draft of a command that still runs. On another machine, only a recent write shows that. */
    boolean isInUse(long nowMillis) {
        if (writer == null) {
            return false;
        }
        long wroteAtMillis = path.toFile().lastModified();
        return writer.isOnThisMachine()
                ? writer.runsHere(wroteAtMillis)
                : nowMillis - wroteAtMillis < 3 * HistoryFolder.RENEW_DRAFT_MILLIS;
    }
}
