package dev.muster.internal.cli.check;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.net.transport.LocalAddresses;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import io.netty.util.NetUtil;
import java.io.EOFException;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** Walks the way from this host to the store as a worker would, and stops at the first step that fails. Used once. */
final class Preflight {
    private static final int DEFAULT_STORE_PORT = 29500;
    /** Above any pid that Linux gives, so the probe is never taken for a worker's clone. */
    private static final int LEAST_NONCE = 1 << 23;

    private static final String DEFAULT_STORE = "/api/v1/stores/default?limit=0";
    private static final long ASK_AGAIN_MILLIS = 250;
    private static final int MOST_ASKS = 8;

    private final AdminClient admin;
    private final EnvironmentCheck environment;
    private final Duration timeout;
    private final List<Check> checks = new ArrayList<>();

    Preflight(AdminClient admin, Map<String, String> variables, Duration timeout) {
        this.admin = admin;
        this.environment = new EnvironmentCheck(variables);
        this.timeout = timeout;
    }

    List<Check> run() throws InterruptedException {
        checks.addAll(environment.spelling());
        String masterAddr = environment.tidy("MASTER_ADDR");
        ServerAddress master = masterAddr == null ? null : ServerAddress.parse(masterAddr, 1);
        String host = master == null ? admin.server().host() : master.host();
        InetAddress[] addresses;
        try {
            addresses = InetAddress.getAllByName(host);
        } catch (UnknownHostException e) {
            checks.add(Check.fail("name", host + " does not resolve on this host."));
            return checks;
        }
        String first = NetUtil.toAddressString(addresses[0]);
        checks.add(Check.ok("name", first.equals(host) ? host + " is an address." : host + " is " + first + "."));
        int port = storePort();
        if (port == 0) {
            checks.add(Check.ok(
                    "muster",
                    "Muster at " + admin.server()
                            + " has no store port (--port off). Start jobs with `muster run --server "
                            + admin.server().asFlagValue() + "`."));
        } else {
            probe(new ServerAddress(host, port), addresses);
        }
        return checks;
    }

    /** Zero if the environment names none, and the server has none. */
    private int storePort() {
        String text = environment.tidy("MASTER_PORT");
        int port = text == null ? 0 : ServerAddress.portOrZero(text);
        try {
            return port > 0 ? port : portOfServer(AdminClient.TIMEOUT_MILLIS);
        } catch (ClientException e) {
            return DEFAULT_STORE_PORT; // A later check reports the admin port.
        }
    }

    private int portOfServer(int timeoutMillis) throws ClientException {
        AdminClient.Response answer = admin.call("GET", DEFAULT_STORE, timeoutMillis);
        return answer.status() == HttpURLConnection.HTTP_NOT_FOUND
                ? 0
                : admin.parse(answer).path("port").asInt();
    }

    /** What the admin port can add about a store's port that is closed. */
    private String serversWord() {
        try {
            return portOfServer((int) Math.min(timeout.toMillis(), AdminClient.TIMEOUT_MILLIS)) == 0
                    ? " Muster at " + admin.server()
                            + " has no store port (--port off), so start jobs with `muster run --server`."
                    : "";
        } catch (ClientException e) {
            return e.isLasting() ? " " + e.explanation() : "";
        }
    }

    private void probe(ServerAddress store, InetAddress[] addresses) throws InterruptedException {
        String failure = "";
        for (InetAddress address : addresses) {
            try (StoreClient client =
                    StoreClient.open(new InetSocketAddress(address, store.port()), Dialect.V2_2, timeout)) {
                checks.add(Check.ok("port", store + " accepts connections."));
                talk(client, store, LocalAddresses.contains(address));
                return;
            } catch (IOException e) {
                failure = String.valueOf(e.getMessage());
            }
        }
        checks.add(Check.fail(
                "port",
                "Cannot connect to " + store + " (" + failure + "). Muster is not running there, listens on another"
                        + " port or address, or a firewall is in the way." + environment.whyNobodyListens()
                        + serversWord()));
    }

    private void talk(StoreClient client, ServerAddress store, boolean storeIsHere) throws InterruptedException {
        int nonce = ThreadLocalRandom.current().nextInt(LEAST_NONCE, Integer.MAX_VALUE);
        try {
            client.greet(nonce);
        } catch (IOException e) {
            String what = store.port() == admin.server().port()
                    ? "does not answer as a store. That is the admin port, not the store's."
                    : whatElseListens(e);
            checks.add(Check.fail("protocol", "What listens on " + store + " " + what));
            return;
        }
        checks.add(Check.ok("protocol", "It speaks PyTorch's store protocol."));
        String self = NetUtil.toAddressString(client.localAddress().getAddress());
        try {
            // Muster answers the greeting of a client that it will refuse, or PyTorch would retry for minutes.
            client.call(new Request.NumKeys());
        } catch (IOException e) {
            checks.add(Check.fail(
                    "allowed",
                    "The store turned this host away. Add " + self + " to its --allow; if it is there, its log or"
                            + " `muster status` names the limit that was reached."));
            return;
        }
        checks.add(Check.ok("allowed", "It serves this host, " + self + "."));
        JsonNode seenIn = identify(store, nonce);
        Integer worldSize = seenIn != null && seenIn.hasNonNull("worldSize")
                ? seenIn.path("worldSize").asInt()
                : null;
        checks.addAll(environment.against(storeIsHere, worldSize));
        checks.addAll(environment.agentFlag());
    }

    /** What the greeting's failure says of the listener. */
    static String whatElseListens(IOException failure) {
        if (failure instanceof EOFException || failure instanceof SocketException) {
            return "accepted the connection and closed it without a byte. That is usually a proxy or service mesh: check"
                    + " that Muster runs behind it, and that it passes this port on as plain TCP. The store of a PyTorch"
                    + " before 2.5 may do the same.";
        }
        return "does not answer as a store. It is another program, or the store of a PyTorch before 2.5.";
    }

    /**
     * Finds which of Muster's stores was probed. The store protocol does not name the server, so this looks for the
     * probe's own connection in the admin port's report.
     */
    private @Nullable JsonNode identify(ServerAddress store, int nonce) throws InterruptedException {
        JsonNode answer;
        try {
            AdminClient.Response first = admin.call("GET", DEFAULT_STORE, AdminClient.TIMEOUT_MILLIS);
            if (first.isRefusal()) {
                // A job needs only the store, which has served this host.
                checks.add(Check.warn(
                        "muster",
                        "A Muster answers at " + admin.server() + ", but does not say whether " + store
                                + " is its store. " + JsonText.text(JsonText.parse(first.body()), "message")));
                return null;
            }
            answer = reportOn(nonce);
        } catch (ClientException e) {
            checks.add(Check.fail(
                    "muster",
                    "Cannot tell whether " + store + " is Muster or PyTorch's own store. " + e.explanation()));
            return null;
        }
        for (JsonNode candidate : answer.path("stores")) {
            if (!candidate.path("others").isEmpty()) {
                checks.add(Check.ok(
                        "muster",
                        "It is the store \"" + JsonText.text(candidate, "name") + "\" of Muster "
                                + JsonText.text(answer, "version") + "."));
                if (!answer.path("ready").asBoolean(true)) {
                    String trouble = JsonText.text(answer, "clusterTrouble");
                    checks.add(Check.warn(
                            "ready",
                            trouble.isEmpty()
                                    ? "The server is draining, and will stop soon."
                                    : "The server is not ready: " + trouble + "."));
                }
                return candidate;
            }
        }
        checks.add(Check.fail(
                "muster",
                store + " is not served by the Muster at " + admin.server() + ". It is another store: PyTorch's own,"
                        + " in a launcher or a rank 0 that is still alive, or a second Muster."));
        return null;
    }

    /** A big server reuses its report for up to a second, so the first may be older than the probe's connection. */
    private JsonNode reportOn(int nonce) throws ClientException, InterruptedException {
        String path = "/api/v1/stores?limit=1&pid=" + nonce;
        JsonNode first = admin.get(path);
        JsonNode latest = first;
        for (int i = 0;
                i < MOST_ASKS && !holdsProbe(latest) && latest.path("atMillis").equals(first.path("atMillis"));
                i++) {
            Thread.sleep(ASK_AGAIN_MILLIS);
            latest = admin.get(path);
        }
        return latest;
    }

    private static boolean holdsProbe(JsonNode answer) {
        return answer.path("stores")
                .valueStream()
                .anyMatch(store -> !store.path("others").isEmpty());
    }
}
