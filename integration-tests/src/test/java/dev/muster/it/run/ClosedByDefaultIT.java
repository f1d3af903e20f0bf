package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Lan;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What a neighbour on the network, and another user of the host, get from a Muster with default flags. */
class ClosedByDefaultIT {
    private static final int OWNER = 61_001;
    private static final int OTHER_USER = 61_002;
    private static final String LINK = "/api/v1/link?job=victim";
    private static final List<String> PRIVATE =
            List.of("/", "/api/v1/stores", "/api/v1/history", "/api/v1/findings", "/api/v1/stores/victim/stacks", LINK);
    private static final List<String> PUBLIC = List.of("/livez", "/readyz", "/healthz", "/metrics");

    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void aNeighbourAndAnotherUserGetProbesMetricsAndTheStorePortButNoJob() {
        Network network = lab.network();
        Host owner = network.storeHost().asUser(OWNER);
        MusterProcess muster = lab.muster().on(owner).withDefaultAccess().start();
        Node node = new Node(lab, Torch.newest(), owner, Agent.server(muster), "--job=victim");
        Ranks job = node.ranksOnServer(lab, 29_500, 2).form("gloo", "victim");
        Command join = Shells.run(lab, Agent.server(muster), "--job=victim", "--", "true");

        for (Host trusted : List.of(owner, network.storeHost())) {
            assertThat(statusOf(trusted, muster.address(), muster.adminPort(), "GET", "/api/v1/stores/victim/stacks"))
                    .isEqualTo(200);
        }
        for (Host stranger : List.of(network.workerHost(), network.storeHost().asUser(OTHER_USER))) {
            assertClosedTo(stranger, muster.address(), muster.adminPort());
            assertOneLineNamesTheFlag(join.on(stranger).run(), 125);
            assertOneLineNamesTheFlag(
                    lab.musterCommand("status", Agent.server(muster))
                            .on(stranger)
                            .run(),
                    3);
        }
        assertClosedTo(network.storeHost().asUser(OTHER_USER), "127.0.0.1", muster.adminPort());
        Console client = new Console(lab.consoleCommand(Torch.newest()).on(network.workerHost()));
        assertThat(client.run("connect(%d, '%s').add('n', 1)".formatted(muster.port(), muster.address())))
                .isEqualTo("1");
        assertThat(lab.musterCommand("check", Agent.server(muster))
                        .env("MASTER_ADDR", muster.address())
                        .env("MASTER_PORT", muster.port())
                        .on(network.workerHost())
                        .output())
                .contains("It serves this host", "--allow");

        job.finish();
        node.end().assertHealthy(2);
    }

    @Test
    void aTokenLetsItsHolderReadAndRunJobsAndNobodyElse() throws IOException {
        Network network = lab.network();
        Path token = Files.writeString(lab.directory().resolve("token"), "the-admins-secret\n");
        MusterProcess muster = lab.muster("--admin-token-file", token)
                .on(network.storeHost())
                .withDefaultAccess()
                .start();
        Command status = lab.musterCommand("status", Agent.server(muster)).on(network.workerHost());

        assertThat(status.run().stderr()).hasLineCount(1).contains("--admin-token-file", "--allow");
        assertThat(statusOf(network.workerHost(), muster.address(), muster.adminPort(), "GET", LINK))
                .isEqualTo(401);
        assertThat(status.args("--admin-token-file", token).run().stdout())
                .contains("A client at 10.77.0.2 was refused");
        Shells.run(lab, Agent.server(muster), "--link-token-file", token, "--", "true")
                .on(network.workerHost())
                .output();
    }

    @Test
    void anotherUserOfANodeCanNeitherSeeNorTouchAJobThroughItsAgent() throws IOException {
        Host host = lab.network().storeHost();
        Host other = host.asUser(OTHER_USER);
        Node node = new Node(lab, Torch.newest(), host.asUser(OWNER), "--job=victim", "--allow=10.0.0.0/8");
        Ranks job = node.ranks(lab, 29_500, 2).form("gloo", "victim");
        int page = Integer.parseInt(node.agent().process().find("status page at http://127.0.0.1:(\\d+)"));

        assertClosedTo(other, "127.0.0.1", page);
        assertThat(statusOf(host.asUser(OWNER), "127.0.0.1", page, "GET", "/api/v1/stores/victim"))
                .isEqualTo(200);
        assertThat(statusOf(other, "127.0.0.1", 29_500, "GET", LINK))
                .as("a link by the held port")
                .isEqualTo(404);
        assertThat(statusOf(host.asUser(OWNER), "127.0.0.1", 29_500, "GET", LINK))
                .isEqualTo(101);
        String declare = "import socket; s = socket.socket(socket.AF_UNIX); s.connect('\\0' + %s); s.sendall(b'%s\\n')"
                .formatted(
                        job.rank(0).run("os.environ['MUSTER_AGENT']"),
                        "{\"request\": \"declare\", \"role\": \"plain\", \"port\": 1}");
        Console outsider =
                new Console(lab.consoleCommand(Torch.matrix().get(0)).fresh().on(other));
        for (Console caller : List.of(outsider, job.rank(0))) {
            caller.run(declare);
            assertThat(caller.run("b'id' in s.recv(1000)"))
                    .as("the hook's socket takes it")
                    .isEqualTo(caller.equals(outsider) ? "False" : "True");
        }

        job.finish();
        node.end().assertHealthy(2);
        assertThat(PosixFilePermissions.toString(
                        Files.getPosixFilePermissions(node.agent().reportFile())))
                .isEqualTo("rw-------");
    }

    @Test
    void twoNamespacesThatUseOneServiceNameHaveAJobEach() throws IOException {
        Lan lan = new Lan(lab);
        MusterProcess muster = lab.muster().on(lan.newHost()).start();
        List<Console> ranks = new ArrayList<>();
        // The second namespace's own rank 0 has not come, and its rank 1 must not take the first one's for it.
        for (int rank = 0; rank < 2; rank++) {
            Host host = lan.newHost();
            Path hosts = Files.writeString(lab.directory().resolve("hosts" + rank), host.address() + " master\n");
            Node node = new Node(
                    lab,
                    Torch.newest(),
                    host.under("env", "JDK_JAVA_OPTIONS=-Djdk.net.hosts.file=" + hosts),
                    Agent.server(muster));
            ranks.add(node.rank(lab, "master", 29_500, rank, 2));
            ranks.get(rank).begin("me.init('gloo')");
        }

        eventually()
                .untilAsserted(() -> assertThat(muster.getJson("/api/v1/stores")
                                .get("stores")
                                .valueStream()
                                .filter(store -> !store.get("runs").isEmpty())
                                .map(store -> store.get("name").asString()))
                        .containsExactlyInAnyOrder("master-10.78.0.2-29500", "master-10.78.0.3-29500"));
        assertThat(ranks).allMatch(Console::isBusy);
    }

    private void assertClosedTo(Host stranger, String address, int port) {
        assertThat(PRIVATE)
                .allSatisfy(path -> assertThat(statusOf(stranger, address, port, "GET", path))
                        .as(path)
                        .isEqualTo(403));
        assertThat(statusOf(stranger, address, port, "POST", "/api/v1/stores/victim/reset"))
                .isEqualTo(403);
        assertThat(PUBLIC)
                .allSatisfy(path -> assertThat(statusOf(stranger, address, port, "GET", path))
                        .as(path)
                        .isEqualTo(200));
    }

    private static void assertOneLineNamesTheFlag(Command.Result refused, int status) {
        assertThat(refused.status()).as(refused.output()).isEqualTo(status);
        assertThat(refused.stderr()).hasLineCount(1).contains("start it with --allow 127.0.0.1,10.77.0.");
    }

    private int statusOf(Host caller, String address, int port, String method, String path) {
        String answer = lab.command("python3", "-IS", Project.PYTHON.resolve("support/http_call.py"))
                .args(
                        address,
                        port,
                        method,
                        path,
                        "",
                        "Connection",
                        "upgrade",
                        "Upgrade",
                        "muster-link/3",
                        "Muster-Revision",
                        2)
                .on(caller)
                .output();
        return Integer.parseInt(answer.lines().findFirst().orElseThrow());
    }
}
