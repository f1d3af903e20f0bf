package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;
import static dev.muster.internal.cli.status.HistoryScope.parameter;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.explain.diagnosis.Phrases;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Help.Ansi;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import tools.jackson.databind.JsonNode;

@Command(
        name = "history",
        description = "Show the runs that have ended, newest first, with what went wrong in each.",
        footer = "Times are in this host's zone. Exit status: 0 shown; 2 a bad value; 3 the server cannot be reached.")
public final class HistoryCommand extends ClientCommand {
    private static final DateTimeFormatter CLOCK =
            DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss", Locale.ROOT).withZone(ZoneId.systemDefault());

    @Parameters(arity = "0..1", paramLabel = "JOB", description = "Show this job or store only.")
    @Nullable
    String job;

    @Option(
            names = "--outcome",
            paramLabel = "OUTCOME",
            description =
                    "completed, failed, stopped, unformed or unknown. failed also finds runs that hung or never formed.")
    @Nullable
    String outcome;

    @Option(
            names = "--search",
            paramLabel = "TEXT",
            description = "Only runs that mention this job, host, pid, error or finding.")
    @Nullable
    String search;

    @Mixin
    HistoryScope scope = new HistoryScope();

    @Option(names = "--limit", paramLabel = "N", description = "The most runs. Default: 20.")
    int limit = 20;

    @Override
    protected int run(AdminClient admin) throws ClientException {
        String filter = parameter("job", job)
                + parameter("outcome", outcome == null ? null : outcome.toLowerCase(Locale.ROOT))
                + parameter("search", search)
                + scope.parameters();
        JsonNode history = admin.query("/api/v1/history?limit=" + limit + filter);
        if (json) {
            out().println(history.toPrettyString());
            return FINE;
        }
        Screen screen = new Screen(Ansi.AUTO.enabled());
        history.path("runs").forEach(run -> show(run, screen));
        if (history.path("runsCut").asBoolean(false)) {
            screen.line("... and older runs; a higher --limit shows them");
        } else if (history.path("runs").isEmpty()) {
            screen.line("Muster at " + admin.server() + " knows of no ended run"
                    + (filter.isEmpty() ? "." : " like that."));
        }
        out().print(screen);
        return FINE;
    }

    private static void show(JsonNode run, Screen screen) {
        String outcome = text(run, "outcome");
        long lasted =
                run.path("endedAtMillis").asLong() - run.path("openedAtMillis").asLong();
        String size = run.hasNonNull("worldSize")
                ? (run.path("peakMembers").equals(run.path("worldSize")) ? "" : text(run, "peakMembers") + " of ")
                        + Phrases.count(run.path("worldSize").asLong(), "rank")
                : Phrases.count(run.path("peakMembers").asLong(), "worker");
        boolean isCommand = run.path("number").asLong() == 0;
        screen.line(time(run, "endedAtMillis") + "  " + screen.bold(text(run, "job"))
                + (isCommand ? ", outside its runs" : ", run " + text(run, "number"))
                + ": "
                + (outcome.equals("failed") || outcome.equals("unformed") ? screen.red(outcome) : outcome)
                + " (" + (isCommand ? "" : size + ", ") + Phrases.duration(lasted) + " from "
                + time(run, "openedAtMillis") + ")" + Screen.owner(run));
        screen.rootCause(run, "  ");
        JsonNode failure = run.path("firstFailure");
        JsonNode ending = run.path("ending");
        if (failure.isObject()) {
            screen.wrap(
                    "  first failure: ",
                    "    ",
                    Screen.who(failure) + " at " + time(failure, "atMillis") + ": " + text(failure, "error"));
        } else if (ending.isObject() && !outcome.equals("completed")) {
            JsonNode cause = ending.path("cause");
            screen.wrap(
                    "  closed: ",
                    "    ",
                    text(ending, "description") + (cause.isObject() ? " (" + Screen.who(cause) + ")" : "") + " at "
                            + time(ending, "atMillis"));
        }
        for (JsonNode finding : run.path("findings")) {
            screen.wrap(
                    "  " + text(finding, "kind") + ", ",
                    "    ",
                    "from " + time(finding, "sinceMillis") + " to " + time(finding, "lastSeenMillis") + ": "
                            + text(finding, "message"));
        }
        if (run.path("findingsCut").asBoolean(false)) {
            screen.line("  ... and more findings");
        }
    }

    static String time(JsonNode parent, String field) {
        return CLOCK.format(Instant.ofEpochMilli(parent.path(field).asLong()));
    }
}
