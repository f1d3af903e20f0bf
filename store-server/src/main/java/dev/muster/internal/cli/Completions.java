package dev.muster.internal.cli;

import static dev.muster.internal.web.http.ShellLines.quote;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.AutoComplete;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Writes completions below a {@code share} folder, where bash, zsh and fish look for them. */
public final class Completions {
    private static final Pattern BASH_CHOICES = Pattern.compile("(?<=_option_args=)\\(.*\\)");

    private Completions() {}

    public static void main(String[] args) throws IOException {
        CommandSpec muster = Main.allCommands();
        write(Path.of(args[0], "bash-completion/completions/muster"), bash(muster));
        write(Path.of(args[0], "zsh/site-functions/_muster"), zsh(muster));
        write(Path.of(args[0], "fish/vendor_completions.d/muster.fish"), fish(muster));
    }

    /** Picocli offers an enum's constants in capitals. */
    private static String bash(CommandSpec muster) {
        return BASH_CHOICES
                .matcher(AutoComplete.bash("muster", muster.commandLine()))
                .replaceAll(choices -> Matcher.quoteReplacement(choices.group().toLowerCase(Locale.ROOT)));
    }

    private static String zsh(CommandSpec muster) {
        List<String> lines = new ArrayList<>(List.of("#compdef muster", "local -a commands=("));
        muster.subcommands().forEach((name, sub) -> lines.add("  " + quote(name + ":" + about(sub.getCommandSpec()))));
        lines.add(")");
        lines.add("if [[ $words[2] == -* ]]; then\n  _arguments" + zshFlags(muster) + "\n  return");
        lines.add("elif (( CURRENT == 2 )); then\n  _describe command commands\n  return\nfi");
        lines.add("shift words\n(( CURRENT-- ))\ncase $words[1] in");
        muster.subcommands().forEach((name, sub) -> {
            String rest = switch (name) {
                case "run" -> "'*::command:_normal'";
                case "copy" -> "':folder:_files -/'";
                default -> "'*: :'";
            };
            lines.add("  " + name + ") _arguments -S" + zshFlags(sub.getCommandSpec()) + " " + rest + " ;;");
        });
        lines.add("esac\n");
        return String.join("\n", lines);
    }

    private static String zshFlags(CommandSpec command) {
        StringBuilder flags = new StringBuilder();
        for (OptionSpec option : command.options()) {
            String about = "[" + about(option).replaceAll("[\\[\\]:]", "\\\\$0") + "]";
            String values = isFile(option) ? "_files" : choices(option).isEmpty() ? " " : "(" + choices(option) + ")";
            String rest = option.typeInfo().isBoolean() ? about : "=" + about + ":value:" + values;
            flags.append(" \\\n    ").append(quote(option.longestName() + rest));
        }
        return flags.toString();
    }

    private static String fish(CommandSpec muster) {
        List<String> lines = new ArrayList<>(List.of("complete -c muster -f"));
        fishFlags(muster, "__fish_use_subcommand", lines);
        muster.subcommands().forEach((name, sub) -> {
            lines.add("complete -c muster -n __fish_use_subcommand -a " + name + " -d "
                    + quote(about(sub.getCommandSpec())));
            fishFlags(sub.getCommandSpec(), "__fish_seen_subcommand_from " + name, lines);
        });
        lines.add("complete -c muster -n '__fish_seen_subcommand_from run' -a '(__fish_complete_command)'");
        lines.add("complete -c muster -n '__fish_seen_subcommand_from run copy' -F\n");
        return String.join("\n", lines);
    }

    private static void fishFlags(CommandSpec command, String condition, List<String> lines) {
        for (OptionSpec option : command.options()) {
            String values = isFile(option) ? " -r -F" : " -x -a " + quote(choices(option));
            lines.add("complete -c muster -n " + quote(condition) + " -l "
                    + option.longestName().substring(2) + (option.typeInfo().isBoolean() ? "" : values) + " -d "
                    + quote(about(option)));
        }
    }

    private static boolean isFile(OptionSpec option) {
        return option.type() == Path.class;
    }

    private static String choices(OptionSpec option) {
        Iterable<String> choices = option.completionCandidates();
        return choices == null ? "" : String.join(" ", choices).toLowerCase(Locale.ROOT);
    }

    private static String about(CommandSpec command) {
        return Help.firstSentence(command.usageMessage().description());
    }

    private static String about(OptionSpec option) {
        return Help.firstSentence(option.description());
    }

    private static void write(Path file, String text) throws IOException {
        Files.createDirectories(file.resolveSibling(""));
        Files.writeString(file, text);
    }
}
