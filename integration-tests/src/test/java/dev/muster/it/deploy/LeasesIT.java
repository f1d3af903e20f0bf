package dev.muster.it.deploy;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.MusterProcess.Response;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.it.support.Wait;
import dev.muster.protocol.Blob;
import dev.muster.protocol.StoreClient;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;

/** A port for each job. */
class LeasesIT {
    private static final String STORES = "/api/v1/stores/";
    private static final int JOBS = 50;

    @RegisterExtension
    final Lab lab = new Lab();

    private MusterProcess muster;
    private int firstPort;

    @Test
    void fiftyJobsRunAtOnceAndSeeOnlyTheirOwnKeys() {
        muster = leasing(2 * JOBS).start();
        List<Integer> ports =
                IntStream.range(0, JOBS).mapToObj(job -> lease("job-" + job)).toList();
        assertThat(ports).doesNotHaveDuplicates();

        Child jobs = lab.python(Torch.newest(), "recipes/many_jobs.py", ports)
                .env(muster.agentEnv())
                .start();
        jobs.awaitLines("holds only its own keys", 2 * JOBS);

        eventually().untilAsserted(() -> {
            JsonNode stores = muster.getJson("/api/v1/stores").get("stores");
            assertThat(stores.valueStream().skip(1).map(store -> Runs.formedSizes(store, 0)))
                    .isEqualTo(Collections.nCopies(JOBS, List.of(2)));
        });
        assertThat(muster.metric("muster_workers")).isEqualTo(2 * JOBS);
        jobs.send("finish");
        jobs.awaitSuccess();
    }

    @Test
    void everyNodeThatAsksAtOnceGetsTheSamePort() throws Exception {
        muster = leasing(20).start();
        ExecutorService nodes = Executors.newFixedThreadPool(16);
        try {
            for (int job = 0; job < 10; job++) {
                String name = "job-" + job;
                Set<Integer> answers = new HashSet<>();
                for (Future<Integer> answer :
                        nodes.invokeAll(Collections.<Callable<Integer>>nCopies(16, () -> lease(name)))) {
                    answers.add(answer.get());
                }
                assertThat(answers).hasSize(1);
            }
        } finally {
            nodes.shutdownNow();
        }
        assertThat(muster.metric("muster_leases")).isEqualTo(10);
    }

    @ParameterizedTest(name = "without epoll: {0}")
    @ValueSource(booleans = {false, true})
    void releasingFreesThePortAndItsMemoryAtOnce(boolean nio) throws IOException {
        muster = leasing(1).jvm("-Dio.netty.transport.noNative=" + nio).start();
        double idleBytes = muster.metric("muster_used_bytes");

        for (int round = 0; round < 40; round++) {
            try (StoreClient client = connect(lease("job"))) {
                assertThat(client.add("/count", 1)).isEqualTo(1);
                client.set("/value", Blob.of("x".repeat(100_000)));
                assertThat(client.check("/value")).isTrue();

                assertThat(release("job").status()).isEqualTo(200);

                occupy(firstPort).close();
                assertThatThrownBy(() -> client.check("/value")).isInstanceOf(IOException.class);
            }
        }
        assertThat(release("job").status()).isEqualTo(404);
        assertThat(muster.metric("muster_used_bytes")).isEqualTo(idleBytes);
    }

    @Test
    void aFreedPortComesLastAndAnotherProgramsIsSkipped() throws IOException {
        muster = leasing(4).start();
        try (ServerSocket foreign = occupy(firstPort + 2)) {
            int freed = lease("first");
            release("first");

            List<Integer> later = List.of(lease("a"), lease("b"), lease("c"));

            assertThat(later)
                    .doesNotHaveDuplicates()
                    .doesNotContain(foreign.getLocalPort())
                    .endsWith(freed);
            assertRefused(put("d", ""), 503, "exhausted", "3 are leased and 1 cannot be opened");
            assertThat(put("d", "").body()).contains("port " + foreign.getLocalPort(), "in use", "--lease-ports");
            assertThat(lease("a")).isEqualTo(later.get(0));
        }
        assertThat(lease("d")).isEqualTo(firstPort + 2);
    }

    @Test
    void aLeaseExpiresOnlyWithoutAConnection() throws IOException {
        muster = leasing(4, "--lease-idle", "3s").start();
        // A server's first lease and first client are slow, and must not use up the time.
        lease("first");
        try (StoreClient first = muster.client()) {
            first.add("/count", 1);
        }
        int port = lease("quiet");
        try (StoreClient quiet = connect(port)) {
            quiet.add("/count", 1);
            lease("unused");

            eventually("the younger lease expires").until(() -> !exists("unused"));

            assertThat(quiet.add("/count", 1)).isEqualTo(2);
        }
        eventually("the lease expires").until(() -> muster.log().contains("port " + port + " expired"));
        assertThat(release("quiet").status()).isEqualTo(404);
        occupy(port).close();
    }

    @Test
    void aRefusalNamesItsCause() {
        muster = leasing(4, "--max-leases", 2).start();
        assertThat(put("sized", "{\"worldSize\": 8}").status()).isEqualTo(200);
        assertThat(muster.getJson(STORES + "sized").get("worldSize").asInt()).isEqualTo(8);
        assertThat(put("sized", "").status()).isEqualTo(200);
        assertThat(put("sized", "{\"worldSize\": 8.0}").status()).isEqualTo(200);
        assertRefused(put("sized", "{\"worldSize\": 8.000}"), 400, "bad-request", "whole number");
        lease("n".repeat(128));

        assertRefused(put("sized", "{\"worldSize\": 4}"), 409, "conflict", "world size 8");
        assertRefused(put("third", ""), 503, "exhausted", "--max-leases");
        assertRefused(put("default", ""), 409, "conflict", "--port");
        assertRefused(release("default"), 409, "conflict", "--port");
        for (String name : List.of("n".repeat(129), "-n", "a%20b", "a%2Fb", "a%0A", "caf%C3%A9")) {
            assertRefused(put(name, ""), 400, "bad-name", "1 to 128 letters");
        }
        muster = lab.muster().start();
        assertRefused(put("job", ""), 409, "disabled", "--lease-ports FROM-TO");
    }

    @Test
    void aShellEvaluatesALeaseOrItsRefusalAsData() {
        muster = leasing(2).start();
        Command shell = lab.command("sh", "-c")
                .args("eval \"$(\"$0\" -q -sS --noproxy '*' -X PUT \"$@\" || echo false)\" && exec env")
                .args(Requires.program("curl"));
        String url = muster.adminUri(STORES + "job?format=shell").toString();

        assertThat(shell.args(url).env("TORCHELASTIC_RESTART_COUNT", 2).output().lines())
                .contains(
                        "MASTER_ADDR=127.0.0.1",
                        "MASTER_PORT=" + lease("job"),
                        "MUSTER_ADMIN_PORT=" + muster.adminPort(),
                        "TORCHELASTIC_USE_AGENT_STORE=True",
                        "TORCHELASTIC_RESTART_COUNT=2");
        Command.Result refused = shell.args(url + "&worldSize=%27%3Btouch%20a%3B%27%24(touch%20b)")
                .run();
        assertThat(refused.status()).isEqualTo(1);
        assertThat(refused.stderr()).contains("muster: worldSize must be", "';touch a;'$(touch b)");
        assertThat(lab.directory().toFile().list()).doesNotContain("a", "b");
    }

    @Test
    void aLeaseNamesTheStoresAddressWhereTheAdminPortHasAnother() {
        muster = leasing(2, "--bind", "127.0.0.2", "--admin-bind", "127.0.0.1").start();

        assertThat(put("job", "").json().get("host").asString()).isEqualTo("127.0.0.2");
    }

    @Test
    void aDrainLetsRunningAndStartingJobsFinishButGivesNoNewLease() throws IOException {
        muster = leasing(4, "--drain", "10m", "--drain-idle", "1s").start();
        Command rank = lab.python(Torch.newest(), "recipes/train.py").env(muster.agentEnv());
        Path finish = lab.directory().resolve("finish");
        List<Child> running = rank.env("MASTER_PORT", lease("running"))
                .env("HOLD_UNTIL", finish)
                .startRanks(2);
        running.forEach(one -> one.awaitLine("trained"));
        int starting = lease("starting");

        muster.process().signal("TERM");

        eventually("readiness fails")
                .until(() -> muster.request("GET", "/readyz", "").status() == 503);
        assertRefused(put("new", ""), 503, "draining", "shutting down");
        assertThat(muster.request("GET", "/livez", "").status()).isEqualTo(200);
        Files.createFile(finish);
        Child.awaitSuccess(running);
        eventually()
                .untilAsserted(
                        () -> assertThat(muster.metric("muster_connections")).isZero());
        assertThat(lease("starting")).isEqualTo(starting);
        Child.awaitSuccess(rank.env("MASTER_PORT", starting).startRanks(2));
        muster.process().awaitSuccess();
        assertThat(muster.log()).doesNotContain("closing the connections");
    }

    @Test
    void aDrainEndsOnTime() throws IOException {
        muster = leasing(1, "--drain", "500ms").start();
        try (StoreClient client = connect(lease("endless"))) {
            client.add("/count", 1);

            muster.process().signal("TERM");

            assertThat(muster.process().awaitSuccess()).contains("closing the connections");
            occupy(firstPort).close();
        }
    }

    private MusterProcess.Builder leasing(int ports, Object... flags) {
        int last = Ports.free();
        firstPort = last;
        while (last - firstPort + 1 < ports) {
            int next = Ports.free();
            firstPort = next == last + 1 ? firstPort : next;
            last = next;
        }
        List<Object> all = new ArrayList<>(List.of("--lease-ports", firstPort + "-" + last));
        all.addAll(List.of(flags));
        return lab.muster(all.toArray());
    }

    private Response put(String name, String body) {
        return muster.request("PUT", STORES + name, body);
    }

    private int lease(String name) {
        Response response = put(name, "");
        assertThat(response.status()).as(response.body()).isEqualTo(200);
        return response.json().get("port").asInt();
    }

    private Response release(String name) {
        return muster.request("DELETE", STORES + name, "");
    }

    private boolean exists(String name) {
        return muster.request("GET", STORES + name, "").status() == 200;
    }

    private static StoreClient connect(int port) throws IOException {
        return StoreClient.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), Wait.PATIENCE);
    }

    private static ServerSocket occupy(int port) throws IOException {
        return new ServerSocket(port, 1, InetAddress.getLoopbackAddress());
    }

    private static void assertRefused(Response response, int status, String error, String cause) {
        assertThat(response.status()).as(response.body()).isEqualTo(status);
        assertThat(response.json().get("error").asString()).isEqualTo(error);
        assertThat(response.json().get("message").asString()).contains(cause);
    }
}
