package dev.muster.it.faults;

import static dev.muster.it.faults.Reports.CLOSED;
import static dev.muster.it.faults.Reports.assertRefusal;
import static dev.muster.it.faults.Reports.refusals;
import static dev.muster.it.support.Wait.eventually;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import java.io.IOException;
import java.net.Socket;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Clients that are not PyTorch, or not allowed. */
class StrangersIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void otherProtocolsAreClosedAtOnceAndHttpIsPointedToTheAdminPort() throws IOException {
        MusterProcess muster = lab.muster().start();
        SteadyJob job = new SteadyJob(lab, muster);

        for (String method : List.of("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PRI")) {
            assertThat(answerTo(muster, "127.0.0.1", method + " /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"))
                    .startsWith("HTTP/1.0 400 ")
                    .endsWith("admin port, " + muster.adminPort() + ".\n");
        }
        assertThat(answerTo(muster, "127.0.0.2", "\u0016\u0003\u0001\u0002\u0000"))
                .isEmpty();
        assertThat(answerTo(muster, "127.0.0.3", "SSH-2.0-OpenSSH_9.2\r\n")).isEmpty();
        assertThat(answerTo(muster, "127.0.0.4", "\u0000\u00ce\u00f7\u0085= wrong magic"))
                .isEmpty();

        assertThat(muster.process().awaitLines("for not-pytorch", 4))
                .hasSize(4)
                .anyMatch(line -> line.contains("it sent HTTP"))
                .anyMatch(line -> line.contains("it sent TLS"))
                .anyMatch(line -> line.contains("it sent SSH"));
        assertThat(refusals(muster, "not-pytorch")).isEqualTo(10);
        job.assertHealthy();
        muster.assertNoLeak();
    }

    @Test
    void aProbeChangesNothingAndLogsNothing() throws IOException {
        MusterProcess muster = lab.muster("--allow", "127.0.0.1").start();
        try (StoreClient client = muster.client()) {
            client.add("/kept", 1);
        }
        eventually().until(() -> muster.metric("muster_connections") == 0);
        List<String> before = counts(muster);

        for (int i = 0; i < 20; i++) {
            new Socket(muster.address(), muster.port()).close();
            new Peer(muster.socketAddress()).close();
            new Peer(muster.socketAddress(), "127.0.0.2").close();
        }
        try (Socket last = new Socket(muster.address(), muster.port())) {
            last.shutdownOutput();
            assertThat(last.getInputStream().read()).isEqualTo(-1);
        }

        eventually().untilAsserted(() -> assertThat(counts(muster)).isEqualTo(before));
        try (StoreClient client = muster.client()) {
            assertThat(client.add("/kept", 1)).isEqualTo(2);
        }
        muster.assertNoLeak();
        assertThat(muster.log().lines().filter(line -> line.matches("\\d{4}-.*")))
                .allMatch(line -> line.contains(" serves port ") || line.contains(" stopping"));
    }

    @Test
    void aScannerCannotFillTheLogOrTheFindings() throws IOException {
        MusterProcess muster = lab.muster().start();
        int addresses = 1000;

        for (int i = 0; i < addresses; i++) {
            answerTo(muster, "127.1." + i / 250 + "." + (1 + i % 250), "SSH-2.0-scanner\r\n");
        }

        assertThat(refusals(muster, "not-pytorch")).isEqualTo(addresses);
        assertThat(muster.log().lines().count()).isBetween(50L, 100L);
        assertThat(muster.getJson("/api/v1/findings").get("findings")).hasSize(1);
        assertThat(muster.get("/api/v1/findings").length()).isLessThan(64 * 1024);
        assertThat(Reports.usedBytes(muster)).isZero();
    }

    /** The store's timeout is an hour, so a client that retried would outlast the test. */
    @Test
    void everyReleaseFailsAtOnceOnEveryPortWhenItsAddressIsNotAllowed() {
        Network network = lab.network();
        MusterProcess muster = lab.muster("--allow", "127.0.0.1,10.77.0.1/32", "--lease-ports", "30000-30001")
                .on(network.storeHost())
                .start();
        String connect = "connect(%d, '10.77.0.1', 3600, 2).add('n', 1)";
        List<Integer> ports = List.of(muster.port(), muster.lease("leased").getPort());

        for (Torch torch : Torch.matrix()) {
            Console outsider = new Console(lab.consoleCommand(torch).on(network.workerHost()));
            ports.forEach(port -> assertThat(outsider.fail(connect.formatted(port)))
                    .as("%s", torch)
                    .matches(CLOSED));
        }

        assertRefusal(muster, "not-allowed", "10.77.0.2", "--allow");
        Console insider = new Console(lab.consoleCommand(Torch.newest()).on(network.storeHost()));
        ports.forEach(port -> assertThat(insider.run(connect.formatted(port))).isEqualTo("1"));
    }

    @Test
    void aRefusedClientsWriteIsNotApplied() throws IOException {
        MusterProcess muster = lab.muster("--allow", "127.0.0.1").start();

        try (Peer outsider = new Peer(muster.socketAddress(), "127.0.0.2");
                StoreClient insider = muster.client()) {
            assertThat(outsider.survives(new Request.Validate()))
                    .as("its ping is echoed")
                    .isTrue();
            assertThat(outsider.survives(new Request.Set("", Blob.EMPTY))).isFalse();
            assertThat(insider.check("")).isFalse();
        }
        muster.assertNoLeak();
    }

    /** The addresses exist only inside the test's two namespaces. */
    @Test
    void byDefaultPrivateAddressesAreServedAndPublicOnesAreNot() {
        Network network = lab.network();
        MusterProcess muster =
                lab.muster().withDefaultAccess().on(network.storeHost()).start();
        Command ip = lab.command(Requires.program("ip"));
        Command onWorker = ip.on(network.workerHost());
        ip.on(network.storeHost())
                .args("route", "add", "default", "via", "10.77.0.2")
                .output();
        Console python = new Console(lab.consoleCommand(Torch.newest()).on(network.workerHost()));
        String connect = "connect(%d, '10.77.0.1', 3600, 2).add('n', 0)".formatted(muster.port());

        Map.of("192.168.77.2", true, "100.64.77.2", true, "198.51.100.2", false).forEach((source, served) -> {
            onWorker.args("address", "add", source + "/32", "dev", "eth0").output();
            onWorker.args("route", "replace", "10.77.0.1/32", "dev", "eth0", "src", source)
                    .output();
            assertThat(served ? python.run(connect) : python.fail(connect)).matches(served ? "0" : CLOSED);
        });

        assertRefusal(muster, "not-allowed", "198.51.100.2");
    }

    /** Returns once the server has closed the connection, which this side keeps open. */
    private static String answerTo(MusterProcess muster, String source, String greeting) throws IOException {
        try (Peer peer = new Peer(muster.socketAddress(), source)) {
            peer.send(greeting.getBytes(ISO_8859_1));
            return new String(peer.read(4096), ISO_8859_1);
        }
    }

    private static List<String> counts(MusterProcess muster) {
        return muster.get("/metrics")
                .lines()
                .filter(line -> line.startsWith("muster_") && !line.contains("_seconds"))
                .toList();
    }
}
