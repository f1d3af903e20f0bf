package dev.muster.internal.node.hook;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Objects;

/** Unpacks the hook from the jar. */
public final class HookFiles {
    /** The file that Python looks for comes last, so that it never finds half a hook. */
    static final List<String> NAMES = List.of(
            "_muster_hook/__init__.py",
            "_muster_hook/agent.py",
            "_muster_hook/compat.py",
            "_muster_hook/connections.py",
            "_muster_hook/default_group.py",
            "_muster_hook/errors.py",
            "_muster_hook/kept_connection.py",
            "_muster_hook/messages.py",
            "_muster_hook/native.py",
            "_muster_hook/occasion.py",
            "_muster_hook/patches/__init__.py",
            "_muster_hook/patches/c10d.py",
            "_muster_hook/patches/c10d_rendezvous_backend.py",
            "_muster_hook/patches/children.py",
            "_muster_hook/patches/crashes.py",
            "_muster_hook/patches/dynamic_rendezvous.py",
            "_muster_hook/patches/elastic_agent.py",
            "_muster_hook/patches/elastic_processes.py",
            "_muster_hook/patches/exits.py",
            "_muster_hook/patches/lone_thread.py",
            "_muster_hook/patches/rendezvous.py",
            "_muster_hook/patches/spawn.py",
            "_muster_hook/patches/static_rendezvous.py",
            "_muster_hook/patches/store_calls.py",
            "_muster_hook/patches/tcp_store.py",
            "_muster_hook/ports.py",
            "_muster_hook/probes/__init__.py",
            "_muster_hook/probes/counts.py",
            "_muster_hook/probes/cpu.py",
            "_muster_hook/probes/frames.py",
            "_muster_hook/probes/gpus.py",
            "_muster_hook/probes/handlers.py",
            "_muster_hook/probes/identity.py",
            "_muster_hook/probes/own_store.py",
            "_muster_hook/probes/recorder.py",
            "_muster_hook/probes/stacks.py",
            "_muster_hook/probes/waits.py",
            "_muster_hook/process.py",
            "_muster_hook/sampler.py",
            "_muster_hook/session.py",
            "_muster_hook/surprises.py",
            "_muster_hook/threads.py",
            "_muster_hook/watcher.py",
            "_muster_hook/wrapping.py",
            "sitecustomize.py");

    private HookFiles() {}

    /** Called again, it restores whatever a cleaner of temporary files has removed, the folder included. */
    public static void unpack(Path folder) throws IOException {
        if (!Files.isDirectory(folder)) {
            Files.createDirectories(
                    folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        }
        for (String name : NAMES) {
            Path file = folder.resolve(name);
            if (!Files.exists(file)) {
                write(name, file);
            }
        }
    }

    /** A Python that starts meanwhile sees all of the file or none. */
    private static void write(String name, Path file) throws IOException {
        Files.createDirectories(Objects.requireNonNull(file.getParent()));
        Path partial = file.resolveSibling(file.getFileName() + ".partial");
        try (InputStream in = Objects.requireNonNull(HookFiles.class.getResourceAsStream("python/" + name))) {
            Files.copy(in, partial, StandardCopyOption.REPLACE_EXISTING);
        }
        Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
    }
}
