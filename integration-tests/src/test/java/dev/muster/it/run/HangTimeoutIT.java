package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;
import tools.jackson.databind.json.JsonMapper;

/** Real gloo jobs under {@code --hang-timeout}. Most use the release that is quickest to import. */
@Execution(CONCURRENT)
class HangTimeoutIT {
    private static final String TIMEOUT = "--hang-timeout=4s";

    private record Case(String kind, List<Integer> ranks, String words) {}

    private static final Map<String, Case> HANGS = Map.of(
            "hangs",
            new Case("hang", List.of(1), "hung in hang (overnight.py:"),
            "holds_the_gil",
            new Case("hang", List.of(1), "no Python"),
            "freezes",
            new Case("hang", List.of(1), "frozen"),
            "ignores_sigterm",
            new Case("hang", List.of(1), "in spins"),
            "before_import",
            new Case("no-progress", List.of(), "stood still"),
            "before_init",
            new Case("hang", List.of(1), "never reached its init"),
            "all_hold_the_gil",
            new Case("no-progress", List.of(), "stood still"),
            "all_idle",
            new Case("no-progress", List.of(), "in hang"),
            "on_the_store",
            new Case("hang", List.of(), "never set"));

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(
            usually = "1.9",
            with = {
                "hangs",
                "holds_the_gil",
                "freezes",
                "ignores_sigterm",
                "before_import",
                "before_init",
                "all_idle",
                "all_hold_the_gil",
                "on_the_store"
            })
    void aHangIsAnnouncedAndThenEnded(Torch torch, String scenario) {
        Agent agent = Agent.start(lab, new Overnight(lab, torch).job(scenario), TIMEOUT);

        Report report = agent.report();
        Case expected = HANGS.get(scenario);
        report.assertCause(expected.kind, expected.ranks, expected.words, "Then --hang-timeout ended it.");
        assertThat(report.exitStatus()).isEqualTo(124);
        assertThat(agent.process().output())
                .containsSubsequence("Unless that changes, --hang-timeout ends it in", "so --hang-timeout ends it")
                .doesNotContain("left running");
    }

    @TorchTest(
            usually = "1.9",
            with = {"held_by_a_thread", "at_exit"})
    void aRankThatCannotExitIsEnded(Torch torch, String scenario) {
        Overnight jobs = new Overnight(lab, torch);
        Agent peer = Agent.start(lab, jobs.rank(scenario, 0), TIMEOUT);
        Agent agent = Agent.start(lab, jobs.rank(scenario, 1), TIMEOUT);

        assertThat(agent.report().exitStatus()).isEqualTo(124);
        assertThat(agent.report().rootCause().message())
                .contains(scenario.equals("at_exit") ? "stood still" : "cannot exit");
        assertThat(peer.report().exitStatus()).isEqualTo(scenario.equals("at_exit") ? 124 : 0);
    }

    @TorchTest(usually = "1.9")
    void aRankMaySaveAndAPipeDoesNotHideTheHang(Torch torch) {
        Command job =
                new Overnight(lab, torch).job("saves_at_sigterm").wrappedIn(List.of("sh", "-c", "\"$@\" | cat", "sh"));
        Agent agent = Agent.start(lab, job, TIMEOUT);

        assertThat(agent.report().exitStatus()).isEqualTo(124);
        assertThat(lab.directory().resolve("saved")).exists();
        assertThat(JsonMapper.shared()
                        .readTree(agent.reportFile())
                        .at("/stacks/0/frames/0/function")
                        .asString())
                .isEqualTo("hang");
    }

    @TorchTest(
            since = "2.1",
            usually = "2.1",
            with = {"saves_at_sigterm", "exits_well_at_sigterm"})
    void torchrunSeesAnOrdinaryFailure(Torch torch, String scenario) {
        Command torchrun = lab.torchrun(
                torch,
                "--nproc_per_node=2",
                "--max_restarts=1",
                "--monitor_interval=0.1",
                "--master_port=" + Ports.free(),
                Project.PYTHON.resolve("run/overnight.py"),
                scenario,
                lab.directory());

        Report report = Agent.start(lab, torchrun, "--hang-timeout=6s").report();

        assertThat(report.exitStatus()).isZero();
        assertThat(report.outcomes()).containsExactly("failed 2", "completed 2");
        report.assertCause("hang", List.of(1), "Then --hang-timeout ended it.");
        assertThat(Files.exists(lab.directory().resolve("saved"))).isEqualTo(scenario.startsWith("saves"));
    }

    @TorchTest(
            since = "2.1",
            with = {"0", "300"})
    void torchrunsOwnSleepIsAStandstillOnlyWhileAWorkerLives(Torch torch, int workersSeconds) {
        Command torchrun = lab.torchrun(
                torch, "--monitor_interval=7", "--master_port=" + Ports.free(), "--no_python", "sleep", workersSeconds);

        Agent agent = Agent.start(lab, torchrun, "--hang-timeout=4s");

        assertThat(agent.report().exitStatus()).isEqualTo(workersSeconds == 0 ? 0 : 124);
        assertThat(agent.process().output().contains("stood still")).isEqualTo(workersSeconds > 0);
    }

    @TorchTest(
            usually = "1.9",
            with = {"false", "true"})
    void itEndsTheRanksOfEveryNode(Torch torch, boolean hasServer) {
        Overnight jobs = new Overnight(lab, torch);

        for (Agent agent : jobs.onTwoNodes("freezes", "--hang-timeout=6s", jobs.server(hasServer))) {
            assertThat(agent.report().exitStatus()).isEqualTo(124);
            agent.report().assertCause("hang", List.of(1), "node1", "frozen");
        }
    }

    @TorchTest(
            usually = "1.9",
            with = {"pauses", "works_elsewhere"})
    void aHealthyJobWithPausesJustUnderTheDeadlineIsLeftAlone(Torch torch, String scenario) {
        Command job =
                new Overnight(lab, torch).job(scenario).env("PAUSE_SECONDS", 5).env("WORLD_SIZE", 3);

        Report report =
                Agent.start(lab, job, "--hang-timeout=6s", "--restarts=1").report();

        assertThat(report.exitStatus()).isZero();
        assertThat(report.outcomes()).containsExactly("completed 3");
        assertThat(report.story()).containsExactly("0 well");
    }

    @TorchTest(
            usually = "1.9",
            with = {"child", "file", "store", "control_thread"})
    void workThatARanksOwnStackDoesNotShowIsNoHang(Torch torch, String way) {
        Command job =
                new Overnight(lab, torch).job("works_quietly").env("WAY", way).env("PAUSE_SECONDS", 7);

        Report report = Agent.start(lab, job, TIMEOUT).report();

        assertThat(report.outcomes()).containsExactly("completed 2");
        assertThat(report.exitStatus()).isZero();
    }

    @TorchTest(usually = "1.9")
    void aScriptThatWaitsBesideAnIdlePythonIsNoJobYet(Torch torch) {
        Command script =
                lab.command("sh", "-c", "$0 -c 'import signal; signal.pause()' & sleep 5; kill $!", torch.python());

        assertThat(Agent.start(lab, script, "--hang-timeout=2s").report().exitStatus())
                .isZero();
    }

    @TorchTest(usually = "1.9")
    void aRunOfAnotherScriptDoesNotHideTheHang(Torch torch) {
        String evaluation = "import torch.distributed as d; d.init_process_group('gloo', rank=0, world_size=1)";
        Command job = new Overnight(lab, torch)
                .job("hangs")
                .env("NEXT", evaluation)
                .wrappedIn(List.of(
                        "sh",
                        "-c",
                        "\"$@\"; echo \"$NEXT\" > \"$0\"; \"$1\" \"$0\"",
                        lab.directory().resolve("evaluate.py")));

        Report report = Agent.start(lab, job, TIMEOUT).report();

        assertThat(report.outcomes()).containsExactly("failed 2", "completed 1");
        assertThat(report.exitStatus()).isEqualTo(124);
    }

    @TorchTest(
            usually = "1.9",
            with = {"server", "agent"})
    void anOutageOfMustersDoesNotCount(Torch torch, String stopped) throws InterruptedException {
        Overnight jobs = new Overnight(lab, torch);
        List<Agent> agents = jobs.onTwoNodes("uses_the_store", "--hang-timeout=6s", jobs.server(true));
        agents.forEach(agent -> agent.process().awaitLine("ready"));
        Child out = stopped.equals("server")
                ? jobs.cluster().muster().process()
                : agents.get(1).process();

        out.signal("STOP");
        jobs.go();
        // The outage is the input: it has to outlast the timeout.
        Thread.sleep(8000);
        out.signal("CONT");

        for (Agent agent : agents) {
            assertThat(agent.report().outcomes()).containsExactly("completed 2");
            assertThat(agent.report().exitStatus()).isZero();
        }
    }
}
