package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;

/** Real gloo jobs that fail because of rank 1, in ways that make another rank the first to fail, or none at all. */
class CausesIT {
    private static final List<Integer> RANK_ONE = List.of(1);
    private static final List<Integer> NOBODY = List.of();
    private static final String STALL_AFTER = "--stall-after=1s";
    private static final int TIMEOUT_SECONDS = 6;

    private record Case(String scenario, String kind, List<String> words) {
        Case(String scenario, String kind, String... words) {
            this(scenario, kind, List.of(words));
        }
    }

    /** In these the peers time out. Each has an agent of its own, as a command has one cause. */
    private static final List<Case> HANGS = List.of(
            new Case("hangs", "hang", "hung in read_shard (causes.py:", "Ranks 0,2 waited in all_reduce"),
            new Case("wraps_its_timeout", "hang", "hung in read_shard"),
            new Case("waits_with_a_timeout", "hang", "hung in read_shard"),
            new Case("second_rendezvous", "hang", "hung in read_shard"),
            new Case("stuck_loader", "hang", "hung in scenario", "data loader's worker", "in read_shard"),
            new Case("locked_before_init", "hang", "never reached its init", "in take_lock"),
            new Case("waits_in_finally", "exception", "raised ValueError: the batch is empty", "waited in barrier"));

    private static final List<Case> ENDS = List.of(
            new Case("stops_early", "left-early", "left early without an error, 1 collective behind"),
            new Case("raises_before_init", "exception", "before its init", "FileNotFoundError", "in read_config"),
            new Case("segfaults", "signal", "SIGSEGV", "in read_null"),
            new Case("bus_error", "signal", "SIGBUS", "in read_truncated"),
            new Case("killed", "signal", "was killed by SIGKILL", "in get_killed"));

    @RegisterExtension
    final Lab lab = new Lab();

    /** It is the quickest release to import whose Python shows other threads' exceptions. */
    @TorchTest(since = "2.1", usually = "2.1")
    void aRankThatTimesOutIsNeverTheCause(Torch torch) {
        for (List<Case> together : List.of(HANGS.subList(0, 3), HANGS.subList(3, HANGS.size()))) {
            List<Agent> agents = together.stream()
                    .map(one -> Agent.start(
                            lab, job(torch, one.scenario).env("TIMEOUT", TIMEOUT_SECONDS), "--stall-after=3s"))
                    .toList();
            for (int i = 0; i < together.size(); i++) {
                Case hang = together.get(i);
                Report report = agents.get(i).report();
                report.assertCause(hang.kind, RANK_ONE, hang.words.toArray(String[]::new));
                assertThat(agents.get(i).process().output())
                        .contains("Cause: " + report.rootCause().message())
                        .doesNotContain("no longer waiting");
            }
        }
    }

    @TorchTest(
            usually = "2.1",
            with = {"stops_early", "raises_before_init", "segfaults", "bus_error", "killed"})
    void aRankThatEndsIsNamedWithHowAndWhere(Torch torch, String scenario) {
        Case end = ENDS.stream()
                .filter(one -> one.scenario.equals(scenario))
                .findAny()
                .orElseThrow();

        Report report =
                Agent.start(lab, job(torch, scenario), "--stall-after=5s").report();

        report.assertCause(end.kind, RANK_ONE, end.words.toArray(String[]::new));
        assertThat(report.toString()).doesNotContain("memory");
    }

    /** Gloo aborts the rank with the smaller tensor, which is the odd one only in the first case. */
    @TorchTest(
            only = "2.14",
            with = {"30", "300000"})
    void unequalSizesAreBlamedOnNoRankButTheOddOne(Torch torch, int size) {
        Report report = Agent.start(lab, job(torch, "unequal_sizes").env("ODD_SIZE", size))
                .report();

        // Gloo may abort a rank before another has reached the collective, and the records then do not decide.
        if (report.rootCause().ranks().isEmpty()) {
            report.assertCause("signal", List.of(), "SIGABRT", "in unequal_sizes", "another rank's size");
        } else if (size == 30) {
            report.assertCause("signal", RANK_ONE, "SIGABRT", "in unequal_sizes");
        } else {
            report.assertCause("collective-mismatch", RANK_ONE, "rank 1 began all_reduce of 300000");
        }
    }

    /** This launcher has no hook to tell of its children, and its own status is not rank 1's. */
    @TorchTest(
            usually = "1.9",
            with = {"exits", "raises_exit"})
    void anExitThatPassesNoWrapperHasItsStatus(Torch torch, String scenario) {
        String launcher = "import os, subprocess, sys, time;"
                + " ranks = [subprocess.Popen(sys.argv[1:], env={**os.environ, 'RANK': r}) for r in '01'];"
                + " ranks[0].wait(); sys.stdin.readline(); sys.exit(9)";
        Agent agent = Agent.start(
                lab, job(torch, scenario).env("WORLD_SIZE", 2).wrappedIn(List.of(torch.python(), "-c", launcher)));
        agent.process().awaitLine("lost-worker");
        eventually().until(() -> Stores.of(agent).findings().toString().contains("exited with"));
        agent.process().send("");

        Report report = agent.report();
        assertThat(report.rootCause().message())
                .matches("Rank 1 .* exited with " + (scenario.equals("exits") ? 3 : 1) + ".*");
        report.assertCause("exit", RANK_ONE, "exited with");
        assertThat(report.outcomes()).containsExactly("failed 2");
    }

    @Test
    void aKillIsPutDownToMemoryWhenTheKernelSaysSo() throws IOException {
        Requires.root();
        Path top = Path.of("/sys/fs/cgroup");
        boolean isFirstVersion = Files.isDirectory(top.resolve("memory"));
        Requires.that(
                Files.isWritable(isFirstVersion ? top.resolve("memory") : top), "control groups that root may change");
        Path group = Files.createTempDirectory(isFirstVersion ? top.resolve("memory") : top, "muster-test-");
        try {
            Files.writeString(group.resolve(isFirstVersion ? "memory.limit_in_bytes" : "memory.max"), "900M");
            Host limited =
                    Host.LOCAL.under("sh", "-c", "echo $$ > \"$0\" && exec \"$@\"", group.resolve("cgroup.procs"));

            Agent.start(lab, job(Torch.matrix().get(0), "out_of_memory").on(limited), "--stall-after=5s")
                    .report()
                    .assertCause("out-of-memory", RANK_ONE, "ran out of memory", "in fill_memory");
        } finally {
            lab.close();
            eventually().ignoreExceptions().untilAsserted(() -> Files.delete(group));
        }
    }

    @TorchTest(usually = "1.9")
    void anErrorBeforePyTorchIsImportedIsOnRecord(Torch torch) throws IOException {
        MusterProcess muster = lab.muster().start();
        Path script = Files.writeString(lab.directory().resolve("broken.py"), "import no_such_module\n");

        Report alone = Agent.start(lab, lab.python(torch, script), Agent.server(muster), "--job=alone")
                .report();
        Report launched = Agent.start(
                        lab,
                        lab.torchrun(
                                torch,
                                "--nproc_per_node=2",
                                "--monitor_interval=1",
                                "--max_restarts=0",
                                "--master_port=" + Ports.free(),
                                script),
                        Agent.server(muster),
                        "--job=launched")
                .report();

        alone.assertCause("exception", NOBODY, "ModuleNotFoundError", "no_such_module", "broken.py:1");
        assertThat(launched.rootCause().message()).containsSubsequence("before its init", "ModuleNotFoundError");
        assertThat(muster.getJson("/api/v1/history?outcome=failed").path("runs"))
                .extracting(run -> run.path("rootCause").path("message").asString())
                .containsExactly(
                        launched.rootCause().message(), alone.rootCause().message());
    }

    @TorchTest(usually = "1.9")
    void aJobThatStandsIdleSaysWhereAndIsFoundInTheHistoryOnceItIsStopped(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Map<String, Agent> agents = new LinkedHashMap<>();
        for (String scenario : List.of("all_loaders_stuck", "all_locked_before_init", "held_by_a_logger", "hangs")) {
            agents.put(
                    scenario,
                    Agent.start(lab, job(torch, scenario), Agent.server(muster), "--job=" + scenario, STALL_AFTER));
        }

        assertThat(agents.get("all_loaders_stuck").process().awaitFinding("no-progress"))
                .containsSubsequence("Every rank has stood idle", "in scenario", "in read_shard");
        assertThat(agents.get("all_locked_before_init").process().awaitFinding("no-progress"))
                .containsSubsequence("before its init", "Ranks 0-2", "in take_lock");
        assertThat(agents.get("held_by_a_logger").process().awaitFinding("no-progress"))
                .containsSubsequence("Rank 1", "its thread \"logger\"", "in flush_logs");
        eventually()
                .untilAsserted(() ->
                        assertThat(muster.metric("muster_blocking_findings")).isEqualTo(4));
        assertThat(muster.cli("status", "all_locked_before_init").stdout())
                .containsSubsequence("stood idle before its init", "Job all_locked_before_init", ": stuck");
        assertThat(muster.cli("stacks").stdout())
                .contains(
                        "Ranks 0-2 of job all_locked_before_init",
                        "take_lock (",
                        "flush_logs (",
                        "a worker of its data loader");
        agents.values().forEach(agent -> agent.process().signal("TERM"));

        agents.get("all_loaders_stuck").report().assertCause("no-progress", NOBODY, "in read_shard");
        agents.get("all_locked_before_init").report().assertCause("no-progress", NOBODY, "in take_lock");
        agents.get("held_by_a_logger").report().assertCause("hang", RANK_ONE, "logger", "in flush_logs");
        agents.get("hangs").report().assertCause("hang", RANK_ONE, "in read_shard");
        eventually()
                .untilAsserted(() -> assertThat(
                                muster.getJson("/api/v1/history?outcome=failed").findValuesAsString("job"))
                        .containsAll(agents.keySet()));
    }

    @TorchTest(usually = "1.9")
    void theNextMorningAServerStillHasTheCauseAndTheStacksAndCallsNothingStuck(Torch torch) {
        Path file = lab.directory().resolve("history.jsonl");
        MusterProcess night = lab.muster("--history-file", file).start();
        Report report = Agent.start(
                        lab, job(torch, "hangs").env("TIMEOUT", TIMEOUT_SECONDS), Agent.server(night), "--job=night")
                .report();
        report.assertCause("hang", RANK_ONE, "in read_shard");
        eventually().until(() -> night.metric("muster_findings{kind=\"lost-worker\"}") == 1);
        assertThat(night.metric("muster_blocking_findings")).isZero();
        assertThat(night.metric("muster_worst_job_failures")).isOne();
        night.process().signal("TERM");
        night.process().awaitExit();

        MusterProcess morning = lab.muster("--history-file", file).start();

        assertThat(morning.cli("history").stdout())
                .containsIgnoringWhitespaces("cause: " + report.rootCause().message());
        assertThat(morning.cli("stacks", "night").stdout())
                .containsSubsequence(
                        "Job night has ended",
                        "cause: Rank 1",
                        "Rank 1 of job night, run 1",
                        "read_shard (",
                        "in all_reduce");
    }

    @TorchTest(usually = "1.9")
    void ranksThatEachPickAPortAreToldThatTheirPortsDiffer(Torch torch) {
        Agent agent = Agent.start(lab, job(torch, "own_port"), STALL_AFTER);
        agent.process().awaitLine("ports differ");
        agent.process().signal("TERM");

        assertThat(agent.report().rootCause().message()).contains("ports differ", "rank 0 asked for");
        assertThat(agent.process().output()).doesNotContain("PYTHONPATH");
    }

    @TorchTest(since = "1.11", usually = "2.1")
    void aClosedTerminalIsNamedEvenUnderNohup(Torch torch) {
        Command torchrun = lab.torchrun(
                torch,
                "--nproc_per_node=2",
                "--master_port=" + Ports.free(),
                Project.PYTHON.resolve("run/causes.py"),
                "forever",
                lab.directory());
        Agent agent = Agent.start(lab, torchrun.on(Host.LOCAL.under("setsid", "nohup")));
        agent.process().awaitLine("training");

        Shells.signalGroup(lab, "HUP", agent.process());

        agent.report().assertCause("signal", NOBODY, "SIGHUP ended the job");
        assertThat(lab.musterCommand("history").output()).containsOnlyOnce("SIGHUP ended the job");
    }

    @TorchTest(usually = "2.1")
    void aNodeThatDropsOffWhileDdpIsBuiltIsCalledSilent(Torch torch) throws IOException {
        Cluster cluster = new Cluster(lab);
        List<Agent> nodes = IntStream.range(0, 2)
                .mapToObj(node -> Agent.start(
                        lab,
                        job(torch, "builds_ddp")
                                .on(cluster.host(node))
                                .rank(node, 2)
                                .env("MASTER_ADDR", "node0")
                                .env("MASTER_PORT", Cluster.PORT),
                        STALL_AFTER))
                .toList();
        nodes.forEach(node -> node.process().awaitLine("formed"));

        lab.command(Requires.program("ip"), "address", "flush", cluster.host(1).device())
                .on(cluster.host(1))
                .output();
        Files.createFile(lab.directory().resolve("go"));

        assertThat(nodes.get(0).process().awaitFinding("stuck-collective"))
                .containsSubsequence("Rank 0 has waited", "Rank 1 on node1", "that node is silent");
        nodes.get(0).process().signal("TERM");
        nodes.get(0).report().assertCause("lost-node", RANK_ONE, "node1", "went silent");
    }

    @TorchTest(usually = "1.9")
    void healthyJobsAreNotCalledFailedAndARecurringPauseIsToldOnce(Torch torch) {
        Agent server = Agent.start(lab, job(torch, "serves"), STALL_AFTER);

        Agent.start(lab, job(torch, "engine")).report().assertHealthy(3);
        Agent.start(lab, job(torch, "catches_its_exit")).report().assertHealthy(3);

        assertThat(server.report().kinds()).containsExactly("stuck-collective");
        assertThat(server.report().rootCause()).isNull();
    }

    @TorchTest(usually = "1.9")
    void aRunShowsItsPaceAndWhenItLastMoved(Torch torch) {
        MusterProcess muster = lab.muster("--job-labels=1").start();
        Agent.start(lab, job(torch, "forever"), Agent.server(muster), "--job=steady");

        eventually()
                .untilAsserted(() -> assertThat(muster.get("/metrics"))
                        .containsPattern("muster_job_collectives_per_second\\{job_name=\"steady\"} [1-9]"));

        JsonNode progress =
                muster.getJson("/api/v1/stores/steady").path("runs").get(0).path("progress");
        // The job makes six, and then sleeps for 0.2 s. A sample can catch one more round than its time holds.
        assertThat(progress.path("collectivesPerSecond").asDouble()).isBetween(1.0, 36.0);
        assertThat(progress.path("lastMovedAtMillis").asLong())
                .isBetween(
                        muster.getJson("/api/v1/stores").path("startedAtMillis").asLong(),
                        progress.path("atMillis").asLong());
        assertThat(muster.metric("muster_collectives_per_second")).isPositive();
        assertThat(muster.cli("status").stdout()).contains("collectives a second");
    }

    private Command job(Torch torch, String scenario) {
        return lab.python(torch, "run/causes.py", scenario, lab.directory())
                .env("MASTER_ADDR", "127.0.0.1")
                .env("MASTER_PORT", Ports.free())
                .env("SIDE_PORT", Ports.free())
                .named(scenario);
    }
}
