package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.HistoryFolderFlag;
import dev.muster.internal.cli.client.JobSources;
import dev.muster.internal.cli.client.JsonText;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

@Command(
        name = "stacks",
        description = {
            "Show where each rank is in your code. The odd ranks come first. For a job that has ended, show where they were when it failed.",
            "",
            "  muster stacks",
            "  muster stacks nightly"
        },
        footer = {"Exit status: 0 shown; 2 no such job, or it has no stacks; 3 no job and no server was found."})
public final class StacksCommand extends ClientCommand {
    private static final int TEXT_LIMIT = 8;
    private static final int JSON_LIMIT = 1000;

    @Parameters(
            arity = "0..1",
            paramLabel = "JOB",
            description = "Default: every job that is running, or else your last one that failed.")
    @Nullable
    String job;

    @Mixin
    HistoryFolderFlag folder = new HistoryFolderFlag();

    @Override
    protected int run(AdminClient admin) throws ClientException {
        String wanted = HistoryScope.given(job);
        JobSources sources = sources(admin);
        JobSources.Answers answers = sources.ask(wanted, this::stacksAt);
        ObjectNode all = JsonText.object();
        ArrayNode jobs = all.putArray("jobs");
        Set<List<Object>> seen = new HashSet<>();
        answers.all().stream()
                .flatMap(answer -> answer.body().valueStream())
                // A server may be known under two addresses.
                .filter(one -> seen.add(List.of(text(one, "name"), one.at("/stacks/0/workers"))))
                .forEach(jobs::add);
        if (jobs.isEmpty() && answers.notes().isEmpty()) {
            SavedRuns saved = new SavedRuns(sources, folder, this::warn);
            saved.stacksOfLastFailure(wanted, limit(), this::warn).ifPresent(jobs::add);
            if (jobs.isEmpty() && wanted != null && saved.has(wanted)) {
                throw new ClientException(
                        USAGE,
                        "Job " + wanted + " has ended, and left no stacks. `muster history " + wanted
                                + "` says how it ended.");
            } else if (jobs.isEmpty() && !saved.suggestionFor(wanted).isEmpty()) {
                throw new ClientException(USAGE, "No job is named \"" + wanted + "\"." + saved.suggestionFor(wanted));
            } else if (jobs.isEmpty()) {
                answers.requireAny();
            }
        }
        answers.notes().forEach(this::warn);
        if (json) {
            out().println(all.toPrettyString());
            return FINE;
        }
        Screen screen = new Screen();
        if (jobs.isEmpty() && answers.notes().isEmpty()) {
            screen.line("No job is running under `muster run`"
                    + (sources.isAddressGiven() ? " at " + admin.server() : "") + ".");
        }
        jobs.forEach(one -> show(one, screen));
        screen.toString().stripTrailing().lines().forEach(out()::println);
        return FINE;
    }

    private int limit() {
        return json ? JSON_LIMIT : TEXT_LIMIT;
    }

    /** An item for each job. */
    private JsonNode stacksAt(AdminClient admin, @Nullable String one) throws ClientException {
        ArrayNode jobs = JsonText.object().arrayNode();
        for (String name : one != null ? List.of(one) : runningJobs(admin)) {
            jobs.add(admin.query("/api/v1/stores/" + AdminClient.encode(name) + "/stacks?limit=" + limit()));
        }
        return jobs;
    }

    private static List<String> runningJobs(AdminClient admin) throws ClientException {
        JsonNode status = admin.query("/api/v1/stores?limit=0");
        // A rank may be held up after its run has ended.
        List<String> troubled = status.path("findings")
                .valueStream()
                .filter(finding -> text(finding, "kind").equals("no-progress"))
                .map(finding -> text(finding, "store"))
                .toList();
        return status.path("stores").values().stream()
                .filter(store -> store.path("declared").asBoolean(false)
                        && (!store.path("runs").isEmpty()
                                || store.path("starting").asBoolean(false)
                                || troubled.contains(text(store, "name"))))
                .map(store -> text(store, "name"))
                .toList();
    }

    private static void show(JsonNode job, Screen screen) {
        if (job.path("stacks").isEmpty()) {
            screen.line("Job " + text(job, "name") + " has no run under way.");
        }
        if (job.hasNonNull("rootCause")) {
            screen.line("Job " + text(job, "name") + " has ended. Its ranks were last seen here when it failed, at "
                    + HistoryCommand.time(job, "atMillis") + ".");
            screen.rootCause(job, "");
            screen.line("");
        }
        for (JsonNode stack : job.path("stacks")) {
            String ranks = text(stack, "rankRanges");
            boolean isOne = stack.path("rankCount").asLong() == 1;
            screen.line(screen.bold(
                            ranks.isEmpty()
                                    ? (isOne ? "A process" : "Processes")
                                    : (isOne ? "Rank " : "Ranks ") + ranks)
                    + " of job " + text(job, "name")
                    + (stack.path("run").asLong() == 0 ? "" : ", run " + text(stack, "run"))
                    + (stack.hasNonNull("call") ? ", in " + text(stack, "call") : ""));
            screen.wrap(
                    "  ",
                    "  ",
                    stack.path("workers").values().stream().map(Screen::who).collect(Collectors.joining("; "))
                            + (stack.path("workersCut").asBoolean(false) ? "; and more" : ""));
            if (!text(stack, "note").isEmpty()) {
                screen.line("  " + screen.red(text(stack, "note")));
            }
            for (JsonNode frame : stack.path("frames")) {
                screen.line("    " + text(frame, "function") + " (" + text(frame, "file") + ":" + text(frame, "line")
                        + ")");
            }
            if (stack.path("framesCut").asBoolean(false)) {
                screen.line("    ... and its callers");
            }
            screen.line("");
        }
        if (job.path("stacksCut").asBoolean(false)) {
            screen.line("... and more places");
        }
    }
}
