package dev.muster.it;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.it.support.Wait;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Taking ports, and giving them back. */
class PortsIT {
    private static final String NO_NATIVE = "-Dio.netty.transport.noNative=";

    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void sigtermFailsReadinessAndServesClientsUntilTheyLeave() throws IOException {
        MusterProcess muster = lab.muster("--drain", "10m", "--drain-idle", 0).start();
        assertThat(muster.request("GET", "/readyz", "").status()).isEqualTo(200);
        try (StoreClient client = muster.client()) {
            client.add("/n", 1);

            muster.process().signal("TERM");

            eventually().until(() -> muster.request("GET", "/readyz", "").status() == 503);
            assertThat(muster.request("GET", "/livez", "").status()).isEqualTo(200);
            assertThat(client.add("/n", 1)).isEqualTo(2);
        }
        assertThat(muster.process().awaitExit()).isZero();
    }

    @TorchTest(only = {"1.9", "2.14"})
    void aDrainOutlastsTheGapsOfAJobThatInitialisesAgainAndAgain(Torch torch) {
        MusterProcess muster = lab.muster("--drain", "1h").start();
        Command rank = lab.consoleCommand(torch).env(muster.agentEnv());
        List<Console> ranks = List.of(new Console(rank.rank(0, 2)), new Console(rank.rank(1, 2)));

        for (int round = 0; round < 3; round++) {
            // The pause is the job's own work between two groups.
            ranks.forEach(one -> one.begin("import time; time.sleep(1); dist.init_process_group('gloo');"
                    + " total = torch.ones(1); dist.all_reduce(total); dist.destroy_process_group()"));
            ranks.forEach(Console::value);
            assertThat(ranks.get(0).run("int(total)")).isEqualTo("2");
            eventually().until(() -> muster.metric("muster_connections") == 0);
            if (round == 0) {
                muster.process().signal("TERM");
                muster.process().awaitLine("stopping: waiting");
            }
        }

        assertThat(muster.request("GET", "/readyz", "").status()).isEqualTo(503);
    }

    @Test
    void aServerThatHadNoClientStopsAtOnce() {
        MusterProcess muster = lab.muster("--drain", "1h", "--drain-idle", "1h", "--lease-ports", Ports.range(1))
                .start();
        muster.lease("unused");
        assertThat(muster.request("DELETE", "/api/v1/stores/unused", "").status() / 100)
                .isEqualTo(2);

        muster.process().signal("TERM");

        assertThat(muster.process().awaitSuccess()).doesNotContain("waiting");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void sigtermClosesClientsThatStayWithoutAReset(boolean nio) throws IOException {
        MusterProcess muster =
                lab.muster("--drain", "200ms").jvm(NO_NATIVE + nio).start();
        try (Socket silent = new Socket(muster.address(), muster.port());
                StoreClient waiting = muster.client()) {
            silent.setSoTimeout((int) Wait.PATIENCE.toMillis());
            Request wait = new Request.Wait(List.of("/never"));
            waiting.send(wait);

            muster.process().signal("TERM");

            assertThat(muster.process().awaitExit()).isZero();
            assertThat(silent.getInputStream().read()).isEqualTo(-1);
            assertThatThrownBy(() -> waiting.receive(wait)).isInstanceOf(EOFException.class);
        }
    }

    @Test
    void aLogThatNobodyReadsStallsNeitherClientsNorSigterm() throws IOException {
        Path pipe = fifo("stderr");
        // The server holds the reading end too, so the pipe fills and never breaks.
        MusterProcess muster = lab.muster()
                .prefix("sh", "-c", "exec \"$@\" 2<> \"$0\"", pipe.toString())
                .start();
        try (StoreClient client = muster.client()) {
            // Each opens a run, which is a line in the log.
            for (int run = 0; run < 2000; run++) {
                client.set("/" + run + "/0//cpu//0/0", Blob.EMPTY);
            }
            assertThat(client.add("/n", 1)).isEqualTo(1);
        }

        muster.process().signal("TERM");

        assertThat(muster.process().awaitExit()).isZero();
    }

    /** Java would look every name and address up in this pipe, and wait there for ever. */
    @Test
    void nothingIsLookedUpInDns() throws IOException {
        MusterProcess muster = lab.muster("--max-key-length", 100)
                .jvm("-Djdk.net.hosts.file=" + fifo("hosts"))
                .start();
        try (StoreClient client = muster.client()) {
            client.set("/default_pg/0//cpu//0/0", Blob.EMPTY);
            assertThat(client.add("/n", 1)).isEqualTo(1);
            assertThat(muster.get("/api/v1/stores")).contains("127.0.0.1");
            assertThat(muster.metric("muster_workers")).isEqualTo(1);
            client.set("k".repeat(101), Blob.EMPTY);
            muster.process().awaitLine("--max-key-length");
        }
    }

    @TorchTest(with = {"TERM", "KILL"})
    void aRestartBindsTheSamePortsWhileOldClientsAreStillAttached(Torch torch, String signal) {
        Object[] flags = {"--port", Ports.free(), "--admin-port", Ports.free(), "--drain", "0s"};
        MusterProcess first = lab.muster(flags).start();
        first.get("/livez");
        Console python = lab.console(torch);
        python.run("old = connect(%d); old.add('n', 1)".formatted(first.port()));

        first.process().signal(signal);
        first.process().awaitExit();
        MusterProcess second = lab.muster(flags).start();

        assertThat(List.of(second.port(), second.adminPort())).containsExactly(first.port(), first.adminPort());
        assertThat(python.run("connect(%d).add('n', 1)".formatted(second.port())))
                .isEqualTo("1");
        assertThat(python.fail("old.add('n', 1)")).matches("(?s)(RuntimeError|DistNetworkError): .*");
    }

    @ParameterizedTest
    @CsvSource({"--port, --admin-port, false", "--admin-port, --port, false", "--port, --admin-port, true"})
    void aTakenPortGivesOneLineThatNamesItsOwner(String flag, String otherFlag, boolean nio) throws IOException {
        try (ServerSocket owner = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            Command.Result result = lab.command(Project.JAVA, NO_NATIVE + nio, "-jar", Project.JAR)
                    .args("--bind", "127.0.0.1", flag, owner.getLocalPort(), otherFlag, 0)
                    .run();

            assertThat(result.status()).isNotZero();
            assertThat(result.output().lines())
                    .singleElement()
                    .asString()
                    .contains(
                            " " + owner.getLocalPort(),
                            "pid " + ProcessHandle.current().pid(),
                            flag);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"a taken admin port", "a missing token"})
    void aStartThatFailsNeverTakesAStoreClient(String fault) throws IOException {
        int port = Ports.free();
        try (ServerSocket owner = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            List<Object> flags = fault.contains("token")
                    ? List.of(
                            "--admin-port",
                            0,
                            "--admin-token-file",
                            lab.directory().resolve("absent"))
                    : List.of("--admin-port", owner.getLocalPort());
            Child server = lab.musterCommand("--bind", "127.0.0.1", "--port", port, flags)
                    .start();

            do {
                assertThatThrownBy(() -> new Socket(InetAddress.getLoopbackAddress(), port).close())
                        .isInstanceOf(ConnectException.class);
            } while (server.isAlive());

            assertThat(server.awaitExit()).isEqualTo(1);
            assertThat(server.output()).contains(flags.get(flags.size() - 1).toString());
        }
    }

    @Test
    void aStartThatFailsNeverSaysThatItIsReady() throws IOException {
        int adminPort = Ports.free();
        try (ServerSocket owner = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            Child server = lab.musterCommand(
                            "--bind", "127.0.0.1", "--port", owner.getLocalPort(), "--admin-port", adminPort)
                    .start();

            do {
                assertThat(answersReadyz(adminPort)).isFalse();
            } while (server.isAlive());

            assertThat(server.awaitExit()).isEqualTo(1);
            assertThat(server.output()).contains("another port with --port");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void byDefaultBothPortsServeIpv4AndIpv6WithTheLargestBacklog(boolean nio) throws IOException {
        Requires.that(Files.exists(Path.of("/proc/net/if_inet6")), "a kernel with IPv6");
        Host host = lab.network().storeHost();
        MusterProcess muster = lab.muster().jvm(NO_NATIVE + nio).on(host).start();
        Console python = new Console(lab.consoleCommand(Torch.newest()).on(host));

        python.run("v4 = connect(%d, '127.0.0.1'); v4.add('n', 4)".formatted(muster.port()));
        assertThat(python.run("connect(%d, '::1').add('n', 6)".formatted(muster.port())))
                .isEqualTo("10");
        python.run("import http.client; admin = http.client.HTTPConnection('::1', %d); admin.request('GET', '/livez')"
                .formatted(muster.adminPort()));
        assertThat(python.run("admin.getresponse().status")).isEqualTo("200");

        String listener = lab.command(Requires.program("ss"), "-Hltn", "sport = :" + muster.port())
                .on(host)
                .output();
        assertThat(listener.strip().split("\\s+", -1)[2])
                .isEqualTo(python.run("int(open('/proc/sys/net/core/somaxconn').read())"));
        assertThat(Files.readString(Path.of("/proc/" + muster.pid() + "/maps")).contains("netty_transport_native"))
                .as("uses epoll")
                .isEqualTo(!nio);
    }

    private static boolean answersReadyz(int adminPort) {
        try (Socket probe = new Socket(InetAddress.getLoopbackAddress(), adminPort)) {
            probe.setSoTimeout((int) Wait.PATIENCE.toMillis());
            probe.getOutputStream().write("GET /readyz HTTP/1.0\r\n\r\n".getBytes(StandardCharsets.US_ASCII));
            return probe.getInputStream().read() >= 0;
        } catch (IOException refusedOrReset) {
            return false;
        }
    }

    private Path fifo(String name) {
        Path path = lab.directory().resolve(name);
        lab.command(Requires.program("mkfifo"), path).output();
        return path;
    }
}
