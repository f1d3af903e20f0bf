package dev.muster.internal.cli.client;

import dev.muster.internal.explain.history.HistoryFolder;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flag that names the user's saved history, for the command that writes it and those that read it. */
public final class HistoryFolderFlag {
    @Option(
            names = "--history-dir",
            paramLabel = "DIR|off",
            description = "Where a job with no server is recorded. Default: ~/.local/state/muster/history.")
    @Nullable
    Path folder;

    /** Null if it is off. */
    public @Nullable HistoryFolder folder() {
        if (folder == null || folder.toString().isBlank()) {
            return HistoryFolder.usual(System.getenv());
        }
        // A shell leaves the tilde alone in --history-dir=~/x, and so does a file of variables.
        String given = folder.toString().strip();
        String home = System.getenv().getOrDefault("HOME", System.getProperty("user.home"));
        return given.equalsIgnoreCase("off")
                ? null
                : new HistoryFolder(
                        Path.of(given.startsWith("~/") ? home + given.substring(1) : given)
                                .toAbsolutePath(),
                        true);
    }
}
