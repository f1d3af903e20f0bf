package dev.muster.it.diagnosis;

import static dev.muster.it.diagnosis.Findings.STALL_AFTER;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.it.support.Wait;
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.json.JsonMapper;

/** The metrics, alert rules and dashboard, against a real Prometheus. */
@Slow
class PrometheusIT {
    private static final Path ALERTS = Project.ROOT.resolve("docker/prometheus/alerts.yml");
    private static final Path DASHBOARD = Project.ROOT.resolve("docker/grafana/dashboard.json");
    private static final String CLUSTER = "muster_cluster_";
    private static final HttpClient HTTP =
            HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();

    @RegisterExtension
    final Lab lab = new Lab();

    private final int port = Ports.free();

    @TorchTest(since = "2.5")
    void everyDashboardQueryAndAlertFindsItsSeries(Torch torch) throws Exception {
        MusterProcess muster = lab.muster(STALL_AFTER, "--job-labels=1").start();
        Child prometheus = startPrometheus(muster);
        prometheus.awaitLine("Server is ready to receive web requests");
        // An increase needs a sample from before the job.
        eventually().untilAsserted(() -> assertThat(values("up")).containsExactly("1"));

        Job old = Job.beside(muster, lab, torch, 3).form();
        eventually().until(() -> muster.metric("muster_run_formation_seconds_count") == 1);
        old.kill(0);
        Job.beside(muster, lab, torch, 2).form();

        eventually().untilAsserted(() -> {
            assertThat(values("muster_stale_workers")).containsExactly("2");
            assertThat(values("muster_job_findings{job_name='default',kind='stale-worker'}"))
                    .containsExactly("1");
            assertThat(values("muster_runs{state=~'running|stale'}")).containsExactly("1", "1");
            assertThat(values("muster_runs_ended_total{reason='member-left'}")).containsExactly("1");
            assertThat(values("muster_requests_total{operation='ping'}")).containsExactly("5");
            assertThat(values("ALERTS{alertname='MusterStaleWorkers'}")).containsExactly("1");
        });
        assertSeriesExist(muster, query -> !query.contains(CLUSTER));
        assertThat(values("{__name__=~'" + CLUSTER + ".*'}"))
                .as("what the cluster's alerts could fire on")
                .isEmpty();
    }

    @Test
    void theClustersQueriesAndAlertsFindTheirSeriesOnAServerWithADataFolder() throws Exception {
        MusterProcess muster = lab.muster("--data-dir=" + lab.directory().resolve("log"), "--peer-port=" + Ports.free())
                .start();
        startPrometheus(muster).awaitLine("Server is ready to receive web requests");

        // A rate needs two samples.
        eventually()
                .untilAsserted(() -> assertThat(values("sum_over_time(muster_cluster_quorum[1m]) >= 2"))
                        .hasSize(1));

        assertSeriesExist(muster, query -> query.contains(CLUSTER));
    }

    @TorchTest(
            only = "2.14",
            with = {"direct", "muster run"})
    void aRankThatDiesInEachAttemptIsACrashLoop(Torch torch, String way) throws Exception {
        MusterProcess muster = lab.muster().start();
        Command job = lab.torchrun(
                        torch, "--nnodes=1", "--nproc_per_node=2", "--max_restarts=3", "--monitor_interval=0.1")
                .args(
                        "--master_addr",
                        muster.address(),
                        "--master_port",
                        muster.port(),
                        "--start_method=fork",
                        "--run_path")
                .args(Project.PYTHON.resolve("runs/crashing_worker.py"), 4)
                .env("JOB", "looping")
                .env("SEED", 1);
        startPrometheus(muster).awaitLine("Server is ready to receive web requests");

        Command.Result result = (way.equals("direct")
                        ? job.env(muster.agentEnv())
                        : job.wrappedIn(List.of(
                                Project.JAVA,
                                "-jar",
                                Project.JAR,
                                "run",
                                "--server=127.0.0.1:" + muster.adminPort(),
                                "--")))
                .run();

        assertThat(result.output().split("about to crash", -1)).hasSize(5);
        eventually()
                .untilAsserted(() -> assertThat(values("ALERTS{alertname='MusterJobCrashLooping',alertstate='firing'}"))
                        .containsExactly("1"));
        assertThat(muster.metric(
                        "muster_run_outcomes_total{outcome=\"" + (way.equals("direct") ? "unknown" : "failed") + "\"}"))
                .isEqualTo(4);
    }

    @Test
    void theAlertRulesPassTheirTests() {
        Command promtool = lab.command(Requires.program("promtool"));
        Path tests = ALERTS.resolveSibling("alerts.test.yml");

        assertThat(promtool.args("check", "rules", ALERTS).output()).contains("SUCCESS");
        assertThat(promtool.args("test", "rules", tests).output()).contains("SUCCESS");
    }

    @Test
    void theMetricsPassPromtoolAreDocumentedAndLoadPrometheusOnlyAtTheFirstScrape() throws IOException {
        Path classes = lab.directory().resolve("classes.log");
        MusterProcess muster =
                lab.muster().jvm("-Xlog:class+load:file=" + classes).start();
        assertThat(muster.get("/readyz")).isEqualTo("ok\n");
        assertThat(Files.readString(classes)).contains("AdminConnection").doesNotContain("io.prometheus", "jackson");
        String idle = muster.get("/metrics");

        Job.beside(muster, lab, Torch.newest(), 2).form().killAll();
        Path scrape = Files.writeString(lab.directory().resolve("scrape.txt"), muster.get("/metrics"));

        lab.command("sh", "-c", "exec \"$0\" check metrics < \"$1\"", Requires.program("promtool"), scrape)
                .output();
        String series = "(?m)^muster_\\w+(\\{.*})?";
        assertThat(matches(series, Files.readString(scrape)))
                .as("a job adds no series")
                .isEqualTo(matches(series, idle));
        String manual = Files.readString(Project.ROOT.resolve("docs/server/metrics.md"));
        assertThat(matches("(?m)(?<=^\\| `)muster_\\w+", manual))
                .containsExactlyInAnyOrderElementsOf(matches("(?<=# TYPE )muster_\\w+", idle));
    }

    private void assertSeriesExist(MusterProcess muster, Predicate<String> chosen) throws Exception {
        List<String> queries = JsonMapper.shared().readTree(DASHBOARD).findValuesAsString("expr").stream()
                .filter(chosen)
                .toList();
        assertThat(queries).hasSizeGreaterThan(5);
        for (String query : queries) {
            String filled = query.replace("$instance", "127.0.0.1:" + muster.adminPort())
                    .replace("$__rate_interval", "1m");
            assertThat(values(filled)).as(filled).isNotEmpty().doesNotContain("NaN");
        }
        // The rules' own tests feed them made-up series, so only this shows that the names are real.
        List<String> alerted = matches("\\b(muster|process)_[a-z_]+", Files.readString(ALERTS)).stream()
                .filter(chosen)
                .toList();
        assertThat(alerted).isNotEmpty();
        for (String name : alerted) {
            assertThat(values(name)).as(name).isNotEmpty();
        }
    }

    private Child startPrometheus(MusterProcess muster) throws IOException {
        Path config =
                Files.writeString(lab.directory().resolve("prometheus.yml"), """
                global: {scrape_interval: 2s, evaluation_interval: 1s}
                rule_files: ["%s"]
                scrape_configs:
                  - job_name: muster
                    static_configs: [{targets: ["127.0.0.1:%d"]}]
                """.formatted(ALERTS, muster.adminPort()));
        return lab.command(Requires.program("prometheus"), "--config.file=" + config)
                .args("--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:" + port)
                .args("--scrape.discovery-reload-interval=100ms")
                .start();
    }

    private List<String> values(String query) throws IOException, InterruptedException {
        URI uri = URI.create(
                "http://127.0.0.1:" + port + "/api/v1/query?query=" + URLEncoder.encode(query, StandardCharsets.UTF_8));
        HttpResponse<String> answer = HTTP.send(
                HttpRequest.newBuilder(uri).timeout(Wait.PATIENCE).build(), HttpResponse.BodyHandlers.ofString());
        assertThat(answer.statusCode()).as(answer.body()).isEqualTo(200);
        return JsonMapper.shared()
                .readTree(answer.body())
                .at("/data/result")
                .valueStream()
                .map(series -> series.at("/value/1").asString())
                .toList();
    }

    private static List<String> matches(String regex, String text) {
        return Pattern.compile(regex)
                .matcher(text)
                .results()
                .map(MatchResult::group)
                .toList();
    }
}
