package dev.muster.it.run;

import static dev.muster.it.run.Shells.signalGroup;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A job that outlives its command is stayed with after a success, and after a failure is ended once it has saved. */
@Execution(CONCURRENT)
class JobEndingsIT {
    private static final String TORCHRUN =
            "$PYTHON -m torch.distributed.run --nproc_per_node=2 --master_port=$MASTER_PORT $JOB by_torchrun ";
    private static final String FAIL_WHEN_TOLD = " & read _; exit 7";
    private static final String WAITING = "muster: waiting up to";
    private static final String STAYING = "Muster stays with";

    @RegisterExtension
    final Lab lab = new Lab();

    @RegisterExtension
    final Orphans orphans = new Orphans();

    @TorchTest(only = {"1.9", "2.4", "2.14"})
    void ranksSaveWhenTheGroupOfTheirScriptGetsTerm(Torch torch) {
        Child agent = wrapped(torch, TORCHRUN + "saves; echo the script went on");
        List<Long> ranks = ranksOf(agent);

        signalGroup(lab, "TERM", agent);

        assertThat(agent.awaitExit()).isEqualTo(143);
        assertSavedAfter("SIGTERM", agent);
        assertThat(ranks).noneMatch(Shells::isRunning);
        assertThat(agent.output()).containsOnlyOnce(WAITING + " 5m").doesNotContain("went on");
    }

    @TorchTest(only = "2.14")
    void asTheyDoWithoutMuster(Torch torch) {
        Child script = bare(torch, TORCHRUN + "saves_quickly; echo the script went on");
        List<Long> ranks = ranksOf(script);

        signalGroup(lab, "TERM", script);

        assertThat(script.awaitExit()).isEqualTo(143);
        Orphans.awaitEnd(ranks);
        assertSavedAfter("SIGTERM", script);
    }

    /** 1.9 does not pass a signal on, and later releases do. */
    @TorchTest(only = {"1.9", "2.4"})
    void torchrunsRanksGetOneTermWhenTheScriptFails(Torch torch) {
        Child agent = wrapped(torch, TORCHRUN + "saves_quickly & echo launcher=$!; read _; exit 7");
        List<Long> job = orphans.pids(agent, "launcher", "rank0", "rank1");

        agent.send("");

        assertThat(agent.awaitExit()).isEqualTo(7);
        assertSavedAfter("SIGTERM", agent);
        assertThat(job).noneMatch(Shells::isRunning);
    }

    /** torchrun signals the shell's whole group, and is gone as soon as the shell is. */
    @TorchTest(only = "2.4")
    void ranksInsideAWorkersShellGetOneTermToo(Torch torch) {
        String worker = "--no-python sh -c '$PYTHON $JOB by_torchrun saves; true'";
        Child agent = wrapped(torch, "exec " + TORCHRUN.replace("$JOB by_torchrun", worker));
        ranksOf(agent);

        agent.signal("TERM");

        agent.awaitExit();
        assertSavedAfter("SIGTERM", agent);
    }

    @Test
    void aTermThatWentToEveryProcessIsNotRepeated() {
        Child agent = wrapped(quickest(), "$PYTHON $JOB apart saves_quickly; read _");
        ranksOf(agent);
        List<Long> all = ProcessHandle.of(agent.pid())
                .orElseThrow()
                .descendants()
                .map(ProcessHandle::pid)
                .toList();

        // As Slurm does it.
        lab.command("bash", "-c", "kill -s TERM \"$@\"", "bash", all, agent.pid())
                .run();

        assertThat(agent.awaitExit()).isEqualTo(143);
        assertSavedAfter("SIGTERM", agent);
    }

    @Test
    void loadersHelpersAndTheLauncherLiveWhileRanksSave() {
        Child agent = wrapped(quickest(), "$PYTHON $JOB by_spawn saves_with_helpers" + FAIL_WHEN_TOLD);
        List<Long> job = wholeJobOf(agent);

        agent.send("");
        agent.awaitLine(WAITING);

        assertThat(job).allMatch(Shells::isRunning);
        go();
        assertThat(agent.awaitExit()).isEqualTo(7);
        assertSavedAfter("SIGTERM", agent);
        assertThat(job).noneMatch(Shells::isRunning);
        assertThat(agent.output()).doesNotContain("left running");
    }

    @Test
    void aKilledAgentsRanksSaveTooAndItsScriptDoesNotGoOn() {
        Child agent = wrapped(quickest(), "$PYTHON $JOB by_spawn saves_with_helpers & wait; echo the script went on");
        List<Long> job = wholeJobOf(agent);
        List<Long> withGuard = Shells.children(agent.pid());

        agent.kill();
        Orphans.awaitLine(agent, "rank 0 is saving");
        Orphans.awaitLine(agent, "rank 1 is saving");

        assertThat(job).allMatch(Shells::isRunning);
        go();
        Orphans.awaitEnd(withGuard);
        assertSavedAfter("SIGTERM", agent);
        assertThat(job).noneMatch(Shells::isRunning);
        assertThat(agent.output()).doesNotContain("went on");
    }

    @Test
    void anAgentThatIsKilledWhileRanksSaveDoesNotRepeatItsTerm() {
        Child agent = wrapped(quickest(), "$PYTHON $JOB apart saves_alone; read _; exit 7");
        List<Long> ranks = ranksOf(agent);
        agent.send("");
        agent.awaitLine(WAITING);

        agent.kill();

        Orphans.awaitEnd(ranks);
        assertSavedAfter("SIGTERM", agent);
    }

    @Test
    void onFailureStopLetsARankSave() {
        Child agent = wrapped(quickest(), "$PYTHON $JOB apart saves_alone; read _", "--on-failure=stop");
        List<Long> ranks = ranksOf(agent);

        Child.signal("KILL", ranks.get(1));

        agent.awaitLine("rank 0 saved after ['SIGTERM']");
        assertThat(agent.output()).contains(WAITING);
    }

    @Test
    void ranksAreKilledWhenTheirTimeIsUp() {
        Child agent = wrapped(quickest(), "$PYTHON $JOB apart never_ends; read _; exit 7", "--kill-after=500ms");
        List<Long> ranks = ranksOf(agent);

        agent.send("");

        assertThat(agent.awaitExit()).isEqualTo(7);
        assertThat(ranks).noneMatch(Shells::isRunning);
        assertThat(agent.output()).contains("Time ran out for 2");
    }

    @Test
    void theCtrlCThatEndsTheCommandLetsRanksSaveAndAnotherKillsThem() {
        Child agent = wrapped(quickest(), "$PYTHON $JOB apart never_ends; echo started; exec sleep 300");
        List<Long> ranks = ranksOf(agent);
        agent.awaitLine("started");

        signalGroup(lab, "INT", agent);
        assertThat(agent.awaitLine(WAITING)).contains("pid " + ranks.get(0), "Ctrl-C");
        assertThat(ranks).allMatch(Shells::isRunning);
        signalGroup(lab, "INT", agent);

        assertThat(agent.awaitExit()).isEqualTo(130);
        assertThat(ranks).noneMatch(Shells::isRunning);
    }

    /** The five minutes would outlast the test's patience. */
    @Test
    void aStoppedRankAndThePeerThatWaitsForItAreNotWaitedFor() {
        Child agent = wrapped(quickest(), "$PYTHON $JOB apart waits_for_its_peer; read _; exit 7");
        List<Long> ranks = ranksOf(agent);
        long holder = orphans.pid(agent, "holder");
        Child.signal("STOP", ranks.get(1));

        agent.send("");

        assertThat(agent.awaitExit()).isEqualTo(7);
        assertThat(ranks).noneMatch(Shells::isRunning);
        assertThat(Shells.isRunning(holder)).isTrue();
    }

    @TorchTest(only = {"1.9", "2.14"})
    void aKilledTorchrunLeavesNoRankOrLoaderButAllElse(Torch torch) {
        Child agent = wrapped(torch, "echo launcher=$$; exec " + TORCHRUN + "has_children");
        List<Long> job = orphans.pids(agent, "rank0", "rank1", "stuck0", "stuck1");
        List<Long> others = orphans.pids(agent, "upload0", "upload1", "shell0", "shell1", "detached0", "detached1");

        Child.signal("KILL", Shells.pid(agent, "launcher"));

        assertThat(agent.awaitExit()).isEqualTo(137);
        assertThat(job).noneMatch(Shells::isRunning);
        assertThat(others).allMatch(Shells::isRunning);
        assertThat(agent.awaitLine("left running"))
                .contains(others.stream().map(pid -> "pid " + pid).toList());
    }

    @Test
    void aKilledTorchrunLeavesNoWorkerThatWasStillImporting() {
        Child agent = wrapped(quickest(), TORCHRUN + "is_still_importing & echo launcher=$!; wait $!");
        List<Long> workers = ranksOf(agent);
        List<Long> uploads = orphans.pids(agent, "upload0", "upload1");

        Child.signal("KILL", Shells.pid(agent, "launcher"));

        assertThat(agent.awaitExit()).isEqualTo(137);
        assertThat(workers).noneMatch(Shells::isRunning);
        assertThat(uploads).allMatch(Shells::isRunning);
    }

    @Test
    void ranksThatComeAfterTheFailureAreEndedToo() {
        Child agent = wrapped(quickest(), "$PYTHON $JOB by_spawn never_ends & echo job=$!; exit 7", "--kill-after=0s");
        long launcher = orphans.pid(agent, "job");

        assertThat(agent.awaitExit()).isEqualTo(7);
        assertThat(Shells.isRunning(launcher)).isFalse();
        assertThat(agent.output()).contains("muster: ended").doesNotContain("left running");
    }

    @Test
    void keepsLeftoversWhenAsked() {
        Child agent = wrapped(quickest(), "$PYTHON $JOB apart never_ends; read _; exit 7", "--keep-leftovers");
        List<Long> ranks = ranksOf(agent);

        agent.send("");

        assertThat(agent.awaitExit()).isEqualTo(7);
        assertThat(ranks).allMatch(Shells::isRunning);
        assertThat(agent.output()).contains("left running").doesNotContain("goes on");
    }

    @TorchTest(only = {"1.9", "2.4", "2.14"})
    void aTrainingUnderNohupFinishesAndIsReported(Torch torch) {
        Child agent = wrapped(torch, "nohup $PYTHON $JOB by_spawn trains &", "--report=report.json");
        ranksOf(agent);
        agent.awaitLine(STAYING);

        // As when the terminal is closed.
        signalGroup(lab, "HUP", agent);
        go();

        assertThat(agent.awaitSuccess()).contains("rank 0 has the sum 3", "rank 1 has the sum 3");
        Report.read(lab.directory().resolve("report.json")).assertHealthy(2);
    }

    @Test
    void aTrainingUnderNohupOutlivesTheHangUpOfItsScript() {
        Child agent = wrapped(quickest(), "nohup $PYTHON $JOB by_spawn trains & wait");
        ranksOf(agent);

        signalGroup(lab, "HUP", agent);
        agent.awaitLine(STAYING);
        go();

        assertThat(agent.awaitExit()).isEqualTo(129);
        assertThat(agent.output()).contains("rank 0 has the sum 3", "rank 1 has the sum 3");
    }

    @Test
    void aTrainingThatStartsAfterTheAgentHasGoneFinishesToo() {
        Child agent = wrapped(quickest(), "nohup $PYTHON $JOB by_spawn_later trains & read _");
        long launcher = orphans.pid(agent, "imported");
        agent.send("");
        assertThat(agent.awaitSuccess()).contains("left running: pid " + launcher);

        lab.command("touch", "start", "go").output();

        Orphans.awaitEnd(List.of(launcher));
        assertThat(agent.output()).contains("rank 0 has the sum 3", "rank 1 has the sum 3");
    }

    @Test
    void aRankMayFinishAfterRankZeroWhichWasTheCommand() {
        Child agent = wrapped(quickest(), "exec $PYTHON $JOB by_rank_zero join", "--report=report.json");
        agent.awaitLine(STAYING);

        go();

        assertThat(agent.awaitSuccess()).contains("has saved its work");
        Report.read(lab.directory().resolve("report.json")).assertHealthy(2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"USR1", "TERM"})
    void aSignalToTheAgentReachesTheJobThatItStaysWith(String signal) {
        Child agent = wrapped(quickest(), "$PYTHON $JOB by_spawn saves_quickly &");
        ranksOf(agent);
        agent.awaitLine(STAYING);

        agent.signal(signal);

        agent.awaitSuccess();
        assertSavedAfter("SIG" + signal, agent);
    }

    /** Only newer releases name their loaders. */
    @TorchTest(only = {"1.9", "2.14"})
    void afterASuccessOnlyOrphanedLoadersAreEnded(Torch torch) {
        Child agent = wrapped(torch, "$PYTHON $JOB apart leaves_a_loader_and_a_writer");
        List<Long> loaders = orphans.pids(agent, "stuck0", "stuck1");
        List<Long> writers = orphans.pids(agent, "writer0", "writer1");

        go();

        agent.awaitSuccess();
        assertThat(loaders).noneMatch(Shells::isRunning);
        assertThat(writers).allMatch(Shells::isRunning);
    }

    /** For a test whose subject is not PyTorch. */
    private static Torch quickest() {
        return Torch.matrix().get(0);
    }

    private Child wrapped(Torch torch, String script, String... flags) {
        return start(torch, Shells.run(lab, List.of(flags), "bash", "-c", script));
    }

    private Child bare(Torch torch, String script) {
        return start(torch, Shells.bash(lab, script, List.of()));
    }

    private Child start(Torch torch, Command command) {
        return command.env("PYTHON", torch.python())
                .env("JOB", Project.PYTHON.resolve("run/leftovers.py"))
                .env("MASTER_ADDR", "127.0.0.1")
                .env("MASTER_PORT", Ports.free())
                .env("GLOO_SOCKET_IFNAME", "lo")
                .env("RES_OPTIONS", "attempts:0")
                .env("OMP_NUM_THREADS", 1)
                .start();
    }

    private List<Long> ranksOf(Child output) {
        return orphans.pids(output, "rank0", "rank1");
    }

    private List<Long> wholeJobOf(Child output) {
        return orphans.pids(output, "launcher", "rank0", "rank1", "loader0", "loader1", "writer0", "writer1");
    }

    private void go() {
        lab.command("touch", "go").output();
    }

    private static void assertSavedAfter(String signal, Child output) {
        assertThat(output.lines())
                .contains("rank 0 saved after ['" + signal + "']", "rank 1 saved after ['" + signal + "']");
    }
}
