package dev.muster.internal.cli.status;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.JsonText;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Help.Ansi;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

@Command(
        name = "status",
        description = "Show what is wrong, and each store's runs and members.",
        footer =
                "Exit status: 0 no findings; 1 there are findings, or a member is not ready; 2 no such store; 3 the server cannot be reached, or refuses this host.")
public final class StatusCommand extends ClientCommand {
    private static final int TEXT_LIMIT = 16;
    private static final int JSON_LIMIT = 1000;
    private static final long LEAST_INTERVAL_MILLIS = 100;
    private static final String CLEAR_SCREEN = "\033[H\033[2J";

    @Parameters(arity = "0..1", paramLabel = "STORE", description = "Show this store only.")
    @Nullable
    String store;

    @Option(names = "--watch", description = "Keep showing it. With --json, print one line each time.")
    boolean watch;

    @Option(names = "--interval", paramLabel = "DURATION", description = "The pause of --watch. Default: 2s.")
    Duration interval = Duration.ofSeconds(2);

    @Option(
            names = "--limit",
            paramLabel = "N",
            description = "The most workers in any one list. Default: 16, or 1000 with --json.")
    @Nullable
    Integer limit;

    @Override
    protected int run(AdminClient admin) throws ClientException, InterruptedException {
        if (limit != null && limit < 0) {
            throw new ClientException(USAGE, "--limit must be 0 or more, not " + limit + ".");
        }
        if (!watch) {
            return show(admin, "");
        }
        String separator = json ? "" : Ansi.AUTO.enabled() ? CLEAR_SCREEN : "\n";
        // An error on the output means that its reader has gone, as when it is piped to head.
        while (!out().checkError()) {
            try {
                show(admin, separator);
            } catch (ClientException e) {
                out().println(json ? JsonText.error(e) : separator + e.explanation());
            }
            out().flush();
            Thread.sleep(Math.max(LEAST_INTERVAL_MILLIS, interval.toMillis()));
        }
        return FINE;
    }

    private int show(AdminClient admin, String separator) throws ClientException {
        JsonNode status = fetch(admin);
        if (json) {
            out().println(watch ? status.toString() : status.toPrettyString());
        } else {
            out().print(separator
                    + new StatusText(Ansi.AUTO.enabled(), authorityFlag()).render(admin.server(), status));
        }
        return status.path("findings").isEmpty() && !status.hasNonNull("clusterTrouble") ? FINE : TROUBLE;
    }

    private JsonNode fetch(AdminClient admin) throws ClientException {
        String path = "/api/v1/stores" + (store == null ? "" : "/" + AdminClient.encode(store));
        int most = limit != null ? limit : json ? JSON_LIMIT : TEXT_LIMIT;
        JsonNode answer = admin.query(path + "?limit=" + most);
        if (store == null || !(answer instanceof ObjectNode only)) {
            return answer;
        }
        ObjectNode status = JsonText.object().set("atMillis", only.path("atMillis"));
        status.set("findings", only.remove("findings")).set("findingsCut", only.remove("findingsCut"));
        status.set("clusterTrouble", only.remove("clusterTrouble"));
        status.putArray("stores").add(only);
        return status.put("storesCut", false);
    }
}
