package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Certificates;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Who is served on a port that an agent holds. The client is not the subject, so the quickest release will do. */
class HeldPortAccessIT {
    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    private final Torch torch = Torch.matrix().get(0);
    private final int port = HOSTS.port();

    @Test
    void onlyAllowedAddressesAre() {
        host("--allow=127.0.0.1," + HOSTS.host(0).address());

        assertThat(HOSTS.bare(0, torch).console(lab).run(read(60))).isEqualTo("b'secret'");
        assertRefused(1);
    }

    @Test
    void httpReachesNeitherTheApiNorAnotherJob() {
        MusterProcess muster = lab.muster().on(HOSTS.host(0)).start();
        Agent.start(
                        lab,
                        lab.command("sh", "-c", "echo started; read line").on(HOSTS.host(0)),
                        Agent.server(muster),
                        "--job=other")
                .process()
                .awaitLine("started");
        Console host = host(Agent.server(muster), "--job=own");
        Console outsider = HOSTS.bare(0, torch).console(lab);
        String upgrade = "Connection: upgrade\\r\\nUpgrade: muster-link/4, muster-link/3, muster-link/2\\r\\n";
        String request = "ports.answer_to('GET %s HTTP/1.1\\r\\nHost: localhost\\r\\n%s\\r\\n', %d)";

        assertThat(outsider.run(request.formatted("/api/v1/link?job=other", upgrade, muster.adminPort())))
                .as("the server's own port takes this request")
                .contains(" 101 ");
        assertThat(List.of(
                        outsider.run(request.formatted("/api/v1/link?job=other", upgrade, port)),
                        outsider.run(request.formatted("/api/v1/stores", "", port))))
                .allMatch(answer -> answer.startsWith("\"HTTP/1.0 404"));
        assertThat(host.run("store.get('key')")).isEqualTo("b'secret'");
    }

    @Test
    void underTlsNoPlainClientIs() {
        Certificates ca = new Certificates(lab, "site");
        MusterProcess muster = lab.muster(
                        ca.issue(HOSTS.host(0).address()).flags().toArray())
                .on(HOSTS.host(0))
                .start();

        Console host = host(Agent.server(muster), "--tls-ca=" + ca.authority());

        assertRefused(0);
        assertThat(host.run("store.get('key')")).isEqualTo("b'secret'");
    }

    @Test
    void withALinkTokenNoPlainClientIs() throws IOException {
        String token = "--link-token-file=" + Files.writeString(lab.directory().resolve("token"), "the-link-secret\n");
        MusterProcess muster = lab.muster(token).on(HOSTS.host(0)).start();

        Console host = host(Agent.server(muster), token);

        assertRefused(0);
        assertThat(host.run("store.get('key')")).isEqualTo("b'secret'");
    }

    /** Rank 0 of a rendezvous of two, which holds the port and has written a key. */
    private Console host(Object... flags) {
        Machine machine = HOSTS.start(lab, 0, torch, List.of(), flags);
        List<Console> ranks = List.of(machine.rank(lab, "node0", port, 0, 2), machine.rank(lab, "node0", port, 1, 2));
        ranks.forEach(rank -> rank.begin("store, _, _ = next(dist.rendezvous('env://'))"));
        ranks.forEach(Console::value);
        Console host = ranks.get(0);
        host.run("put(store, 'key', 'secret')");
        assertThat(host.run("ports.binds(%d)".formatted(port)))
                .as("the port is free")
                .isEqualTo("False");
        return host;
    }

    private void assertRefused(int from) {
        assertThat(HOSTS.bare(from, torch).console(lab).fail(read(1)))
                .containsPattern("(?i)connection|broken pipe|ping");
    }

    private String read(int timeoutSeconds) {
        return "dist.TCPStore('node0', %d, 2, False, timedelta(seconds=%d)).get('key')".formatted(port, timeoutSeconds);
    }
}
