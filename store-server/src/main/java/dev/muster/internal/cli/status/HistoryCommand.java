package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;
import static dev.muster.internal.cli.status.HistoryScope.given;
import static dev.muster.internal.cli.status.HistoryScope.parameter;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.HistoryFolderFlag;
import dev.muster.internal.cli.client.JobSources;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.Search;
import dev.muster.internal.net.transport.Clock;
import java.time.ZoneId;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

@Command(
        name = "history",
        description = {
            "Show how each run ended, and why it failed. The newest comes first.",
            "",
            "  muster history --since 12h --outcome failed"
        },
        footer = {
            "Times are in this host's zone.",
            "Exit status: 0 shown; 2 a bad value; 3 no record and no server was found."
        })
public final class HistoryCommand extends ClientCommand {
    @Parameters(arity = "0..1", paramLabel = "JOB", description = "Show this job only.")
    @Nullable
    String job;

    @Option(
            names = "--outcome",
            paramLabel = "OUTCOME",
            description =
                    "Only runs that ended so: completed, failed, stopped, unformed or unknown. failed also finds runs that hung or never formed.")
    @Nullable
    String outcome;

    @Option(
            names = "--search",
            paramLabel = "TEXT",
            description = "Only runs that mention this text: a job, host, pid, error, finding, date or time.")
    @Nullable
    String search;

    @Mixin
    HistoryScope scope = new HistoryScope();

    @Option(names = "--limit", paramLabel = "N", description = "The most runs. Default: 20.")
    int limit = 20;

    @Mixin
    HistoryFolderFlag folder = new HistoryFolderFlag();

    @Override
    protected int run(AdminClient admin) throws ClientException {
        History.Filter filter = filter();
        JobSources sources = sources(admin);
        JobSources.Answers answers = sources.ask(filter.job(), (its, one) -> its.query(path(one, filter)));
        SavedRuns saved = new SavedRuns(sources, folder, this::warn);
        if (saved.isEmpty() && answers.all().isEmpty() && answers.notes().isEmpty() && !sources.isAddressGiven()) {
            throw SavedRuns.nothingFound(admin);
        } else if (saved.isEmpty()) {
            answers.requireAny();
        }
        answers.notes().forEach(this::warn);
        JsonNode history = sources.isAddressGiven()
                ? answers.all().get(0).body()
                : merge(answers, saved.find(filter).limit(limit + 1L).map(JsonText::of));
        if (json) {
            out().println(history.toPrettyString());
            return FINE;
        }
        Screen screen = new Screen();
        history.path("runs").forEach(run -> show(run, screen));
        if (history.path("runsCut").asBoolean(false)) {
            screen.line("... and older runs; a higher --limit shows them");
        } else if (history.path("runs").isEmpty()) {
            boolean isFiltered = !filter.equals(new History.Filter(null, null, null, null, 0, Long.MAX_VALUE));
            screen.line("Muster " + (sources.isAddressGiven() ? "at " + admin.server() + " " : "")
                    + "knows of no ended run" + (isFiltered ? " like that." : ".") + saved.suggestionFor(filter.job()));
        }
        out().print(screen);
        return FINE;
    }

    private History.Filter filter() throws ClientException {
        String wanted = given(outcome == null ? null : outcome.toLowerCase(Locale.ROOT));
        if (wanted != null && !EndedRun.OUTCOMES.contains(wanted)) {
            throw new ClientException(
                    USAGE,
                    "--outcome must be one of " + String.join(", ", EndedRun.OUTCOMES) + ", not \"" + wanted + "\".");
        } else if (limit < 0 || limit > History.MOST_RUNS) {
            throw new ClientException(USAGE, "--limit must be from 0 to " + History.MOST_RUNS + ", not " + limit + ".");
        }
        String text = given(search);
        return scope.filter(
                given(job),
                wanted,
                text == null ? null : new Search(text, Search.looksLikeATime(text) ? ZoneId.systemDefault() : null));
    }

    private String path(@Nullable String one, History.Filter filter) {
        Search text = filter.search();
        return "/api/v1/history?limit=" + limit + parameter("job", one) + parameter("outcome", filter.outcome())
                + (text == null
                        ? ""
                        : parameter("search", text.text()) + parameter("zone", Objects.toString(text.zone(), null)))
                + scope.parameters();
    }

    /** A run may be known twice: to a server under two addresses, or to a command that has just saved it. */
    private JsonNode merge(JobSources.Answers answers, Stream<JsonNode> saved) {
        Set<List<String>> seen = new HashSet<>();
        List<JsonNode> runs = Stream.concat(
                        answers.all().stream()
                                .flatMap(answer -> answer.body().path("runs").valueStream()),
                        saved)
                .filter(run -> seen.add(List.of(
                        text(run, "job"),
                        text(run, "number"),
                        text(run, "openedAtMillis"),
                        text(run, "endedAtMillis"))))
                .sorted(Comparator.comparingLong(
                        run -> -run.path("endedAtMillis").asLong()))
                .toList();
        ObjectNode history = JsonText.object().put("atMillis", Clock.nowMillis());
        history.putArray("runs").addAll(runs.subList(0, Math.min(limit, runs.size())));
        return history.put(
                "runsCut",
                runs.size() > limit
                        || answers.all().stream()
                                .anyMatch(
                                        answer -> answer.body().path("runsCut").asBoolean(false)));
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
                + " (" + (!isCommand ? size + ", " : outcome.equals("unformed") ? "no rank reached its init, " : "")
                + Phrases.duration(lasted) + " from "
                + time(run, "openedAtMillis") + ")" + Screen.owner(run));
        screen.rootCause(run, "  ");
        JsonNode failure = run.path("firstFailure");
        JsonNode ending = run.path("ending");
        boolean isLostNode = text(run.path("rootCause"), "kind").equals(RootCause.Kind.LOST_NODE.label());
        if (Screen.isWorthNaming(failure)) {
            screen.wrap(
                    "  first failure: ",
                    "    ",
                    Screen.who(failure) + " at " + time(failure, "atMillis") + ": " + text(failure, "error"));
        } else if (!failure.isObject() && ending.isObject() && !outcome.equals("completed") && !isLostNode) {
            JsonNode cause = ending.path("cause");
            screen.wrap(
                    "  closed: ",
                    "    ",
                    text(ending, "description") + (cause.isObject() ? " (" + Screen.who(cause) + ")" : "") + " at "
                            + time(ending, "atMillis"));
        }
        String rootCause = text(run.path("rootCause"), "message");
        for (JsonNode finding : run.path("findings")) {
            if (!rootCause.isEmpty() && text(finding, "message").startsWith(rootCause)) {
                continue; // It would only say the cause again.
            }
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
        return Search.clock(parent.path(field).asLong(), ZoneId.systemDefault());
    }
}
