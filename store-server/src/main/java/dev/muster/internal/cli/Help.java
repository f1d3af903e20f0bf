package dev.muster.internal.cli;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Lays out {@code --help}: what a command is for and an example, and then its flags in groups. */
final class Help {
    /** Its members are the names of flags or of commands. */
    record Group(String heading, List<String> names) {
        Group(String heading, String names) {
            this(heading, List.of(names.split(" ", -1)));
        }
    }

    static final List<Group> COMMANDS = List.of(
            new Group("Run a job", "run"),
            new Group("See what is wrong", "status stacks history hosts"),
            new Group("Operate a server", "serve env check wait reap reset cluster copy"));

    private static final List<Group> OF_RUN = List.of(
            new Group("Hangs and failures", "--stall-after --hang-timeout --restarts --notify --on-failure"),
            new Group("Names and records", "--job --owner --report --history-dir"),
            new Group("What is left when the command ends", "--kill-after --keep-leftovers"),
            new Group("With a server", "--server --give-up-after --tls-ca --tls-cert --tls-key --link-token-file"),
            new Group("What Muster may see, and who may connect", "--stacks --hang-detection --hook --allow"));

    private static final List<Group> OF_SERVER = List.of(
            new Group("Ports", "--port --bind --admin-port --admin-bind"),
            new Group(
                    "Who may connect",
                    "--allow --admin-token-file --admin-hosts --link-token-file --tls-cert --tls-key --tls-client-ca"),
            new Group(
                    "Findings and history", "--stall-after --dead-after --history-file --notify --stacks --job-labels"),
            new Group(
                    "Jobs that use MASTER_ADDR alone",
                    "--world-size --runs --rejoin-grace --keep-prefix --adopt-workers --lease-ports --lease-idle"),
            new Group(
                    "Surviving a restart, and clusters",
                    "--data-dir --peers --peer-port --tls-ca --drain --drain-idle"),
            new Group(
                    "Limits",
                    "--max-key-length --max-value-size --max-keys-per-request --max-queue-length --max-connections --max-runs --max-leases --max-jobs --max-bytes --max-store-bytes"),
            new Group("Logs", "--log-format --log-level"));

    static final Group OF_CLIENTS =
            new Group("With a server", "--server --tls-ca --tls-cert --tls-key --admin-token-file --link-token-file");

    private static final String OVERVIEW = """
            Muster says why a distributed PyTorch job hangs or fails, and gets it going again.

              muster run -- torchrun --nproc_per_node=8 train.py
              muster status
            """;

    private Help() {}

    /** Nothing is laid out until help is asked for. */
    static void install(CommandLine muster) {
        muster.setHelpSectionKeys(List.of("all")).setHelpSectionMap(Map.of("all", Help::render));
    }

    /** Each flag but those for help is in one group. Any that no group names come first. */
    static Map<String, List<OptionSpec>> flagsOf(CommandSpec command) {
        List<Group> groups = switch (command.name()) {
            case "run" -> OF_RUN;
            case "serve" -> OF_SERVER;
            default -> List.of(OF_CLIENTS);
        };
        Map<String, List<OptionSpec>> flags = new LinkedHashMap<>();
        flags.put(
                "Flags",
                command.options().stream()
                        .filter(flag -> !flag.usageHelp() && !flag.versionHelp())
                        .filter(flag -> groups.stream().noneMatch(group -> group.names.contains(flag.longestName())))
                        .toList());
        groups.forEach(group -> flags.put(
                group.heading,
                group.names.stream()
                        .flatMap(name -> Stream.ofNullable(command.findOption(name)))
                        .toList()));
        flags.values().removeIf(List::isEmpty);
        return flags;
    }

    static String firstSentence(String[] description) {
        return (description.length == 0 ? "" : description[0])
                .replaceFirst("\\.( .*)?$", "")
                .replace("%%", "%");
    }

    private static String render(CommandLine.Help help) {
        CommandSpec command = help.commandSpec();
        if (command.parent() == null) {
            return overview(command);
        }
        StringBuilder text = new StringBuilder("Usage: " + synopsis(command) + "\n\n" + help.description());
        if (!command.positionalParameters().isEmpty()) {
            text.append("\n").append(help.parameterList());
        }
        flagsOf(command)
                .forEach((heading, flags) -> text.append("\n" + heading + ":\n")
                        .append(help.optionListExcludingGroups(
                                flags, help.createDefaultLayout(), null, help.parameterLabelRenderer())));
        return text + "\n" + help.footer();
    }

    static String synopsis(CommandSpec command) {
        String[] custom = command.usageMessage().customSynopsis();
        return custom.length > 0
                ? String.join("\n", custom)
                : command.qualifiedName()
                        + (flagsOf(command).isEmpty() ? "" : " [OPTIONS]")
                        + command.positionalParameters().stream()
                                .map(word -> word.arity().min() == 0
                                        ? " [" + word.paramLabel() + "]"
                                        : " " + word.paramLabel())
                                .collect(Collectors.joining());
    }

    private static String overview(CommandSpec muster) {
        StringBuilder text = new StringBuilder("Usage: muster COMMAND [OPTIONS]\n\n" + OVERVIEW);
        for (Group group : COMMANDS) {
            text.append("\n" + group.heading + ":\n");
            for (String name : group.names) {
                CommandSpec sub =
                        Objects.requireNonNull(muster.subcommands().get(name)).getCommandSpec();
                text.append(String.format(
                        Locale.ROOT,
                        "  %-9s %s\n",
                        name,
                        firstSentence(sub.usageMessage().description())));
            }
        }
        return text + "\n`muster COMMAND --help` lists a command's flags. With no command, muster is `muster serve`.\n";
    }
}
