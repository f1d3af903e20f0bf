package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Certificates;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A server with TLS, guarded links and no store port. {@code TlsLinkTest} has every cause of a refusal. */
class TlsIT {
    private static final String SECRET = "the-link-secret";
    private static final String REFUSALS = "muster_refusals_total{reason=\"unauthorized\"}";

    private static Lab shared;
    private static Certificates ca;
    private static Path token;
    private static MusterProcess muster;
    private static String server;
    private static String trust;

    @RegisterExtension
    final Lab lab = new Lab();

    @BeforeAll
    static void startTheServer() throws IOException {
        shared = new Lab();
        ca = new Certificates(shared, "site");
        token = Files.writeString(shared.directory().resolve("token"), SECRET + "\n");
        Certificates.Pair own = ca.issue("localhost");
        muster = shared.muster("--tls-client-ca", ca.authority(), "--link-token-file", token)
                .env("MUSTER_TLS_CERT", own.certificate())
                .env("MUSTER_TLS_KEY", own.key())
                .env("MUSTER_PORT", "off")
                .start();
        server = "--server=localhost:" + muster.adminPort();
        trust = "--tls-ca=" + ca.authority();
    }

    @AfterAll
    static void stopTheServer() {
        try (Lab ending = shared) {
            if (muster != null) {
                muster.assertNoLeak();
                assertThat(muster.log()).as(ending.report()).doesNotContain(SECRET, "unguarded", "MASTER_PORT");
            }
        }
    }

    @Test
    void aNodeWithACertificateAndOneWithTheTokenRunAJob() {
        Command rank = lab.python(Torch.newest(), "run/large_value.py")
                .env("MASTER_ADDR", "127.0.0.1")
                .env("MASTER_PORT", Ports.free());
        List<String> pair = ca.issue("node0").flags();

        List<Agent> nodes = List.of(
                Agent.start(lab, rank.rank(0, 2), server, "--job=guarded", trust, pair.get(0), pair.get(1)),
                Agent.start(lab, rank.rank(1, 2).env("MUSTER_LINK_TOKEN_FILE", token), server, "--job=guarded", trust));

        for (Agent node : nodes) {
            node.report().assertHealthy(2);
            assertThat(node.process().output()).contains("the sum is 3", "status page at https://localhost:");
        }
        assertThat(lab.musterCommand("history", server, trust).output()).contains("guarded", "completed");
    }

    @Test
    void aRefusedNodeIsToldWhyAndIsCounted() throws IOException {
        Path wrong = Files.writeString(lab.directory().resolve("token"), "not-" + SECRET);
        double before = muster.metric(REFUSALS);

        assertThat(refusal(trust)).contains("no client certificate was sent", "no link token was sent");
        assertThat(refusal(trust, ca.issueExpired("node0").flags(), "--link-token-file", wrong))
                .contains("the client certificate has expired", "the link token is wrong")
                .doesNotContain(SECRET);
        assertThat(refusal("--link-token-file", token)).contains("needs TLS for `muster run`");

        assertThat(muster.metric(REFUSALS)).isEqualTo(before + 3);
        assertThat(muster.log()).contains("for unauthorized: its `muster run` connected, but no client certificate");
    }

    @Test
    void httpsTrustsWhatJavaDoesAndWaitingDoesNotCureThat() {
        String https = "--server=https://localhost:" + muster.adminPort();
        Command.Result waited = lab.musterCommand("wait", https, "--timeout=1h").run();

        assertThat(waited.status()).isEqualTo(3);
        assertThat(List.of(
                        waited.stderr(),
                        Shells.run(lab, https, "--", "true").run().stderr()))
                .allSatisfy(error -> assertThat(error).contains("not signed by a CA that Java trusts", "--tls-ca"));
    }

    @Test
    void theSubcommandsSayThatThereIsNoStorePort() {
        Command.Result env = muster.cli("env");

        assertThat(muster.log()).contains("with no store port", "muster run --server https://");
        assertThat(lab.musterCommand("check", server, trust).output()).contains("has no store port");
        assertThat(env.status()).isEqualTo(1);
        assertThat(env.stderr()).contains("--port off");
        assertThat(muster.post("/api/v1/stores/default/reset").status()).isEqualTo(404);
    }

    @Test
    void anEmbeddedStoreIgnoresTheFlagsAndIsReachedWithoutASocket() throws IOException {
        Path loaded = lab.directory().resolve("classes");

        Shells.run(lab, "--tls-ca=missing", "--tls-key=missing", "--link-token-file=missing", "--", "true")
                .wrappedIn(List.of("env", "JDK_JAVA_OPTIONS=-Xlog:class+load:file=" + loaded))
                .output();

        assertThat(Files.readAllLines(loaded))
                .anyMatch(line -> line.contains("MemoryPipe"))
                .noneMatch(line -> line.contains("SocketPipe"))
                .noneMatch(line -> line.contains(".ssl."));
    }

    private String refusal(Object... flags) {
        Command.Result result = Shells.run(lab, server)
                .args(flags)
                .args("--", "echo", "started")
                .run();
        assertThat(result.status()).as(result.output()).isEqualTo(125);
        assertThat(result.stdout()).isEmpty();
        assertThat(result.stderr()).hasLineCount(1);
        return result.stderr();
    }
}
