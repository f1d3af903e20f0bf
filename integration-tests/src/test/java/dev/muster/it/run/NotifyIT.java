package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import com.sun.net.httpserver.HttpServer;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Who is told of a failure, and what the history then says of its owner and its host. */
@Execution(CONCURRENT)
class NotifyIT {
    private static final String SECRET = "s3cr3t-path";

    @RegisterExtension
    final Lab lab = new Lab();

    private final List<JsonNode> posts = new CopyOnWriteArrayList<>();
    private HttpServer webhook;

    @BeforeEach
    void listen() throws IOException {
        webhook = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        webhook.createContext("/" + SECRET, call -> {
            posts.add(JsonMapper.shared().readTree(call.getRequestBody()));
            call.sendResponseHeaders(200, -1);
            call.close();
        });
        webhook.start();
    }

    @AfterEach
    void stopListening() {
        webhook.stop(0);
    }

    @TorchTest(
            usually = "1.9",
            with = {"always_raises 1 restart,failure", "hangs 0 hang", "raises_once 0 failure"})
    void aJobOfTwoCommandsPostsOnceForEachEvent(Torch torch, String row) {
        String[] words = row.split(" ", -1);
        Overnight jobs = new Overnight(lab, torch);

        List<Agent> agents = Stream.of(0, 1)
                .map(rank -> Agent.start(
                        lab,
                        jobs.rank(words[0], rank).env("SLURM_JOB_USER", "ml-team"),
                        notifying(),
                        "--job=night",
                        "--hang-timeout=6s",
                        "--restarts=" + words[1]))
                .toList();

        agents.forEach(agent -> assertThat(agent.report().exitStatus()).isNotZero());
        assertThat(events()).containsExactly(words[2].split(",", -1));
        for (JsonNode post : posts) {
            assertThat(post.at("/rootCause/ranks")).hasToString("[1]");
            assertThat(post.get("link").asString()).matches("http://127.0.0.1:\\d+/\\?job=night");
            assertThat(post.get("text").asString())
                    .startsWith("Job night (overnight.py, owner ml-team) has ")
                    .contains("Cause: Rank 1 (")
                    .doesNotContain("http://");
        }
        agents.forEach(agent -> assertThat(agent.process().output()).doesNotContain(SECRET));
    }

    @TorchTest(usually = "1.9")
    void aServerPostsForItsJobsAndKeepsTheirOwnersAndHosts(Torch torch) {
        MusterProcess muster = lab.muster(notifying()).start();
        Overnight jobs = new Overnight(lab, torch);

        Agent.start(lab, jobs.job("raises_once"), Agent.server(muster), "--job=night", "--owner=vision", "--restarts=1")
                .report();
        Agent.start(
                        lab,
                        jobs.job("trains_until_told")
                                .env("SLURM_JOB_NAME", "sweep 7")
                                .wrappedIn(List.of(
                                        "sh",
                                        "-c",
                                        "touch \"$0\"; exec \"$@\"",
                                        lab.directory().resolve("go"))),
                        Agent.server(muster),
                        "--job=other",
                        "--owner=speech")
                .report();

        eventually().untilAsserted(() -> assertThat(events()).containsExactlyInAnyOrder("failure", "restart"));
        assertThat(posts)
                .allMatch(post -> post.get("owner").asString().equals("vision")
                        && post.get("link").asString().endsWith(":" + muster.adminPort() + "/?job=night"));
        assertThat(muster.cli("history", "--owner=speech", "--since=1h").output())
                .contains("other, run 1: completed", " (sweep 7, owner speech)")
                .doesNotContain("night");
        assertThat(muster.cli("history", "--since=2999-01-01").output()).contains("no ended run like that");
        assertThat(muster.cli("hosts").output())
                .containsPattern("(?m)^\\S+ +3 +1 \\(33%\\) +1 +0 +0$")
                .contains("a planted fault");
        assertThat(muster.metric("muster_restarts_total")).isOne();
        assertThat(muster.log()).doesNotContain(SECRET);
    }

    @Test
    void aWebhookThatNeverAnswersHoldsUpNoAttempt() throws IOException {
        try (ServerSocket mute = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            Agent agent = Agent.start(
                    lab,
                    lab.command("sh", "-c", "exit $((3 - MUSTER_ATTEMPT))"),
                    "--restarts=3",
                    "--notify=http://127.0.0.1:" + mute.getLocalPort() + "/" + SECRET);

            assertThat(agent.report().story()).containsExactly("0 exit", "1 exit", "2 exit", "3 well");
            assertThat(agent.process().output())
                    .contains("may not have arrived")
                    .doesNotContain(SECRET, "Trying again");
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "--notify=hooks.example/" + SECRET + " | is not an http:// or https:// URL",
                "--restart=1 --notify https://a/" + SECRET + " | Unknown option",
                "--hang-timeout=1s | at least 2s",
                "--hang-timeout=1m --hang-detection=off | cannot see a hang",
                "--restarts=1 --keep-leftovers | cannot go with --keep-leftovers"
            })
    void aWrongFlagIsNamedWithoutTheUrl(String flags, String error) {
        Command.Result result = lab.musterCommand("run")
                .args((Object[]) flags.split(" ", -1))
                .args("--", "true")
                .run();

        assertThat(result.status()).isEqualTo(2);
        assertThat(result.stderr()).contains(error).doesNotContain(SECRET);
    }

    private String notifying() {
        return "--notify=http://127.0.0.1:" + webhook.getAddress().getPort() + "/" + SECRET;
    }

    private List<String> events() {
        return posts.stream().map(post -> post.get("event").asString()).toList();
    }
}
