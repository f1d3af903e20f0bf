package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Frameworks that choose their own address and start their own ranks. Their host has no way out, so none calls home. */
class FrameworksIT {
    private static final Torch TORCH = new Torch("2.10.0", Project.CACHE.resolve("tools/frameworks/bin/python"));

    @RegisterExtension
    final Lab lab = new Lab();

    @ParameterizedTest(allowZeroInvocations = true)
    @MethodSource
    void lightning(String strategy) {
        assertTrains(lab.python(TORCH, "recipes/with_lightning.py").env("STRATEGY", strategy));
    }

    static Stream<String> lightning() {
        return ifAsked("ddp", "ddp_spawn");
    }

    @ParameterizedTest(allowZeroInvocations = true)
    @MethodSource
    void accelerateLaunch(String script) {
        assertTrains(lab.python(TORCH, TORCH.python().resolveSibling("accelerate"), "launch")
                .args("--multi_gpu", "--num_processes=2", Project.PYTHON.resolve(script)));
    }

    static Stream<String> accelerateLaunch() {
        return ifAsked("recipes/with_accelerate.py");
    }

    @ParameterizedTest(allowZeroInvocations = true)
    @MethodSource
    void theHuggingFaceTrainer(String script) {
        assertTrains(lab.torchrun(TORCH, "--nproc_per_node=2", Project.PYTHON.resolve(script)));
    }

    static Stream<String> theHuggingFaceTrainer() {
        return ifAsked("run/with_trainer.py");
    }

    /** The lab's folder has too long a name for Ray's sockets. */
    @ParameterizedTest(allowZeroInvocations = true)
    @MethodSource
    void rayTrain(String script, @TempDir Path sockets) {
        Cluster cluster = new Cluster(lab);
        Command ray =
                lab.python(TORCH, script, cluster.host(0).address(), sockets).env("RAY_USAGE_STATS_ENABLED", 0);

        assertTrains(cluster, ray);
    }

    static Stream<String> rayTrain() {
        return ifAsked("run/with_ray.py");
    }

    /** The helper processes form a run of their own. */
    @TorchTest(since = "2.8")
    void fsdp2SavesCheckpointsFromAThreadAndFromAProcess(Torch torch) {
        Cluster cluster = new Cluster(lab);
        Command job = lab.torchrun(torch, "--nproc_per_node=2", "--monitor_interval=0.1")
                .args(Project.PYTHON.resolve("run/with_fsdp.py"))
                .on(cluster.host(0));

        Agent agent = Agent.start(lab, job);

        agent.report().assertHealthy(2, 2);
        assertThat(agent.process().lines()).contains("restored from thread", "restored from process");
    }

    private void assertTrains(Command command) {
        assertTrains(new Cluster(lab), command);
    }

    private void assertTrains(Cluster cluster, Command command) {
        Requires.that(Files.exists(TORCH.python()), "the frameworks: run scripts/test-tools frameworks");
        Command offline = command.on(cluster.host(0)).env("HF_HUB_OFFLINE", 1).env("HF_HOME", lab.directory());

        Agent.start(lab, offline).report().assertHealthy(2);
    }

    private static Stream<String> ifAsked(String... variants) {
        return Boolean.getBoolean("frameworks") ? Stream.of(variants) : Stream.of();
    }
}
