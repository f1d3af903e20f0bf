package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.HistoryFolderFlag;
import dev.muster.internal.cli.client.JobSources;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.Table;
import dev.muster.internal.explain.history.HostRecord;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.web.api.Bodies;
import java.util.List;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import tools.jackson.databind.JsonNode;

@Command(
        name = "hosts",
        description = {
            "Show which hosts keep causing trouble. It counts the failures, hangs and slow ranks in the history.",
            "",
            "  muster hosts --since 7d"
        },
        footer = {"Exit status: 0 shown; 2 a bad value; 3 no record and no server was found."})
public final class HostsCommand extends ClientCommand {
    private static final int MOST_EXPLAINED = 3;

    @Mixin
    HistoryScope scope = new HistoryScope();

    @Option(names = "--limit", paramLabel = "N", description = "The most hosts. Default: 20.")
    int limit = 20;

    @Mixin
    HistoryFolderFlag folder = new HistoryFolderFlag();

    @Override
    protected int run(AdminClient admin) throws ClientException {
        JsonNode answer = fetch(admin);
        if (json) {
            out().println(answer.toPrettyString());
            return FINE;
        }
        Screen screen = new Screen();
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
            screen.line("Muster knows of no ended run under `muster run`"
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

    /** A server's history, or where there is no server, the user's own. */
    private JsonNode fetch(AdminClient admin) throws ClientException {
        try {
            return admin.query("/api/v1/hosts?limit=" + limit + scope.parameters());
        } catch (ClientException e) {
            JobSources sources = sources(admin);
            if (sources.isAddressGiven() || e.exitStatus() != UNREACHABLE) {
                throw e;
            }
            SavedRuns saved = new SavedRuns(sources, folder, this::warn);
            if (saved.isEmpty()) {
                throw e.isLasting() ? e : SavedRuns.nothingFound(admin);
            }
            List<HostRecord> hosts =
                    HostRecord.ranked(saved.find(scope.filter(null, null, null)).toList());
            return JsonText.of(new Bodies.Hosts(
                    Clock.nowMillis(), hosts.stream().limit(Math.max(0, limit)).toList(), hosts.size() > limit));
        }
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
