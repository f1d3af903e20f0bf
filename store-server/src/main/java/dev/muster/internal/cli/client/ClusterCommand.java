package dev.muster.internal.cli.client;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Phrases;
import java.net.HttpURLConnection;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import tools.jackson.databind.JsonNode;

@Command(
        name = "cluster",
        customSynopsis = {"muster cluster [OPTIONS]", "       muster cluster replace OLD [NEW] [OPTIONS]"},
        description = {"Show a cluster's members, or replace one.", "", "  muster cluster --server a,b,c"},
        footer = {"Exit status: 0 all members are up, or it is replaced; 1 not so; 3 the server cannot be reached."})
public final class ClusterCommand extends ClientCommand {
    private static final String PATH = "/api/v1/cluster";
    private static final long PAUSE_MILLIS = 200;

    @Parameters(
            index = "0",
            arity = "0..1",
            paramLabel = "replace",
            description = "Take OLD out, and wait for NEW to join.")
    @Nullable
    String action;

    @Parameters(index = "1", arity = "0..1", paramLabel = "OLD", description = "The member's HOST:PEER_PORT.")
    @Nullable
    String old;

    @Parameters(
            index = "2",
            arity = "0..1",
            paramLabel = "NEW",
            description = "Where a member with an empty folder is, or will be. Default: OLD.")
    @Nullable
    String next;

    @Option(names = "--timeout", paramLabel = "DURATION", description = "How long replace waits. Default: 60s.")
    Duration timeout = Duration.ofSeconds(60);

    @Override
    protected int run(AdminClient admin) throws ClientException, InterruptedException {
        if (action == null) {
            return show(admin.query(PATH));
        } else if (!action.equals("replace") || old == null) {
            throw new ClientException(
                    USAGE, "Use `muster cluster`, or `muster cluster replace OLD [NEW]` with each as HOST:PEER_PORT.");
        }
        long deadlineNanos = System.nanoTime() + timeout.toNanos();
        String invited = JsonText.text(invite(admin, old, deadlineNanos), "invited");
        while (true) {
            JsonNode cluster = admin.query(PATH);
            if (cluster.path("members").valueStream().anyMatch(member -> hasJoined(member, invited))) {
                show(cluster);
                return FINE;
            } else if (System.nanoTime() - deadlineNanos > 0) {
                throw new ClientException(
                        TROUBLE,
                        "The old member is out, but none has joined at " + invited + " after "
                                + Phrases.duration(timeout.toMillis())
                                + ". It joins by itself once it runs with an empty folder.");
            }
            Thread.sleep(PAUSE_MILLIS);
        }
    }

    /** A leader that is to go hands over first, and its successor must be asked again. */
    private JsonNode invite(AdminClient admin, String going, long deadlineNanos)
            throws ClientException, InterruptedException {
        String path = PATH + "/replace?old=" + AdminClient.encode(going) + "&new="
                + AdminClient.encode(next == null ? going : next);
        while (true) {
            AdminClient.Response response = admin.call("POST", path, AdminClient.TIMEOUT_MILLIS);
            if (response.status() != HttpURLConnection.HTTP_UNAVAILABLE || System.nanoTime() - deadlineNanos > 0) {
                return admin.parse(response);
            }
            Thread.sleep(PAUSE_MILLIS);
        }
    }

    private static boolean hasJoined(JsonNode member, String address) {
        return JsonText.text(member, "address").equals(address)
                && isUp(member)
                && !JsonText.text(member, "admin").isEmpty();
    }

    private static boolean isUp(JsonNode member) {
        return member.path("up").asBoolean(false);
    }

    private int show(JsonNode cluster) {
        (json ? List.of(cluster.toString()) : describe(cluster)).forEach(out()::println);
        boolean isWhole = cluster.path("quorum").asBoolean(false)
                && JsonText.text(cluster, "reason").isEmpty()
                && cluster.path("invited").isEmpty()
                && cluster.path("members").valueStream().allMatch(ClusterCommand::isUp);
        return isWhole ? FINE : TROUBLE;
    }

    private static List<String> describe(JsonNode cluster) {
        if (JsonText.text(cluster, "role").equals("standalone")) {
            return List.of("This server is standalone: it has no --data-dir, and its jobs end with it.");
        }
        List<List<String>> rows = new ArrayList<>(List.of(List.of("MEMBER", "ID", "ROLE", "STATE", "LAG", "ADMIN")));
        for (JsonNode member : cluster.path("members")) {
            String state = !member.path("up").isBoolean() ? "unknown" : isUp(member) ? "up" : "down";
            rows.add(List.of(
                    cell(member, "address"),
                    cell(member, "id"),
                    cell(member, "role"),
                    state,
                    cell(member, "lagEntries"),
                    cell(member, "admin")));
        }
        cluster.path("invited")
                .forEach(address ->
                        rows.add(List.of(Text.printable(address.asString()), "-", "-", "awaited", "-", "-")));
        List<String> lines = new ArrayList<>(rows.size() == 1 ? List.of() : Table.format(rows));
        String reason = JsonText.text(cluster, "reason");
        lines.add(
                reason.isEmpty()
                        ? "Term " + cell(cluster, "term") + ", entry " + cell(cluster, "appliedIndex") + ", as the "
                                + cell(cluster, "role") + " " + cell(cluster, "id") + " sees it."
                        : "Not ready: " + reason + ".");
        if (cluster.path("upgrading").asBoolean(false)) {
            lines.add(
                    "The upgrade is not complete: some member is down, or runs an older release. You can still go back to it.");
        }
        return lines;
    }

    private static String cell(JsonNode parent, String field) {
        String text = JsonText.text(parent, field);
        return text.isEmpty() ? "-" : text;
    }
}
