package dev.muster.internal.web.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.tls.ServerTls;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AccessTest {
    private static final String LOOPBACK = "127.0.0.1";
    private static final String WORKER = "10.0.0.7";
    private static final String STRANGER = "203.0.113.9";
    private static final String READ = "GET /api/v1/stores";
    private static final String RESET = "POST /api/v1/stores/default/reset";
    private static final String LINK = "GET /api/v1/link?job=a";
    private static final List<String> PRIVATE = List.of(
            "GET /",
            "GET /status.js",
            READ,
            "GET /api/v1/findings",
            "GET /api/v1/history",
            "GET /api/v1/cluster",
            "GET /api/v1/stores/a/stacks",
            "GET /metrics/../api/v1/stores",
            LINK);
    private static final String BROWSER = "Accept-Language: en";
    private static final String LOCALHOST = "Host: localhost:29580";

    private final List<Refusal> refusals = new ArrayList<>();
    private AllowList allowed = new AllowList(
            Stream.of(LOOPBACK, "::1", WORKER).map(AllowList.Range::parse).toList());
    private Token token;
    private Token linkToken;
    private boolean takesCertificates;
    private Caller caller = new Caller(true, ServerTls.NO_CERTIFICATE);

    private Access access() {
        return new Access(
                allowed,
                new Credentials(token, linkToken, takesCertificates),
                List.of("Muster.Example:443", "*.lab.example"),
                false,
                (call, reason, detail) -> refusals.add(reason));
    }

    private String withoutTls(String peer, String request) {
        try {
            access().checkWithoutTls(Calls.of(peer, request, new byte[0]));
            return "served";
        } catch (ApiException e) {
            return e.code();
        }
    }

    private int status(String peer, String request, String... headers) {
        ApiException refusal = refusal(peer, request, headers);
        return refusal == null ? 200 : refusal.status().code();
    }

    private ApiException refusal(String peer, String request, String... headers) {
        try {
            Call call = Calls.of(peer, request, new byte[0], headers);
            access().check(
                            call,
                            new Caller(caller.isOwner() && access().dependsOnUser(call), caller.certificateFault()));
            return null;
        } catch (ApiException e) {
            return e;
        }
    }

    @Test
    void byDefaultOthersGetProbesAndMetricsAndOneLineOnWhatToPass() throws IOException {
        allowed = AllowList.ofLocalNetworks();
        assertThat(PRIVATE).allMatch(request -> status(LOOPBACK, request) == 200);
        caller = new Caller(false, ServerTls.NO_CERTIFICATE);
        for (String peer : List.of(LOOPBACK, WORKER)) {
            assertThat(List.of("/livez", "/readyz", "/healthz", "/metrics"))
                    .allMatch(path -> status(peer, "GET " + path) == 200);
            assertThat(PRIVATE).allMatch(request -> status(peer, request) == 403);
            assertThat(status(peer, RESET)).isEqualTo(403);
        }
        assertThat(refusal(WORKER, READ).explanation()).hasLineCount(1).contains("--allow 127.0.0.1,10.0.0.7");
    }

    @Test
    void aProxyOfTheOwnersLetsNobodyIn() throws IOException {
        allowed = AllowList.ofLocalNetworks();
        assertThat(status(LOOPBACK, READ, "X-Forwarded-For: 10.0.0.7")).isEqualTo(403);
    }

    @Test
    void namingLoopbackLetsOtherUsersReadAndLinkButNotChange() {
        caller = new Caller(false, ServerTls.NO_CERTIFICATE);
        assertThat(PRIVATE).allMatch(request -> status(LOOPBACK, request) == 200);
        assertThat(status(LOOPBACK, RESET)).isEqualTo(403);
    }

    @Test
    void aTokenLetsInItsHoldersAndNobodyElse(@TempDir Path folder) throws IOException {
        allowed = AllowList.ofLocalNetworks();
        linkToken = Token.read(Files.writeString(folder.resolve("token"), "open-sesame\n"));
        token = Token.read(Files.writeString(folder.resolve("token"), "the-admins-own\n"));
        String typed = "Authorization: Basic "
                + Base64.getEncoder().encodeToString("me:the-admins-own".getBytes(StandardCharsets.UTF_8));

        assertThat(PRIVATE).allMatch(request -> status(WORKER, request) == 401);
        assertThat(PRIVATE).allMatch(request -> status(WORKER, request, "Authorization: Bearer open-sesame") == 200);
        assertThat(refusal(WORKER, READ, "Authorization: Basic !").explanation())
                .contains("not this server's", "--link-token-file");
        assertThat(status(WORKER, RESET, "Authorization: Bearer open-sesame")).isEqualTo(401);
        assertThat(status(WORKER, READ, typed)).isEqualTo(200);
        assertThat(status(WORKER, RESET, typed))
                .as("a browser sends it unasked")
                .isEqualTo(401);
        assertThat(status(WORKER, LINK, "Authorization: Bearer the-admins-own")).isEqualTo(401);
        assertThat(status(LOOPBACK, LINK)).as("the owner").isEqualTo(401);
    }

    @Test
    void aNamedHostNeedsTheCredentialForALink() {
        takesCertificates = true;
        assertThat(status(WORKER, READ)).isEqualTo(200);
        assertThat(status(WORKER, LINK)).isEqualTo(401);
    }

    @Test
    void aCertificateLetsItsHolderReadAndLink() throws IOException {
        allowed = AllowList.ofLocalNetworks();
        takesCertificates = true;
        assertThat(PRIVATE).allMatch(request -> status(WORKER, request) == 401);
        caller = new Caller(false, "the client certificate has expired");
        assertThat(refusal(WORKER, READ).explanation()).contains("has expired", "--tls-cert");
        caller = new Caller(false, null);
        assertThat(PRIVATE).allMatch(request -> status(WORKER, request) == 200);
        assertThat(status(WORKER, RESET)).isEqualTo(403);
    }

    @Test
    void theAllowListCoversReads() {
        assertThat(status(STRANGER, "GET /readyz")).isEqualTo(403);
        assertThat(refusals).containsExactly(Refusal.NOT_ALLOWED);
    }

    @Test
    void besideTlsPlainHttpIsForProbesAndLoopback() {
        for (String path : List.of("/livez", "/readyz", "/healthz", "/metrics")) {
            assertThat(withoutTls(WORKER, "GET " + path)).as(path).isEqualTo("served");
        }
        assertThat(withoutTls(LOOPBACK, RESET)).isEqualTo("served");
        for (String request : List.of("GET /", READ, RESET, "POST /metrics", "GET /api/v1/link?job=a")) {
            assertThat(withoutTls(WORKER, request)).as(request).isEqualTo("tls-required");
        }
        assertThat(withoutTls(LOOPBACK, "GET /api/v1/link?job=a")).isEqualTo("tls-required");
        assertThat(refusals).hasSize(6).containsOnly(Refusal.UNAUTHORIZED);
        assertThat(withoutTls(STRANGER, READ)).isEqualTo("not-allowed");
    }

    @Test
    void programsMayReadUnderAnyName() {
        for (String agent : List.of("Prometheus/2.42.0", "kube-probe/1.34", "curl/7.88.1", "python-requests/2.32")) {
            assertThat(status(WORKER, READ, "Host: muster.ns:29580", "User-Agent: " + agent, "Accept-Encoding: gzip"))
                    .isEqualTo(200);
        }
        assertThat(refusals).isEmpty();
    }

    @Test
    void browsersMayReadOnlyUnderNamesThatNoStrangerControls() {
        for (String host : List.of("10.0.0.5:29580", "[::1]:1", "LOCALHOST", "muster.example.", "a.lab.example:80")) {
            assertThat(status(WORKER, READ, "Host: " + host, BROWSER)).as(host).isEqualTo(200);
        }
        for (String host : List.of("other.example", "127.0.0.1.other.example", "xlab.example", "muster.example.org")) {
            assertThat(status(LOOPBACK, READ, "Host: " + host, BROWSER))
                    .as(host)
                    .isEqualTo(403);
        }
        assertThat(status(LOOPBACK, READ, "Host: other.example", "Accept-Language: ", "User-Agent: curl/8"))
                .isEqualTo(403);
    }

    @Test
    void foreignPagesMayOnlyLink() {
        assertThat(status(LOOPBACK, READ, LOCALHOST, "Origin: http://localhost:29580"))
                .isEqualTo(200);
        assertThat(status(LOOPBACK, READ, LOCALHOST, "Origin: http://localhost:8888"))
                .isEqualTo(403);
        assertThat(status(LOOPBACK, READ, LOCALHOST, "Origin: null")).isEqualTo(403);
        assertThat(status(LOOPBACK, READ, LOCALHOST, "Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: script"))
                .isEqualTo(403);
        assertThat(status(LOOPBACK, "GET /", LOCALHOST, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"))
                .isEqualTo(200);
    }

    @Test
    void withoutATokenOnlyALocalProgramMayChange() {
        assertThat(status(LOOPBACK, RESET, LOCALHOST)).isEqualTo(200);
        assertThat(status("::1", RESET, "Host: [::1]:29580", "Content-Type: Application/JSON; charset=utf-8"))
                .isEqualTo(200);
        assertThat(status(WORKER, RESET, LOCALHOST, "Authorization: Bearer anything"))
                .isEqualTo(403);
        assertThat(status(LOOPBACK, RESET, LOCALHOST, BROWSER)).isEqualTo(403);
        assertThat(status(LOOPBACK, RESET, "Host: other.example")).isEqualTo(403);
        assertThat(status(LOOPBACK, RESET, LOCALHOST, "X-Forwarded-For: 10.0.0.7"))
                .isEqualTo(403);
        assertThat(status(LOOPBACK, RESET, LOCALHOST, "Content-Type: text/plain"))
                .isEqualTo(415);
    }

    @Test
    void theTokenLetsOtherHostsChange(@TempDir Path folder) throws IOException {
        token = Token.read(Files.writeString(folder.resolve("token"), "open-sesame\n"));
        assertThat(status(WORKER, RESET, "Host: muster.ns", "Authorization: bearer open-sesame"))
                .isEqualTo(200);
        assertThat(status(LOOPBACK, RESET, LOCALHOST)).isEqualTo(200);
        for (String wrong : List.of("Bearer open-sesam", "Bearer open-sesame2", "Bearer", "open-sesame")) {
            assertThat(status(WORKER, RESET, "Authorization: " + wrong))
                    .as(wrong)
                    .isEqualTo(401);
        }
        assertThat(status(WORKER, RESET)).isEqualTo(401);
        assertThat(status(STRANGER, RESET, "Authorization: Bearer open-sesame")).isEqualTo(403);
    }
}
