package dev.muster.it.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.Wait;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Who may do what on the admin port, and how much of it. */
class AdminPortIT {
    private static final String RESET = "/api/v1/stores/default/reset";
    private static final String TOKEN = "correct-horse-battery";

    @RegisterExtension
    final Lab lab = new Lab();

    private final List<Socket> sockets = new ArrayList<>();

    @AfterEach
    void closeSockets() throws IOException {
        for (Socket socket : sockets) {
            socket.close();
        }
    }

    @Test
    void anotherHostMayReadButChangesOnlyWithTheToken() throws IOException {
        Path right = Files.writeString(lab.directory().resolve("token"), TOKEN + "\r\n");
        Path wrong = Files.writeString(lab.directory().resolve("wrong"), TOKEN + "-staple\n");
        Network network = lab.network();
        MusterProcess guarded = lab.muster("--admin-token-file", right, "--log-level", "debug")
                .on(network.storeHost())
                .start();
        Console client = new Console(lab.consoleCommand(Torch.newest()).on(network.workerHost()));
        client.run("store = connect(%d, '%s'); store.add('kept', 1)".formatted(guarded.port(), guarded.address()));
        Command reset = remote(network, guarded, "reset");

        assertThat(remote(network, guarded, "status").output()).contains("1 connection");
        assertRefused(reset.run(), 1, "needs the admin token");
        assertRefused(reset.args("--admin-token-file", wrong).run(), 1, "The admin token is wrong.");
        assertThat(client.run("store.check(['kept'])")).isEqualTo("True");

        assertThat(reset.env("MUSTER_ADMIN_TOKEN_FILE", right).output()).contains("was reset");

        assertThat(client.run("store.check(['kept'])")).isEqualTo("False");
        assertThat(guarded.post(RESET).status()).as("from loopback").isEqualTo(200);
        assertThat(guarded.metric("muster_refusals_total{reason=\"unauthorized\"}"))
                .isEqualTo(2);
        assertThat(guarded.log() + guarded.get("/api/v1/stores"))
                .contains("10.77.0.2")
                .doesNotContain(TOKEN);
    }

    @Test
    void withNoTokenOnlyLoopbackChangesAndTheAllowListCoversEveryRoute() {
        Network network = lab.network();
        MusterProcess open = lab.muster().on(network.storeHost()).start();
        MusterProcess closed =
                lab.muster("--allow", "127.0.0.1").on(network.storeHost()).start();

        assertRefused(remote(network, open, "reset").run(), 1, "start Muster with --admin-token-file");
        assertThat(open.cli("reset").status()).isZero();

        assertRefused(remote(network, closed, "status").run(), 3, "10.77.0.2 is not in Muster's --allow");
        assertRefused(remote(network, closed, "wait").run(), 1, "10.77.0.2 is not in Muster's --allow");
        for (String path : List.of("/", "/metrics", "/livez")) {
            assertThat(lab.command("python3", "-IS", Project.PYTHON.resolve("support/http_call.py"))
                            .args(closed.address(), closed.adminPort(), "GET", path, "")
                            .on(network.workerHost())
                            .output())
                    .startsWith("403\n");
            assertThat(closed.request("GET", path, "").status()).isEqualTo(200);
        }
    }

    @Test
    void requestsHaveLimitsOfSizeAndTimeAndErrorsNameTheirCause() throws IOException {
        MusterProcess muster = lab.muster("--admin-hosts", "muster.test").start();
        Socket unfinished = send(muster, "GET /metrics HTTP/1.1\r\nHost: local");
        Socket bodyless = send(muster, "POST " + RESET + " HTTP/1.1\r\nContent-Length: 9\r\n\r\n{");
        String post = "POST " + RESET + " HTTP/1.0\r\n";
        String browse = "GET / HTTP/1.0\r\nAccept-Language: en\r\n";

        assertThat(ask(muster, post + "Content-Length: 8192\r\n\r\n" + " ".repeat(8192)))
                .contains(" 200 OK");
        assertThat(ask(muster, post + "Content-Length: 8193\r\n\r\n")).contains(" 413 ", "at most 8192 bytes");
        assertThat(ask(muster, "GET /livez HTTP/1.0\r\nCookie: " + "c".repeat(32_000) + "\r\n\r\n"))
                .contains(" 200 OK");
        assertThat(ask(muster, "GET /livez HTTP/1.0\r\nCookie: " + "c".repeat(32_768)))
                .contains(" 400 ", "too long");
        assertThat(ask(muster, "GET /" + "p".repeat(2048) + " HTTP/1.0\r\n\r\n"))
                .contains(" 400 ", "too long");
        assertThat(ask(muster, post + "Content-Type: text/plain\r\n\r\n")).contains(" 415 ");
        assertThat(ask(muster, post + "Origin: http://other.test\r\nHost: localhost\r\n\r\n"))
                .contains(" 403 ");
        assertThat(ask(muster, browse + "Host: other.test\r\n\r\n")).contains(" 403 ", "--admin-hosts");
        assertThat(ask(muster, browse + "Host: muster.test\r\n\r\n")).contains(" 200 OK", "default-src 'none'");
        assertThat(ask(muster, "GET " + RESET + " HTTP/1.0\r\n\r\n")).contains(" 405 ", "allow: POST");
        assertThat(ask(muster, "GET /../logback.xml HTTP/1.0\r\n\r\n")).contains(" 404 ", "Try /, /metrics");
        assertThat(ask(muster, "GET /api/v1/findings?store=nope HTTP/1.0\r\n\r\n"))
                .contains(" 404 ", "no job named");
        assertThat(ask(muster, "GET /api/v1/stores?limit=-1 HTTP/1.0\r\n\r\n")).contains(" 400 ", "whole number");
        assertThat(ask(muster, "GET /api/v1/stores/%zz HTTP/1.0\r\n\r\n")).contains(" 400 ", "%-escape");
        assertThat(ask(muster, "HEAD /healthz HTTP/1.0\r\n\r\n"))
                .contains(" 200 OK")
                .endsWith("\r\n\r\n");

        assertThat(unfinished.getInputStream().read())
                .as("closed at the deadline")
                .isEqualTo(-1);
        assertThat(bodyless.getInputStream().read())
                .as("closed at the deadline")
                .isEqualTo(-1);
    }

    @Test
    void idleConnectionsMakeRoomForAProbe() throws IOException {
        MusterProcess muster = lab.muster().start();
        // A connection that has been answered may otherwise idle for over a minute.
        for (int i = 0; i < 300; i++) {
            assertThat(send(muster, "GET /readyz HTTP/1.1\r\n\r\n")
                            .getInputStream()
                            .read())
                    .isEqualTo('H');
        }

        assertThat(muster.get("/livez")).isEqualTo("ok\n");
        assertThat(muster.metric("process_files_open_files")).isLessThan(300);
    }

    private Command remote(Network network, MusterProcess muster, String subcommand) {
        return lab.musterCommand(subcommand, "--server", muster.address() + ":" + muster.adminPort())
                .on(network.workerHost());
    }

    private static void assertRefused(Command.Result result, int status, String why) {
        assertThat(result.stderr()).contains(why);
        assertThat(result.status()).isEqualTo(status);
    }

    private Socket send(MusterProcess muster, String request) throws IOException {
        Socket socket = new Socket(InetAddress.getLoopbackAddress(), muster.adminPort());
        sockets.add(socket);
        socket.setSoTimeout((int) Wait.PATIENCE.toMillis());
        socket.getOutputStream().write(request.getBytes(StandardCharsets.US_ASCII));
        return socket;
    }

    private String ask(MusterProcess muster, String request) throws IOException {
        return new String(send(muster, request).getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    }
}
