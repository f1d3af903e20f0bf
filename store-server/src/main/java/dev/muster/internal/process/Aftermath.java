package dev.muster.internal.process;

import java.nio.file.Path;
import java.util.List;

/** What the {@link Guard} runs after the agent was killed. The arguments are a folder, and processes as PID:START. */
public final class Aftermath {
    private Aftermath() {}

    public static void main(String[] args) {
        try {
            Ending.ofTrees(List.of(args).subList(1, args.length)).run(() -> false);
        } finally {
            Folders.remove(Path.of(args[0]));
        }
    }
}
