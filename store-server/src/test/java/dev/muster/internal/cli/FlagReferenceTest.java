package dev.muster.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.cli.client.ClientCommand;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Generates the manual's reference of flags, for {@code scripts/flag-reference}, and checks that it is current. */
class FlagReferenceTest {
    private static final Path PAGE = Path.of("../docs/reference/flags.md");
    private static final String INTRODUCTION = """
            <!-- Generated from the code by scripts/flag-reference. Do not edit. -->

            # Flags

            `muster COMMAND --help` prints the same. A flag wins over its variable. [Configuring a server](../server/configuration.md#values) says how
            durations, sizes and lists are written, for every command.
            """;

    private final CommandSpec muster = Main.allCommands();

    @Test
    void theManualListsEveryFlagAsHelpDoes() throws IOException {
        if (Boolean.getBoolean("writeFlags")) {
            Files.writeString(PAGE, page());
        }

        assertThat(PAGE).as("run scripts/flag-reference").hasContent(page());
    }

    @Test
    void helpLeavesOutNoCommandAndPutsEachFlagOfTheLongListsInAGroup() {
        assertThat(Help.COMMANDS)
                .flatMap(Help.Group::names)
                .containsExactlyInAnyOrderElementsOf(muster.subcommands().keySet());
        assertThat(Help.flagsOf(command("run"))).doesNotContainKey("Flags");
        assertThat(Help.flagsOf(command("serve"))).doesNotContainKey("Flags");
    }

    private String page() {
        StringBuilder page = new StringBuilder(INTRODUCTION);
        String shared = Help.OF_CLIENTS.heading();
        for (String name :
                Help.COMMANDS.stream().flatMap(group -> group.names().stream()).toList()) {
            CommandSpec command = command(name);
            page.append("\n## muster %s\n\n%s\n\n```text\n%s\n```\n"
                    .formatted(
                            name,
                            command.usageMessage().description()[0],
                            Help.synopsis(command).replaceAll("\n +", "\n")));
            if (!command.positionalParameters().isEmpty()) {
                page.append("\n");
                command.positionalParameters()
                        .forEach(word -> page.append("- `%s`: %s\n".formatted(word.paramLabel(), help(word))));
            }
            Help.flagsOf(command).forEach((heading, flags) -> {
                if (command.userObject() instanceof ClientCommand && heading.equals(shared)) {
                    page.append("\nIt also takes [the flags that reach a server](#the-flags-that-reach-a-server).\n");
                } else {
                    page.append(heading.equals("Flags") ? "" : "\n### " + heading + "\n")
                            .append(table(flags));
                }
            });
            page.append("\n" + String.join(" ", command.usageMessage().footer()) + "\n");
        }
        return page + "\n## The flags that reach a server\n"
                + table(Help.flagsOf(command("status")).get(shared));
    }

    private CommandSpec command(String name) {
        return muster.subcommands().get(name).getCommandSpec();
    }

    private static String table(List<OptionSpec> flags) {
        return "\n| Flag | Variable | Meaning |\n| --- | --- | --- |\n"
                + flags.stream().map(FlagReferenceTest::row).collect(Collectors.joining());
    }

    private static String row(OptionSpec flag) {
        String label = flag.typeInfo().isBoolean() ? "" : " " + flag.paramLabel() + (flag.isMultiValue() ? ",…" : "");
        String variable = Variables.nameFor(flag.longestName());
        boolean isRead = new Variables(Map.of(variable, "1")).defaultValue(flag) != null;
        return "| `%s%s` | %s | %s |\n"
                .formatted(
                        flag.longestName(),
                        label.replace("|", "\\|"),
                        isRead ? "`" + variable + "`" : "None",
                        help(flag));
    }

    private static String help(CommandLine.Model.ArgSpec argument) {
        return String.join(" ", argument.description())
                .replace("%%", "%")
                .replaceAll("(?<=[ ])--[a-z_-]*[a-z](=\\w+)?|~/\\S*\\w", "`$0`");
    }
}
