package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;
import static dev.muster.internal.explain.diagnosis.Phrases.count;

import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.cli.client.Table;
import dev.muster.internal.explain.diagnosis.Advice;
import dev.muster.internal.explain.diagnosis.Phrases;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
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
    StatusText(boolean colour, String authorityFlag) {
        this.authorityFlag = authorityFlag;
        this.out = new Screen(colour);
    }

    String render(ServerAddress server, JsonNode status) {
        nowMillis = status.path("atMillis").asLong();
        JsonNode findings = status.path("findings");
        String version = status.has("version") ? text(status, "version") + " " : "";
        String trouble = JsonText.text(status, "clusterTrouble");
        String draining = status.path("ready").asBoolean(true) ? "" : " (draining)";
        String unready = trouble.isEmpty() ? draining : " (" + out.red(trouble) + ")";
        out.line("Muster " + version + "at " + server + unready + ": "
                + (findings.isEmpty() ? out.green("no findings") : out.red(count(findings.size(), "finding"))));
        findings.forEach(finding -> finding(finding, server));
        cutNote(status, "findings", "");
        if (status.findValues("runs").stream().flatMap(JsonNode::valueStream).anyMatch(run -> !run.has("condition"))) {
            out.line("This server is older than this command, so runs and ranks are shown without their states.");
        }
        if (status.path("stores").isEmpty()) {
            out.line("No job is here.");
        }
        // A job is kept for some minutes after its end.
        status.path("stores")
                .valueStream()
                .sorted(Comparator.comparing(store -> store.path("declared").asBoolean(false)
                        && !store.path("starting").asBoolean(false)
                        && store.path("connections").asLong() == 0
                        && store.path("runs").isEmpty()))
                .forEach(this::store);
        cutNote(status, "stores", "");
        return out.toString();
    }

    private void finding(JsonNode finding, ServerAddress server) {
        String place = finding.hasNonNull("store") ? "store " + text(finding, "store") : "admin port";
        String run = finding.hasNonNull("run") ? ", run " + text(finding, "run") : "";
        out.line("");
        out.line(out.red(text(finding, "kind")) + "  " + place + run);
        out.wrap("  ", "  ", text(finding, "message"));
        out.wrap(
                "  Next: ",
                "        ",
                server.isUsual()
                        ? text(finding, "advice")
                        : Advice.forServer(text(finding, "advice"), server.asFlagValue(), authorityFlag));
        // Other findings name their workers in the message, or concern waiters that the run lists below.
        if (List.of("stale-worker", "duplicate-rank").contains(text(finding, "kind"))) {
            workers(finding.path("workers"), "    ");
            cutNote(finding, "workers", "    ");
        }
    }

    private void store(JsonNode store) {
        String lease = store.path("leased").asBoolean() ? " (leased)" : "";
        String worldSize = store.hasNonNull("worldSize") ? ", world size " + text(store, "worldSize") : "";
        out.line("");
        String way = store.path("declared").asBoolean(false) ? ", under muster run" : ", port " + text(store, "port");
        out.line(out.bold("Store " + text(store, "name")) + Screen.owner(store) + way + lease + worldSize + ": "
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
        if (store.path("runs").isEmpty()) {
            out.line(
                    store.path("starting").asBoolean(false)
                            ? "  Starting: no rank has reached its init."
                            : "  No run is under way.");
        }
        for (int i = store.path("runs").size() - 1; i >= 0; i--) {
            run(store.path("runs").get(i));
        }
        for (JsonNode launcher : store.path("launchers")) {
            out.line("  Launcher \"" + text(launcher, "id") + "\": "
                    + count(launcher.path("agentCount").asLong(), "agent"));
        }
        if (store.path("otherCount").asLong() > 0) {
            out.line("  In no run: " + count(store.path("otherCount").asLong(), "connection"));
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
        run.path("conditions").forEachEntry(this::ranksInState);
        workers(run.path("members"), "      ");
        cutNote(run, "members", "      ");
    }

    private void ranksInState(String state, JsonNode those) {
        String ranges = text(those, "rankRanges");
        if (ranges.length() > MOST_RANGE_CHARS) {
            ranges = ranges.substring(0, ranges.lastIndexOf(',', MOST_RANGE_CHARS) + 1) + "...";
        }
        long unranked = those.path("unranked").asLong();
        String ranks = ranges.isEmpty() ? "" : (ranges.matches("[0-9]+") ? "rank " : "ranks ") + ranges;
        String rest = unranked == 0 ? "" : (ranks.isEmpty() ? "" : " and ") + unranked + " of unknown rank";
        out.line("    " + state.replaceAll("[^a-z-]", "?") + ": " + ranks + rest);
    }

    private String pace(JsonNode progress) {
        long stillMillis = progress.path("atMillis").asLong()
                - progress.path("lastMovedAtMillis").asLong();
        double rate = progress.path("collectivesPerSecond").asDouble();
        return String.format(Locale.ROOT, rate < 10 ? "%.2f" : "%.0f", rate) + " collectives a second, "
                + (stillMillis < MOVING_MILLIS
                        ? "and moving when asked " + age(progress, "atMillis")
                        : "and last moved " + age(progress, "lastMovedAtMillis"))
                + " ago";
    }

    private void firstFailure(JsonNode run) {
        out.rootCause(run, "    ");
        JsonNode failure = run.path("firstFailure");
        if (failure.isObject()) {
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
                    "rank " + (worker.hasNonNull("rank") ? text(worker, "rank") : "?"),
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
                + (fenced > 0 ? "; " + fenced + " fenced" : "");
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
