package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;
import static dev.muster.internal.explain.diagnosis.Phrases.count;

import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.cli.client.Table;
import dev.muster.internal.explain.diagnosis.Advice;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.web.api.Json;
import dev.muster.internal.web.monitor.Health;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** The API's stores and findings, laid out for a terminal. For one rendering only. */
final class StatusText {
    private static final int MOST_RANGE_CHARS = 60;
    private static final int MOST_ENDED_RUNS = 5;
    /** A rank is sampled every second. */
    private static final long MOVING_MILLIS = 2000;

    private final Screen out;
    private final String authorityFlag;
    private long nowMillis;

    /** @param authorityFlag what advised commands need to trust the server, or nothing */
    StatusText(Screen out, String authorityFlag) {
        this.authorityFlag = authorityFlag;
        this.out = out;
    }

    String render(Status status) {
        out.line(headline(status));
        findings(status);
        notes(status);
        mostUrgentFirst(status.jobs()).forEach(this::store);
        cutNote(status.body(), "stores", "");
        return out.toString();
    }

    String headline(Status status) {
        JsonNode body = status.body();
        String version = body.has("version") ? text(body, "version") + " " : "";
        String trouble = text(body, "clusterTrouble");
        String draining = body.path("ready").asBoolean(true) ? "" : " (draining)";
        boolean hasOwn = status.jobs().stream().anyMatch(job -> job.has(Status.FOUND_AT));
        int findings = body.path("findings").size();
        int unseen = status.answers().notes().size();
        String verdict = Stream.of(
                        findings == 0 ? "" : count(findings, "finding"),
                        unseen == 0 ? "" : count(unseen, "job") + " whose state is not known here")
                .filter(part -> !part.isEmpty())
                .collect(Collectors.joining(", and "));
        return (status.server() == null
                        ? "Your jobs on this host"
                        : "Muster " + version + "at " + status.server()
                                + (trouble.isEmpty() ? draining : " (" + out.red(trouble) + ")")
                                + (hasOwn ? ", and your jobs on this host" : ""))
                + ": " + (verdict.isEmpty() ? "no findings" : out.red(verdict));
    }

    void findings(Status status) {
        nowMillis = status.body().path("atMillis").asLong();
        status.body()
                .path("findings")
                .forEach(finding -> finding(finding, finding.has(Status.FOUND_AT) ? null : status.server()));
        cutNote(status.body(), "findings", "");
    }

    /** What is known of, and cannot be shown. */
    void notes(Status status) {
        List<String> notes = new ArrayList<>(status.answers().notes());
        status.body()
                .path("otherLeases")
                .forEach(lease -> notes.add("Job " + text(lease, "name") + " has a lease on the member at "
                        + text(lease, "host") + ". Give its name to see it."));
        if (status.jobs().stream().anyMatch(job -> !job.has("health"))) {
            notes.add("This server is older than this command, so jobs and ranks are shown without their states.");
        }
        if (status.jobs().isEmpty() && notes.isEmpty()) {
            ServerAddress server = status.server();
            notes.add("No job is here. Start one with `muster run"
                    + (server == null ? "" : " --server " + server.asFlagValue() + authorityFlag) + " -- COMMAND`.");
        }
        for (String note : notes) {
            out.line("");
            out.wrap("", "  ", note);
        }
    }

    static List<JsonNode> mostUrgentFirst(List<JsonNode> jobs) {
        List<String> order = Stream.of(Health.State.values()).map(Json::label).toList();
        return jobs.stream()
                .sorted(Comparator.comparing(job -> order.indexOf(text(job, "health"))))
                .toList();
    }

    /** A line for each condition that some of them are in. */
    void ranksOf(JsonNode run, String lead) {
        run.path("conditions").forEachEntry((state, those) -> out.line(lead + ranksInState(state, those)));
    }

    static String rate(JsonNode progress) {
        double rate = progress.path("collectivesPerSecond").asDouble();
        return String.format(Locale.ROOT, rate < 10 ? "%.2f" : "%.0f", rate);
    }

    static String lastMoved(JsonNode progress, long nowMillis) {
        return Phrases.duration(Math.max(
                        1000, nowMillis - progress.path("lastMovedAtMillis").asLong())) + " ago";
    }

    /** The server is null for a job that commands find by themselves. */
    private void finding(JsonNode finding, @Nullable ServerAddress server) {
        out.line("");
        out.finding(
                finding,
                server == null || server.isUsual()
                        ? text(finding, "advice")
                        : Advice.forServer(text(finding, "advice"), server.asFlagValue(), authorityFlag));
        // Other findings name their workers in the message, or concern waiters that the run lists below.
        if (List.of("stale-worker", "duplicate-rank").contains(text(finding, "kind"))) {
            workers(finding.path("workers"), "    ");
            cutNote(finding, "workers", "    ");
        }
    }

    private void store(JsonNode store) {
        nowMillis = store.path("atMillis").asLong();
        String health = text(store, "health");
        out.line("");
        out.line(out.bold("Job " + text(store, "name"))
                + Screen.owner(store)
                + (health.isEmpty() ? "" : ": " + out.health(health)));
        // The other states have a finding or a cause that says the same.
        if (List.of("unknown", "paused", "starting", "connected", "idle").contains(health)) {
            out.wrap("  ", "  ", text(store, "summary"));
        }
        out.line((store.path("declared").asBoolean(false) ? "  Under muster run" : "  On port " + text(store, "port"))
                + (store.path("leased").asBoolean() ? " (leased)" : "")
                + (store.hasNonNull("worldSize") ? ", world size " + text(store, "worldSize") : "") + ". Its store has "
                + count(store.path("connections").asLong(), "connection") + ", "
                + count(store.path("keys").asLong(), "key") + ", "
                + size(store.path("bytes").asLong()));
        if (!store.path("absentNodes").isEmpty()) {
            out.wrap(
                    "  ",
                    "  ",
                    "Out of touch, and shown as last seen: "
                            + store.path("absentNodes")
                                    .valueStream()
                                    .map(node -> text(node, "host"))
                                    .collect(Collectors.joining(", "))
                            + (store.path("absentNodesCut").asBoolean(false) ? ", ..." : "")
                            + ". Each is waited for until its --give-up-after and the server's --dead-after have passed.");
        }
        for (int i = store.path("runs").size() - 1; i >= 0; i--) {
            run(store.path("runs").get(i));
        }
        for (JsonNode launcher : store.path("launchers")) {
            out.line("  torchrun, in " + Phrases.rendezvous(text(launcher, "id")) + ": "
                    + count(launcher.path("agentCount").asLong(), "node"));
        }
        if (store.path("otherCount").asLong() > 0) {
            out.line("  Not ranks, such as torchrun itself: "
                    + count(store.path("otherCount").asLong(), "connection"));
            workers(store.path("others"), "    ");
            cutNote(store, "others", "    ");
        }
        JsonNode timeline = store.path("timeline");
        for (int i = timeline.size() - 1; i >= Math.max(0, timeline.size() - MOST_ENDED_RUNS); i--) {
            JsonNode run = timeline.get(i);
            String outcome = run.hasNonNull("rendezvous") ? " (" + text(run, "outcome") + ")" : "";
            out.line("  " + title(run) + outcome + " ended " + age(run, "goneAtMillis") + " ago, with "
                    + workerCount(run, "peakMembers") + ending(run, ": "));
            firstFailure(run);
        }
    }

    private void run(JsonNode run) {
        String condition = text(run, "condition");
        String runState = condition.equals("stuck") ? out.red(condition) : condition;
        out.line("  " + out.bold(title(run)) + " " + runState + ", opened " + age(run, "openedAtMillis") + " ago, "
                + workerCount(run, "memberCount"));
        if (run.hasNonNull("progress")) {
            out.line("    " + pace(run.path("progress")));
        }
        if (run.path("ending").isObject()) {
            out.line(ending(run, "    closed " + age(run.path("ending"), "atMillis") + " ago: "));
        }
        firstFailure(run);
        ranksOf(run, "    ");
        workers(run.path("members"), "      ");
        cutNote(run, "members", "      ");
    }

    private static String ranksInState(String state, JsonNode those) {
        String ranges = text(those, "rankRanges");
        if (ranges.length() > MOST_RANGE_CHARS) {
            ranges = ranges.substring(0, ranges.lastIndexOf(',', MOST_RANGE_CHARS) + 1) + "...";
        }
        long unranked = those.path("unranked").asLong();
        String ranks = ranges.isEmpty() ? "" : (ranges.matches("[0-9]+") ? "rank " : "ranks ") + ranges;
        String rest = unranked == 0 ? "" : (ranks.isEmpty() ? "" : " and ") + unranked + " of unknown rank";
        return state.replaceAll("[^a-z-]", "?") + ": " + ranks + rest;
    }

    private String pace(JsonNode progress) {
        long stillMillis = progress.path("atMillis").asLong()
                - progress.path("lastMovedAtMillis").asLong();
        return rate(progress) + " collectives a second, "
                + (stillMillis < MOVING_MILLIS ? "" : "and none for the last " + Phrases.duration(stillMillis) + ", ")
                + "as measured " + age(progress, "atMillis") + " ago";
    }

    private void firstFailure(JsonNode run) {
        out.rootCause(run, "    ");
        JsonNode failure = run.path("firstFailure");
        if (Screen.isWorthNaming(failure)) {
            out.wrap("    first failure: ", "      ", Screen.who(failure) + ": " + text(failure, "error"));
        }
    }

    private static String workerCount(JsonNode run, String field) {
        return run.hasNonNull("worldSize")
                ? text(run, field) + " of " + count(run.path("worldSize").asLong(), "rank")
                : count(run.path(field).asLong(), "worker");
    }

    /** A worker behind an agent has no port of its own. It has a host's name, unless it is a plain client. */
    private static String place(JsonNode worker) {
        int port = worker.path("port").asInt();
        if (worker.hasNonNull("host")) {
            return text(worker, "host");
        }
        return port == 0 ? text(worker, "address") : new ServerAddress(text(worker, "address"), port).toString();
    }

    private void workers(JsonNode workers, String indent) {
        List<List<String>> rows = new ArrayList<>();
        List<JsonNode> sorted = new ArrayList<>(workers.values());
        sorted.sort((a, b) -> Long.compare(rankOrLast(a), rankOrLast(b)));
        for (JsonNode worker : sorted) {
            String role = text(worker, "role");
            JsonNode wait = worker.path("waiting");
            rows.add(List.of(
                    worker.hasNonNull("rank")
                            ? "rank " + text(worker, "rank")
                            : role.equals("launcher") ? "no rank" : "rank ?",
                    place(worker),
                    "pid " + (worker.hasNonNull("pid") ? text(worker, "pid") : "?"),
                    role.equals("member") ? text(worker, "condition") : role,
                    (wait.isObject() ? describe(wait) + "  " : "") + gpus(worker.path("gpus"))));
        }
        Table.format(rows).forEach(row -> out.line(indent + row));
    }

    private static String gpus(JsonNode gpus) {
        return gpus.values().stream()
                .map(gpu -> "GPU " + text(gpu, "index")
                        + (gpu.hasNonNull("ownerRank") ? " (rank " + text(gpu, "ownerRank") + "'s)" : ""))
                .collect(Collectors.joining(", "));
    }

    private String describe(JsonNode wait) {
        return age(wait, "sinceMillis")
                + (wait.path("held").asBoolean(false) ? ", held until its peers come" : " for " + text(wait, "key"));
    }

    private static long rankOrLast(JsonNode worker) {
        return worker.hasNonNull("rank") ? worker.path("rank").asLong() : Long.MAX_VALUE;
    }

    private static String title(JsonNode run) {
        String prefix = text(run, "prefix");
        return "Run " + text(run, "number") + (prefix.isEmpty() ? "" : " under \"" + prefix + "\"")
                + (run.hasNonNull("rendezvous") ? " at " + text(run, "rendezvous") : "");
    }

    private static String ending(JsonNode run, String lead) {
        JsonNode ending = run.path("ending");
        JsonNode cause = ending.path("cause");
        long fenced = run.path("fenced").asLong();
        return (ending.isObject() ? lead + text(ending, "description") : "")
                + (cause.isObject() && !run.hasNonNull("firstFailure") ? " (" + Screen.who(cause) + ")" : "")
                + (fenced > 0 ? "; " + fenced + " disconnected by Muster" : "");
    }

    private void cutNote(JsonNode parent, String list, String indent) {
        if (parent.path(list + "Cut").asBoolean(false)) {
            out.line(indent + "... and more" + (indent.isEmpty() ? "" : "; a higher --limit shows them"));
        }
    }

    private String age(JsonNode parent, String field) {
        return Phrases.duration(nowMillis - parent.path(field).asLong(nowMillis));
    }

    private static String size(long bytes) {
        if (bytes < 1024) {
            return bytes + " B";
        }
        boolean small = bytes < 1024 * 1024;
        return String.format(Locale.ROOT, "%.1f %s", bytes / (small ? 1024.0 : 1024.0 * 1024), small ? "KiB" : "MiB");
    }
}
