package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.Table;
import dev.muster.internal.explain.history.Search;
import dev.muster.internal.net.transport.Clock;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/** One frame of {@code muster status --watch}: a line for each job, its ranks below it, and then the findings. */
final class WatchText {
    private static final String BARS = "▁▂▃▄▅▆▇█";
    private static final int PLOT_WIDTH = 20;
    private static final int STATE_COLUMN = 2;

    private final Screen out;
    private final StatusText details;

    WatchText(Screen out, String authorityFlag) {
        this.out = out;
        this.details = new StatusText(out, authorityFlag);
    }

    String render(Status status) {
        out.line(clock() + "  " + details.headline(status));
        List<JsonNode> jobs = StatusText.mostUrgentFirst(status.jobs());
        if (!jobs.isEmpty()) {
            out.line("");
            table(jobs, status);
        }
        details.notes(status);
        details.findings(status);
        return out.toString();
    }

    /** Nothing of the last frame stays, as it might be taken for the present. */
    String renderFailure(String why) {
        out.wrap(clock() + "  ", "  ", why);
        return out.toString();
    }

    private void table(List<JsonNode> jobs, Status status) {
        Map<AdminClient, JsonNode> paces = new HashMap<>();
        List<List<String>> rows = new ArrayList<>();
        rows.add(List.of("JOB", "OWNER", "STATE", "RANKS", "PACE", "MOVED", "LAST HOUR (! stuck, R restart)"));
        jobs.forEach(job -> rows.add(row(job, paces.computeIfAbsent(status.sourceOf(job), WatchText::pacesAt))));
        List<String> lines = Table.format(rows);
        out.line(out.faint(lines.get(0)));
        int stateAt = lines.get(0).indexOf("STATE");
        for (int i = 0; i < jobs.size(); i++) {
            String line = lines.get(i + 1);
            String state = rows.get(i + 1).get(STATE_COLUMN);
            out.line(line.substring(0, stateAt) + out.health(state) + line.substring(stateAt + state.length()));
            JsonNode runs = jobs.get(i).path("runs");
            runs.forEach(run -> details.ranksOf(run, runs.size() > 1 ? "  run " + text(run, "number") + ", " : "  "));
        }
    }

    private static List<String> row(JsonNode job, JsonNode paces) {
        JsonNode run = job.path("runs").path(job.path("runs").size() - 1);
        JsonNode progress = job.path("progress");
        boolean isKnown = progress.isObject() && !text(job, "health").equals("unknown");
        return Stream.of(
                        text(job, "name"),
                        text(job, "owner"),
                        text(job, "health"),
                        text(run, "memberCount") + (run.hasNonNull("worldSize") ? "/" + text(run, "worldSize") : ""),
                        isKnown ? StatusText.rate(progress) + "/s" : "",
                        isKnown
                                ? StatusText.lastMoved(
                                        progress, job.path("atMillis").asLong())
                                : "",
                        paces.path("jobs")
                                .valueStream()
                                .filter(plot -> plot.path("name").equals(job.path("name")))
                                .map(plot -> plot(plot, paces.path("stepMillis").asLong()))
                                .findAny()
                                .orElse(""))
                .map(cell -> cell.isBlank() ? "-" : cell)
                .toList();
    }

    /** A bar for the mean pace, {@code !} while the job was stuck, {@code R} for a restart, and a space if nothing is known. */
    static String plot(JsonNode plot, long stepMillis) {
        List<JsonNode> rates = plot.path("collectivesPerSecond").valueStream().toList();
        double highest = rates.stream()
                .filter(JsonNode::isNumber)
                .mapToDouble(JsonNode::asDouble)
                .max()
                .orElse(0);
        int stepsPerBar = (rates.size() + PLOT_WIDTH - 1) / PLOT_WIDTH;
        StringBuilder bars = new StringBuilder();
        for (int first = 0; first < rates.size(); first += stepsPerBar) {
            long from = plot.path("fromMillis").asLong() + first * stepMillis;
            long until = from + stepsPerBar * stepMillis;
            OptionalDouble mean = rates.stream()
                    .skip(first)
                    .limit(stepsPerBar)
                    .filter(JsonNode::isNumber)
                    .mapToDouble(JsonNode::asDouble)
                    .average();
            if (plot.path("restartsAtMillis")
                    .valueStream()
                    .anyMatch(at -> at.asLong() >= from && at.asLong() < until)) {
                bars.append('R');
            } else if (plot.path("stalls")
                    .valueStream()
                    .anyMatch(stall -> stall.path("fromMillis").asLong() < until
                            && stall.path("untilMillis").asLong() >= from)) {
                bars.append('!');
            } else {
                bars.append(
                        mean.isEmpty()
                                ? ' '
                                : BARS.charAt(
                                        highest == 0
                                                ? 0
                                                : (int) Math.round(
                                                        mean.getAsDouble() / highest * (BARS.length() - 1))));
            }
        }
        return bars.toString();
    }

    private static JsonNode pacesAt(AdminClient admin) {
        try {
            return admin.query("/api/v1/pace");
        } catch (ClientException olderOrGone) {
            return JsonText.object();
        }
    }

    private static String clock() {
        return Search.clock(Clock.nowMillis(), ZoneId.systemDefault());
    }
}
