package dev.muster.internal.cli;

import dev.muster.internal.core.text.Typos;
import java.io.File;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Says what was probably meant by words that are no command of Muster's. */
final class Suggestions {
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
            return isOfRun ? Optional.of(toRun(words)) : Optional.empty();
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
                .map(flag -> "Did you mean: " + flag);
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
