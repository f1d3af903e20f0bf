package dev.muster.internal.agent;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;

/** Unpacks the hook from the jar. */
final class HookFiles {
    static final List<String> NAMES = List.of(
            "sitecustomize.py",
            "_muster_hook/__init__.py",
            "_muster_hook/agent.py",
            "_muster_hook/counts.py",
            "_muster_hook/exits.py",
            "_muster_hook/gpus.py",
            "_muster_hook/groups.py",
            "_muster_hook/launchers.py",
            "_muster_hook/own_stores.py",
            "_muster_hook/stacks.py",
            "_muster_hook/stores.py",
            "_muster_hook/watcher.py",
            "_muster_hook/wrapping.py");

    private HookFiles() {}

    static void unpack(Path folder) throws IOException {
        Files.createDirectory(folder.resolve("_muster_hook"));
        for (String name : NAMES) {
            try (InputStream in = Objects.requireNonNull(HookFiles.class.getResourceAsStream("hook/" + name))) {
                Files.copy(in, folder.resolve(name));
            }
        }
    }
}
