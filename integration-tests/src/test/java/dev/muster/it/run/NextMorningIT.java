package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.cluster.Volume;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Host;
import dev.muster.it.support.Io;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.it.support.Wait;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** What the user of a job with no server reads after a night that went wrong. Its nodes share one home folder. */
@Execution(CONCURRENT)
class NextMorningIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(usually = "1.9")
    void aHangBlamesOneRankAndOneHost(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        jobs.onTwoNodes("hangs", "--job=night", "--hang-timeout=4s").forEach(Agent::report);

        assertThat(ask(jobs, "history").output()).contains("cause: Rank 1").doesNotContain("first failure");
        assertThat(ask(jobs, "stacks", "night").output())
                .containsSubsequence("Rank 1 of", "hang (", "Rank 0 of")
                .doesNotContain("failed here");
        assertThat(ask(jobs, "hosts").output().lines().takeWhile(line -> !line.isEmpty()))
                .map(line -> line.replaceAll(" +", " ").strip())
                .containsExactly(
                        "HOST RUNS AT FAULT FAILURES HANGS SLOW", "node1 1 1 (100%) 0 1 0", "node0 1 0 (0%) 0 0 0");
        assertThat(ask(jobs, "history", "nihgt").output()).contains("Did you mean night?");
        assertThat(ask(jobs, "stacks", "nihgt").run().stderr()).contains("Did you mean night?");
    }

    @TorchTest(usually = "1.9")
    void theOtherNodeSavesWhatItKnowsIfTheFirstIsLost(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        List<Agent> agents = training(jobs);
        long rank = Shells.pid(agents.get(0).process(), "rank0");
        awaitSaved("\"number\":1,");

        agents.get(0).process().signal("KILL");
        agents.get(1).process().awaitLine("which served this job, has gone");
        ProcessHandle.of(rank).ifPresent(ProcessHandle::destroyForcibly);

        agents.get(1).report().assertCause("lost-node", List.of(), "lost its first node", "node0");
        assertThat(ask(jobs, "history", "--since=1h").output())
                .containsOnlyOnce("night, run 1")
                .containsOnlyOnce("night, run 1: failed (2 ranks")
                .contains("cause: The job lost its first node")
                .doesNotContain("closed:", "outside its runs");
        assertThat(ask(jobs, "hosts").output()).containsPattern("(?m)^node0 +1 +1 ");
    }

    @TorchTest(usually = "1.9")
    void aLoneNodeThatIsKilledKeepsTheNightsEarlierFailureAndItsLastRun(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        Agent agent = Agent.start(lab, onFirstNode(jobs, "raises_and_then_trains"), "--job=night", "--restarts=1");
        awaitSaved("\"number\":2,.*\"peakMembers\":2,");
        assertThat(ask(jobs, "history", "night").output())
                .containsOnlyOnce("night, run 1: failed")
                .doesNotContain("run 2");

        agent.process().signal("KILL");
        agent.process().awaitExit();

        assertThat(ask(jobs, "history", "night", "--outcome=failed").output().replaceAll("\\s+", " "))
                .containsSubsequence(
                        "night, run 2: unknown (2 ranks",
                        "probably killed",
                        "night, run 1: failed",
                        "cause: Rank 1",
                        "a planted fault");
        var stacks = ask(jobs, "stacks", "night").run();
        assertThat(stacks.stdout()).contains("run 1", "failed here");
        assertThat(stacks.stderr()).contains("not of the job's last run", "as unknown");
    }

    @TorchTest(usually = "1.9")
    void aJobThatIsKilledWhileItHangsKeepsItsStacksAndBlamesNobody(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        Agent agent = Agent.start(lab, onFirstNode(jobs, "hangs"), "--job=night", "--stall-after=2s");
        awaitSaved("held up at that time: [^\"]*collective behind");

        agent.process().signal("KILL");
        agent.process().awaitExit();

        assertThat(ask(jobs, "stacks", "night").output().replaceAll("\\s+", " "))
                .containsSubsequence("probably killed", "was held up at that time", "Rank 1 of", "hang (", "Rank 0 of");
        assertThat(ask(jobs, "hosts").output()).containsPattern(" 1 +0 \\(0%\\)");
    }

    @Test
    void aCommandThatIsKilledOutsideAnyRunLeavesAnEntry() {
        Host node = new Cluster(lab).host(0);
        assertThat(lab.musterCommand("hosts").on(node).run().stderr())
                .contains("No ended job of yours is on record here");
        Child muster =
                lab.musterCommand("run", "--job=night", "--", "cat").on(node).start();
        awaitSaved("\"number\":0,");

        muster.signal("KILL");
        muster.awaitExit();

        assertThat(lab.musterCommand("history").on(node).output())
                .contains("night, outside its runs: unknown", "No end was recorded");
    }

    @Test
    void aCommandThatEndsOnAFullDiskIsNotShownAsKilled() throws IOException {
        Host node = new Cluster(lab).host(0);
        Volume disk = new Volume(lab, node, 1);
        File folder = disk.seen(disk.mountPoint()).toFile();
        Child muster = lab.command(List.of(disk.prefix()), Shells.jar(lab))
                .args("--history-dir=" + disk.mountPoint(), "--", "sh", "-c", "read line; exit 3")
                .on(node)
                .start();
        Wait.eventually("a draft")
                .until(() -> Stream.of(folder.list()).anyMatch(name -> name.endsWith(".draft.jsonl")));
        disk.fill();

        muster.send("");

        assertThat(muster.awaitExit()).isEqualTo(3);
        assertThat(lab.musterCommand("history", "--history-dir=" + folder)
                        .on(node)
                        .output())
                .contains("status 3")
                .doesNotContain("killed");
    }

    @TorchTest(usually = "1.9")
    void aFirstNodeThatFallsSilentIsNamedAndThenGivenUp(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        Agent second = training(jobs, "--hang-timeout=6s", "--give-up-after=3s").get(1);

        setFirstNodesNetwork(jobs, "down");

        second.report().assertCause("lost-node", List.of(), "lost its first node", "node0", "not answered for 3s");
        assertThat(second.process().output())
                .containsOnlyOnce("node0, which serves this job, does not answer.")
                .contains("for up to 3s");
        assertThat(askSecond(jobs, "history").output()).contains("cause: The job lost its first node");
    }

    @TorchTest(usually = "1.9")
    void aStopDoesNotWaitForASilentFirstNode(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        Agent second = training(jobs).get(1);
        setFirstNodesNetwork(jobs, "down");
        second.process().awaitLine("does not answer");

        second.process().signal("TERM");

        assertThat(second.report().exitStatus()).isEqualTo(143);
        assertThat(askSecond(jobs, "history").output()).contains("night, run 1: ");
    }

    @TorchTest(usually = "1.9")
    void aJobGoesOnWhenItsFirstNodeAnswersAgain(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        List<Agent> agents = training(jobs);
        setFirstNodesNetwork(jobs, "down");
        agents.get(1).process().awaitLine("does not answer");

        setFirstNodesNetwork(jobs, "up");

        agents.get(1).process().awaitLine("node0 answers again.");
        awaitSaved("\"number\":1,");
        jobs.go();
        assertThat(agents)
                .allSatisfy(agent -> assertThat(agent.report().exitStatus()).isZero());
        assertThat(savedFiles()).singleElement().asString().doesNotContain("draft");
    }

    @TorchTest(usually = "1.9")
    void aKilledRankWasOnlyLastSeenSomewhere(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        List<Agent> agents = training(jobs);

        Child.signal("KILL", Shells.pid(agents.get(1).process(), "rank1"));

        agents.forEach(Agent::report);
        assertThat(ask(jobs, "stacks").output())
                .contains("died; last seen here")
                .doesNotContain("failed here");
    }

    @TorchTest(usually = "1.9")
    void aNodeWithoutTheFlagIsSaidToKeepItsRanks(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        Agent hung = Agent.start(lab, jobs.rank("hangs", 1));
        Agent waiting = Agent.start(lab, jobs.rank("hangs", 0), "--hang-timeout=4s");

        assertThat(waiting.report().exitStatus()).isEqualTo(124);
        assertThat(waiting.process().output())
                .containsSubsequence("muster: The nodes' flags differ", "ranks on other nodes may go on running")
                .contains("has no --hang-timeout", "has --hang-timeout 4s");
        assertThat(hung.process().output()).doesNotContain("--hang-timeout ends");
    }

    @TorchTest(only = "2.14")
    void aLaunchMistakeIsTheCauseOfTheHangThatItLeadsTo(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        List<Agent> agents = Stream.of(0, 1)
                .map(node -> Agent.start(
                        lab,
                        lab.torchrun(torch, "--nnodes=2", "--node_rank=0", "--master_addr=node0", "never.py")
                                .on(jobs.cluster().host(node))
                                .fresh(),
                        "--hang-timeout=6s"))
                .toList();

        agents.get(0)
                .report()
                .assertCause("launch-mismatch", List.of(), "claim node rank 0", "Then --hang-timeout ended it.");
        assertThat(ask(jobs, "history").output()).contains("no rank reached its init", "cause: Two torchrun agents");
    }

    @Test
    void aFlagAfterTheCommandAndACommandWithNoInitAreExplained() {
        assertThat(lab.musterCommand("run", "sh", "-c", "exit 2", "sh", "--restarts=2")
                        .run()
                        .stderr())
                .contains(
                        "--restarts comes after the command",
                        "the command exited with status 2, and no call of init_process_group was seen.")
                .doesNotContain("PYTHONPATH");
        assertThat(lab.musterCommand("run", "--", "true", "--restarts=2").run().stderr())
                .doesNotContain("comes after");
    }

    private static List<Agent> training(Overnight jobs, Object... flags) {
        List<Agent> agents = jobs.onTwoNodes(
                "trains_until_told",
                Stream.concat(Stream.of("--job=night"), Stream.of(flags)).toArray());
        agents.get(0).process().awaitLine("rank0=");
        agents.get(1).process().awaitLine("rank1=");
        return agents;
    }

    /** There, no other test's job is found. */
    private static Command onFirstNode(Overnight jobs, String scenario) {
        return jobs.job(scenario).on(jobs.cluster().host(0));
    }

    private void awaitSaved(String regex) {
        Wait.eventually("a draft of the history with " + regex)
                .until(() -> savedFiles().stream()
                        .filter(file -> file.toString().endsWith(".draft.jsonl"))
                        .map(file -> Io.unchecked(() -> Files.readString(file)))
                        .anyMatch(Pattern.compile(regex).asPredicate()));
    }

    private List<Path> savedFiles() {
        File[] files = lab.directory().resolve("state/muster/history").toFile().listFiles();
        return files == null ? List.of() : Stream.of(files).map(File::toPath).toList();
    }

    private void setFirstNodesNetwork(Overnight jobs, String state) {
        Host first = jobs.cluster().host(0);
        lab.command(Requires.program("ip"), "link", "set", first.device(), state)
                .on(first)
                .output();
    }

    private Command askSecond(Overnight jobs, Object... args) {
        return lab.musterCommand(args).on(jobs.cluster().host(1));
    }

    private Command ask(Overnight jobs, Object... args) {
        return lab.musterCommand(args).on(jobs.cluster().host(0));
    }
}
