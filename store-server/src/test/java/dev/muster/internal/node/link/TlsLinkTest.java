package dev.muster.internal.node.link;

import static dev.muster.internal.testing.TlsFiles.named;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.host.jobs.LocalServer;
import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.tls.ClientTls;
import dev.muster.internal.net.tls.ServerTls;
import dev.muster.internal.net.tls.TlsIdentity;
import dev.muster.internal.net.transport.Transport;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.AgentSettings;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** An agent's dialer, and the subcommands' client, against a real admin port. */
class TlsLinkTest {
    private static final String SECRET = "open-sesame";

    private final EventLoopGroup loops = Transport.newGroup("test-agent");
    private LocalServer server;

    @TempDir
    Path folder;

    @AfterEach
    void stop() throws IOException {
        loops.shutdownGracefully(0, 1, SECONDS).awaitUninterruptibly();
        if (server != null) {
            server.close();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"ec", "rsa", "ed25519", "chain"})
    void framesPassWithEachKindOfCertificate(String name) throws Exception {
        serve(name, true, false);

        assertThat(link("localhost", "ca", name, null)).isInstanceOf(Frame.Resumed.class);
    }

    @ParameterizedTest
    @CsvSource({
        // The server's certificate, whether it has a client CA and a token; the agent's CA, certificate and token.
        "ec, false, false, ca,        ,",
        "ec, false, false, ca, foreign, not-the-secret",
        "ec, false, true,  ca,        , open-sesame",
        "ec, true,  true,  ca, foreign, open-sesame",
        "ec, true,  true,  ca, ec,      not-the-secret",
        "  , false, true,    ,        , open-sesame"
    })
    void whatTheServerAsksForSuffices(
            String own, boolean clientCa, boolean guarded, String ca, String shown, String token) throws Exception {
        serve(own, clientCa, guarded);

        assertThat(link("localhost", ca, shown, token)).isInstanceOf(Frame.Resumed.class);
    }

    @ParameterizedTest
    @CsvSource({
        "ec, true,  false, ca,            , open-sesame,    no client certificate was sent",
        "ec, true,  false, ca, foreign,     ,               is not signed by the CA in the server's --tls-client-ca",
        "ec, true,  false, ca, expired,     ,               the client certificate has expired",
        "ec, true,  false, ca, early,       ,               the client certificate is not valid before",
        "ec, true,  false, ca, server-only, ,               the client certificate is not for clients",
        "ec, false, true,  ca, ec,          ,               no link token was sent",
        "ec, true,  true,  ca, foreign,     not-the-secret, the link token is wrong",
        "  , false, true,    ,            , not-the-secret, the link token is wrong",
        "ec, false, false,   ,            , ,               needs TLS for `muster run`",
        "ec, false, true,    ,            , open-sesame,    needs TLS for `muster run`"
    })
    void aRefusalNamesItsCauseAndIsCounted(
            String own, boolean clientCa, boolean guarded, String ca, String shown, String token, String cause)
            throws Exception {
        serve(own, clientCa, guarded);

        assertThatThrownBy(() -> link("localhost", ca, shown, token))
                .hasMessageContaining(cause)
                .hasMessageNotContainingAny(SECRET, "not-the-secret");
        assertThat(server.stores.telemetry().refusals(Refusal.UNAUTHORIZED)).isOne();
        assertThat(server.stores.job("job")).isNull();
    }

    @ParameterizedTest
    @CsvSource({
        "foreign, localhost, its certificate is not signed by the CA in --tls-ca",
        "ec,      127.0.0.1, its certificate is for another host name",
        "expired, localhost, its certificate has expired",
        "early,   localhost, its certificate is not valid before",
        "       , localhost, it does not speak TLS"
    })
    void bothClientsSayWhyTheyDoNotTrustAServer(String own, String host, String cause) throws Exception {
        serve(own, false, false);

        assertThatThrownBy(() -> link(host, "ca", null, SECRET)).hasMessageContaining(cause);
        assertThatThrownBy(() -> client(host, named("ca.crt")).get("/api/v1/stores"))
                .hasMessageContaining(cause);
    }

    @Test
    void theApiNeedsNoCertificateAndOnLoopbackNoTls() throws Exception {
        serve("rsa", true, true);

        assertThat(client("localhost", named("ca.crt")).get("/api/v1/stores").has("stores"))
                .isTrue();
        assertThat(client("127.0.0.1", null).get("/api/v1/stores").has("stores"))
                .isTrue();
    }

    @Test
    void flagsThatCannotWorkAreNamed() {
        Path file = named("ec.crt");

        assertThatThrownBy(() -> LinkCredentials.read(new AgentSettings.Security(true, null, file, null, null)))
                .hasMessage("--tls-cert and --tls-key go together");
        assertThatThrownBy(() -> LinkCredentials.read(new AgentSettings.Security(false, null, file, file, null)))
                .hasMessageStartingWith("--tls-cert needs --tls-ca");
        assertThatThrownBy(() ->
                        LinkCredentials.read(new AgentSettings.Security(false, null, null, null, Path.of("none"))))
                .hasMessage("--link-token-file none does not exist");
    }

    @Test
    void advisedCommandsUseTlsToo() throws AgentException {
        Path ca = named("ca.crt");
        LinkCredentials credentials = LinkCredentials.read(new AgentSettings.Security(false, ca, null, null, null));

        assertThat(credentials.advise("Run `muster stacks`.", "[::1]:1"))
                .isEqualTo("Run `muster stacks --server 'https://[::1]:1' --tls-ca " + ca + "`.");
    }

    private void serve(String certificate, boolean clientCa, boolean guarded) throws Exception {
        ServerTls tls = null;
        if (certificate != null) {
            TlsIdentity identity = TlsIdentity.read(named(certificate + ".crt"), keyOf(certificate), named("ca.crt"));
            tls = new ServerTls(identity, clientCa ? identity.authorities() : List.of());
        }
        server = new LocalServer(tls, guarded ? Token.read(tokenFile(SECRET)) : null);
    }

    /** The server's first frame, which it sends from the job's loop. */
    private Frame link(String host, String ca, String certificate, String token) throws Exception {
        LinkCredentials credentials = LinkCredentials.read(new AgentSettings.Security(
                false,
                ca == null ? null : named(ca + ".crt"),
                certificate == null ? null : named(certificate + ".crt"),
                certificate == null ? null : keyOf(certificate),
                token == null ? null : tokenFile(token)));
        EventLoop loop = loops.next();
        Dialer dialer =
                new Dialer(loop, List.of(InetSocketAddress.createUnresolved(host, server.adminPort())), credentials);
        return loop.submit(() -> dialer.dial("job", (reasons, mayBeStarting) -> false)
                        .thenApply(Dialer.Dialed::pipe)
                        .thenCompose(TlsLinkTest::greet))
                .get()
                .get(60, SECONDS);
    }

    private static CompletableFuture<Frame> greet(FramePipe link) {
        CompletableFuture<Frame> first = new CompletableFuture<>();
        link.open(new FramePipe.Receiver() {
            @Override
            public void received(Frame frame) {
                first.complete(frame);
            }

            @Override
            public void closed(boolean wasBroken) {
                first.cancel(false);
            }

            @Override
            public void failed(Throwable cause) {
                first.completeExceptionally(cause);
            }
        });
        link.write(new Frame.Resume(1, false, 0, new Frame.Hello("node", -1)));
        return first;
    }

    private AdminClient client(String host, Path ca) throws Exception {
        return new AdminClient(
                new ServerAddress(host, server.adminPort(), ca != null),
                ca == null ? null : new ClientTls(ca, null),
                null);
    }

    private static Path keyOf(String certificate) {
        return named(Files.exists(named(certificate + ".key")) ? certificate + ".key" : "ec.key");
    }

    private Path tokenFile(String token) throws IOException {
        return Files.writeString(folder.resolve(token), token);
    }
}
