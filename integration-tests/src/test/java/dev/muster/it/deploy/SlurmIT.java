package dev.muster.it.deploy;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.FaultyTraining;
import dev.muster.it.run.Report;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Dist;
import dev.muster.it.support.Guide;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Jobs under srun, and the batch scripts in examples/, on a real Slurm of two nodes in namespaces of the test's own. */
@Slow
class SlurmIT {
    private static final Path SCRIPT = Project.PYTHON.resolve("recipes/train.py");
    private static final Path LIBRARIES = Engine.PACKAGES.resolve("usr/lib/x86_64-linux-gnu");

    @RegisterExtension
    final Lab lab = new Lab();

    private Network network;
    private Path finish;

    @BeforeEach
    void startCluster() throws IOException {
        Requires.root();
        Requires.that(
                Files.exists(daemon("slurmd")) && Files.exists(LIBRARIES),
                "the Slurm that scripts/test-tools fetches on Debian, on x86-64");
        network = lab.network();
        Path folder = lab.directory();
        finish = folder.resolve("finish");
        String first = network.storeHost().address();
        String second = network.workerHost().address();
        Files.writeString(
                folder.resolve("hosts"), "127.0.0.1 localhost\n%s node0\n%s node1\n".formatted(first, second));
        Files.writeString(folder.resolve("slurm.conf"), """
                ClusterName=test
                SlurmctldHost=node0
                AuthType=auth/none
                CredType=cred/none
                MpiDefault=none
                ProctrackType=proctrack/pgid
                MailProg=/bin/true
                SchedulerParameters=batch_sched_delay=0
                SlurmdParameters=config_overrides
                PluginDir=%s/slurm-wlm
                StateSaveLocation=/run/state
                SlurmdSpoolDir=/run/spool
                SlurmctldPidFile=/run/slurmctld.pid
                SlurmdPidFile=/run/slurmd.pid
                NodeName=node[0-1] CPUs=1
                PartitionName=all Nodes=ALL Default=YES
                """.formatted(LIBRARIES));

        onNode(0, daemon("slurmctld"), "-D").named("slurmctld").start().awaitLine("Running as primary");
        for (int node = 0; node < 2; node++) {
            onNode(node, daemon("slurmd"), "-D", "-d", daemon("slurmstepd"))
                    .named("slurmd")
                    .start();
        }
        eventually("both nodes are idle")
                .until(() -> onNode(0, "sinfo", "-h", "-o", "%D %t").output().equals("2 idle\n"));
    }

    @Test
    void theSrunRecipeFormsARunAcrossTheNodes() throws IOException {
        MusterProcess muster = lab.muster().on(network.storeHost()).start();
        Files.copy(SCRIPT, lab.directory().resolve("train.py"));
        Files.createFile(finish);
        String recipe = onNode(0, "muster", "env", "--for", "srun", "--server", "node0:" + muster.adminPort())
                .output();

        onNode(0, "sh", "-ec", recipe.replace("# Run: ", ""))
                .env("SLURM_NTASKS", 2)
                .output();

        eventually()
                .untilAsserted(() -> assertThat(Runs.formedSizes(muster.getJson("/api/v1/stores/default"), 0))
                        .containsExactly(2));
    }

    @Test
    void aBatchJobBringsItsOwnStore() throws IOException {
        Child job = sbatch("sidecar.sbatch", "python", SCRIPT).start();
        awaitTraining(job);
        Matcher page = Pattern.compile("metrics: (\\S+)").matcher(jobOutput());
        assertThat(page.find()).isTrue();

        awaitRunOnBothNodes(page.group(1) + "api/v1/stores/default");

        Files.createFile(finish);
        awaitCompletion();
        assertThat(jobOutput()).contains("stopping");
    }

    @Test
    void theTasksOfABatchJobFindItsStoresAdminPort() throws IOException {
        sbatch("sidecar.sbatch", "muster", "status").output();

        awaitCompletion();
        assertThat(jobOutput().lines())
                .filteredOn(line -> line.matches("Muster \\S+ at node0:\\d+: .*"))
                .hasSize(2);
    }

    @ParameterizedTest
    @CsvSource({"tasks, python, true", "tasks, python, false", "torchrun, --nproc_per_node=1, true"})
    void aShortScriptTrainsUnderMusterRun(String script, String firstWord, boolean shared) throws IOException {
        Command job = sbatch("slurm/" + script + ".sbatch", firstWord, Project.ROOT.resolve("examples/ddp.py"));
        MusterProcess muster = shared ? lab.muster().on(network.workerHost()).start() : null;

        (shared ? job.env("MUSTER_SERVER", "node1:" + muster.adminPort()) : job).output();

        awaitCompletion();
        assertThat(jobOutput()).contains("Trained on 2 ranks");
        if (shared) {
            eventually()
                    .untilAsserted(
                            () -> assertThat(muster.get("/api/v1/history")).contains("completed"));
        }
        assertThat(jobOutput().lines())
                .filteredOn("muster: job 1: 1 run of 2 ranks completed."::equals)
                .hasSize(2);
    }

    @Test
    void theGuidesCommandsPrintWhatItShows() {
        new Guide("docs/guides/slurm.md").play(lab, prompt -> onNode(0, "bash"));
    }

    @Test
    void aShortScriptFailsAsItsCommandDoes() {
        sbatch("slurm/tasks.sbatch", "sh", "-c", "exit 7").output();

        assertThat(awaitEnd()).contains("JobState=FAILED", "ExitCode=7:0");
    }

    @Test
    void aBatchJobLeasesAPortAndReturnsIt() throws IOException {
        Path token = Files.writeString(lab.directory().resolve("token"), "a-token-for-this-test\n");
        MusterProcess muster = lab.muster("--lease-ports=30000-30009", "--admin-token-file", token)
                .on(network.workerHost())
                .start();
        awaitTraining(sbatch("leased.sbatch", "python", SCRIPT)
                .env("MUSTER_SERVER", "node1:" + muster.adminPort())
                .env("MUSTER_ADMIN_TOKEN_FILE", token)
                .start());

        awaitRunOnBothNodes("http://node1:" + muster.adminPort() + "/api/v1/stores/slurm-1-0");

        Files.createFile(finish);
        awaitCompletion();
        assertThat(muster.metric("muster_leases")).isZero();
    }

    @Test
    void withNoServerAHangOnOneNodeIsExplainedOnBoth() throws IOException {
        Child job = srunUnderMuster("run/slow_loader.py")
                .env("MUSTER_STALL_AFTER", "1s")
                .start();

        List<String> told = job.awaitLines("stuck-collective", 2);
        Files.createFile(lab.directory().resolve("loaded"));

        job.awaitSuccess();
        assertThat(told).map(line -> line.split(":", 2)[0]).contains("0", "1");
        for (Report report : reports()) {
            assertThat(report.job()).isEqualTo("1");
            assertThat(report.outcomes()).containsExactly("completed 2");
            assertThat(report.finding("stuck-collective").message())
                    .contains("Rank 0 has waited", "Rank 1 on node1", "is 1 collective behind, in load_shard");
        }
    }

    @Test
    void aTaskThatContradictsItsSlurmRankIsNamed() throws IOException {
        MusterProcess muster = lab.muster().on(network.storeHost()).start();

        Child job = srunUnderMuster("run/ranked_by.py", "SLURM_LOCALID", "SLURM_NTASKS")
                .env("MUSTER_SERVER", "node0:" + muster.adminPort())
                .start();
        job.awaitLines("started it as rank", 2);
        Files.createFile(lab.directory().resolve("give-up"));

        assertThat(job.awaitExit()).isNotZero();
        for (Report report : reports()) {
            assertThat(report.outcomes()).containsExactly("unformed 2");
            assertThat(report.finding("launch-mismatch").message())
                    .contains("on node1", "as rank 0 of 2, but Slurm started it as rank 1 of 2");
        }
    }

    /** With one node, its two tasks are two commands all the same. */
    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void aJobThatMeetsFaultsEndsWithTheSameWeights(int nodes) {
        FaultyTraining training = new FaultyTraining(lab, nodes);
        // It is the quickest to import, at each attempt.
        Torch torch = Torch.matrix().stream()
                .filter(one -> one.atLeast("1.9"))
                .findFirst()
                .orElseThrow();

        onNode(0, "srun", "--nodes=" + nodes, "--ntasks=2", "--overcommit")
                .args("sh", "-c", "exec muster run --report node$SLURM_PROCID.json \"$@\"", "sh")
                .args(training.flags())
                .args("--", torch.python(), FaultyTraining.SCRIPT)
                .args(training.arguments())
                .env("MASTER_ADDR", "node0")
                .env("MASTER_PORT", 29_500)
                .output();

        training.assertRecovered(torch, 2, reports());
    }

    /** Each line of output begins with its task's number. */
    private Command srunUnderMuster(String script, Object... args) {
        return onNode(0, "srun", "--nodes=2", "--label")
                .args("sh", "-c", "exec muster run --report $SLURMD_NODENAME.json -- \"$@\"")
                .args("sh", "python", Project.PYTHON.resolve(script))
                .args(args)
                .env("MASTER_ADDR", "node0")
                .env("MASTER_PORT", 29_500);
    }

    private List<Report> reports() {
        return Stream.of("node0.json", "node1.json")
                .map(lab.directory()::resolve)
                .map(Report::read)
                .toList();
    }

    private Command sbatch(String example, Object... command) {
        return onNode(
                        0,
                        "sbatch",
                        "--nodes=2",
                        "--output=job.log",
                        Project.ROOT.resolve("examples").resolve(example))
                .args(command);
    }

    private void awaitTraining(Child submission) {
        submission.awaitSuccess();
        eventually()
                .untilAsserted(() -> assertThat(jobOutput()).contains("rank 0 of 2 trained", "rank 1 of 2 trained"));
    }

    private void awaitRunOnBothNodes(String url) {
        Command curl = onNode(0, Requires.program("curl"), "-q", "-sS", "--noproxy", "*", url);
        eventually().untilAsserted(() -> {
            JsonNode store = JsonMapper.shared().readTree(curl.output());
            assertThat(Runs.formedSizes(store, 0)).containsExactly(2);
            assertThat(store.at("/runs/0/members").findValuesAsString("address"))
                    .contains(
                            network.storeHost().address(), network.workerHost().address());
        });
    }

    private void awaitCompletion() throws IOException {
        assertThat(awaitEnd()).as(jobOutput()).contains("JobState=COMPLETED", "ExitCode=0:0");
    }

    private String awaitEnd() {
        return eventually("the job ends")
                .pollInterval(Duration.ofMillis(250))
                .until(
                        () -> onNode(0, "scontrol", "show", "job", 1).output(),
                        job -> job.matches("(?s).*JobState=(COMPLETED|FAILED).*"));
    }

    private String jobOutput() throws IOException {
        Path log = lab.directory().resolve("job.log");
        return Files.exists(log) ? Files.readString(log) : "";
    }

    private Command onNode(int node, Object... argv) {
        Host host = node == 0 ? network.storeHost() : network.workerHost();
        Path folder = lab.directory();
        List<Object> path = List.of(
                Dist.prefix().resolve("bin"),
                Engine.PACKAGES.resolve("usr/bin"),
                Torch.newest().python().getParent(),
                System.getenv("PATH"));
        return lab.command("unshare", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
                .args("bash", Engine.SCRIPTS.resolve("slurm-node.sh"), "node" + node, folder.resolve("hosts"))
                .args(argv)
                .env(
                        "PATH",
                        String.join(":", path.stream().map(Object::toString).toList()))
                .env("SLURM_CONF", folder.resolve("slurm.conf"))
                .env("LD_LIBRARY_PATH", LIBRARIES + ":" + LIBRARIES.resolve("slurm-wlm"))
                .env("RES_OPTIONS", "attempts:0")
                .env("OMP_NUM_THREADS", 1)
                .env("HOLD_UNTIL", finish)
                .on(host);
    }

    private static Path daemon(String name) {
        return Engine.PACKAGES.resolve("usr/sbin/" + name + "-wlm");
    }
}
