package dev.muster.internal.cli;

import dev.muster.internal.core.text.Typos;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Says what was probably meant by words that are no command of Muster's. */
final class Suggestions {
    private static final String TO_STOP =
            "To stop a job, press Ctrl-C or send SIGTERM to its `muster run`, on each of its nodes.";

    /** What other tools have as commands. */
    private static final Map<String, String> MISSING_COMMANDS = Map.of(
            "stop",
            TO_STOP,
            "kill",
            TO_STOP,
            "cancel",
            TO_STOP,
            "logs",
            "A job's output goes where that of its `muster run` does. `muster history` says how it ended.",
            "list",
            "Did you mean: muster status",
            "ps",
            "Did you mean: muster status");

    private Suggestions() {}

    /** Empty if the words look like a mistake in a command's flags, or in the server's. */
    static Optional<String> forWords(List<String> words, CommandSpec muster, String searchPath) {
        String first = words.get(0);
        if (muster.subcommands().containsKey(first)) {
            return Optional.empty();
        } else if (first.startsWith("-")) {
            CommandSpec run =
                    Objects.requireNonNull(muster.subcommands().get("run")).getCommandSpec();
            String flag = first.replaceFirst("=.*", "");
            boolean isOfRun = words.contains("--") || (run.findOption(flag) != null && muster.findOption(flag) == null);
            return isOfRun ? Optional.of(toRun(withoutMisplacedRun(words, run))) : Optional.empty();
        } else if (MISSING_COMMANDS.containsKey(first)) {
            return Optional.ofNullable(MISSING_COMMANDS.get(first));
        } else if (first.equals("help")) {
            return Optional.of(
                    "Did you mean: muster " + (words.size() > 1 ? quoted(words.get(1)) + " " : "") + "--help");
        }
        return Optional.of(Typos.nearest(
                        first.toLowerCase(Locale.ROOT), muster.subcommands().keySet())
                .filter(name -> !isProgram(first, searchPath))
                .map(name -> "Did you mean: muster " + name)
                .orElseGet(() -> toRun(Stream.concat(
                                first.endsWith(".py") && !first.startsWith("./")
                                        ? Stream.of("--", "python")
                                        : Stream.of("--"),
                                words.stream())
                        .toList())));
    }

    /** For a flag that the command lacks, such as torchrun's {@code --max-restarts} for {@code --restarts}. */
    static Optional<String> forFlag(String word, CommandSpec command) {
        String typed = word.replaceFirst("=.*", "").replace('_', '-');
        List<String> flags =
                command.options().stream().map(OptionSpec::longestName).toList();
        return Typos.nearest(typed, flags)
                .or(() -> flags.stream()
                        .filter(flag -> typed.endsWith(flag.substring(1)))
                        .findFirst())
                .filter(flag -> word.startsWith("--"))
                .or(() -> flags.stream()
                        .filter(flag -> flag.startsWith("-" + typed))
                        .findFirst())
                .map(flag -> "Did you mean: " + flag);
    }

    /** For {@code muster --job x run -- ...}, where {@code run} is the first word that is no flag and no flag's value. */
    private static List<String> withoutMisplacedRun(List<String> words, CommandSpec run) {
        int at = 0;
        while (at < words.size()
                && words.get(at).startsWith("-")
                && !words.get(at).equals("--")) {
            OptionSpec flag = run.findOption(words.get(at));
            at += flag == null ? 1 : 1 + flag.arity().min();
        }
        List<String> rest = new ArrayList<>(words);
        if (at < words.size() && words.get(at).equals("run")) {
            rest.remove(at);
        }
        return rest;
    }

    private static String toRun(List<String> words) {
        return "To run a job under Muster: muster run "
                + words.stream().map(Suggestions::quoted).collect(Collectors.joining(" "));
    }

    private static boolean isProgram(String word, String searchPath) {
        return Stream.of(searchPath.split(":", -1)).anyMatch(folder -> new File(folder, word).canExecute());
    }

    private static String quoted(String word) {
        return word.matches("[\\w@%+=:,./-]+") ? word : "'" + word.replace("'", "'\\''") + "'";
    }
}
