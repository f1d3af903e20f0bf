package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.Table;
import java.util.List;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Help.Ansi;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import tools.jackson.databind.JsonNode;

@Command(
        name = "hosts",
        description =
                "Rank hosts by the failures, hangs and slow ranks that they caused, against the runs that they were in.",
        footer =
                "It counts the runs in the history. Exit status: 0 shown; 2 a bad value; 3 the server cannot be reached.")
public final class HostsCommand extends ClientCommand {
    private static final int MOST_EXPLAINED = 3;

    @Mixin
    HistoryScope scope = new HistoryScope();

    @Option(names = "--limit", paramLabel = "N", description = "The most hosts. Default: 20.")
    int limit = 20;

    @Override
    protected int run(AdminClient admin) throws ClientException {
        JsonNode answer = admin.query("/api/v1/hosts?limit=" + limit + scope.parameters());
        if (json) {
            out().println(answer.toPrettyString());
            return FINE;
        }
        Screen screen = new Screen(Ansi.AUTO.enabled());
        List<JsonNode> hosts = answer.path("hosts").valueStream().toList();
        if (!hosts.isEmpty()) {
            Table.format(Stream.concat(
                                    Stream.of(List.of("HOST", "RUNS", "AT FAULT", "FAILURES", "HANGS", "SLOW")),
                                    hosts.stream().map(HostsCommand::row))
                            .toList())
                    .forEach(screen::line);
        }
        if (answer.path("hostsCut").asBoolean(false)) {
            screen.line("... and more hosts; a higher --limit shows them");
        } else if (hosts.isEmpty()) {
            screen.line("Muster at " + admin.server() + " knows of no ended run under `muster run`"
                    + (scope.parameters().isEmpty() ? "." : " like that."));
        }
        hosts.stream()
                .filter(host -> host.hasNonNull("lastTrouble"))
                .limit(MOST_EXPLAINED)
                .forEach(host -> {
                    screen.line("");
                    screen.wrap(
                            "",
                            "  ",
                            text(host, "host") + ", last at " + HistoryCommand.time(host, "lastTroubleAtMillis") + ": "
                                    + text(host, "lastTrouble"));
                });
        out().print(screen);
        return FINE;
    }

    private static List<String> row(JsonNode host) {
        long share = Math.round(
                100 * host.path("troubledRuns").asDouble() / host.path("runs").asDouble());
        return List.of(
                text(host, "host"),
                text(host, "runs"),
                text(host, "troubledRuns") + " (" + share + "%)",
                text(host, "failures"),
                text(host, "hangs"),
                text(host, "slowRuns"));
    }
}
