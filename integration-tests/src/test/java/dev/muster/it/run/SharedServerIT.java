package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Command;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** A shared server that is absent, refuses, drains, is reset or dies. */
class SharedServerIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Execution(CONCURRENT)
    @Test
    void oneThatCannotBeReachedIsAwaitedBrieflyAndThenNamed() {
        String address = "127.0.0.1:" + Ports.free();

        Command.Result result = Shells.run(lab, "--server=" + address, "--give-up-after=1s", "--", "echo", "started")
                .run();

        assertThat(result.status()).as(result.output()).isEqualTo(125);
        assertThat(result.stdout()).isEmpty();
        assertThat(result.stderr().lines())
                .satisfiesExactly(
                        first -> assertThat(first).startsWith("muster: waiting up to 1s"),
                        last -> assertThat(last)
                                .startsWith("muster: cannot reach")
                                .contains(address));
    }

    @Execution(CONCURRENT)
    @Test
    void oneThatDoesNotAllowTheNodeGivesOneLine() {
        Cluster cluster = new Cluster(lab);
        MusterProcess muster = lab.muster("--allow", cluster.host(0).address())
                .on(cluster.host(0))
                .start();

        assertThat(refusal(cluster.host(1), Agent.server(muster)))
                .contains("--allow", cluster.host(1).address());
    }

    @Execution(CONCURRENT)
    @Test
    void oneThatIsFullGivesOneLineAndStillTakesMoreNodesOfItsJob() {
        String server = Agent.server(lab.muster("--max-jobs=1").start());
        Agent first = Agent.start(lab, lab.command("sh", "-c", "echo started; read line"), server, "--job=first");
        first.process().awaitLine("started");

        assertThat(refusal(server, "--job=second")).contains("--max-jobs");

        Agent.start(lab, lab.command("true"), server, "--job=first").report().assertHealthy();
    }

    @Execution(CONCURRENT)
    @Test
    void oneThatDrainsLetsALoopOfInitsFinish() {
        MusterProcess muster = lab.muster("--drain=1h").start();
        Node node = new Node(lab, Torch.newest(), Host.LOCAL, Agent.server(muster));
        Ranks job = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "first");
        job.run("me.destroy()");

        muster.process().signal("TERM");
        eventually("the server drains")
                .until(() -> muster.request("GET", "/readyz", "").status() != 200);

        assertThat(refusal(Agent.server(muster))).contains("shutting down");
        job.form("gloo", "second").run("me.destroy()");
        job.form("gloo", "third").finish();
        node.end().assertHealthy(2, 2, 2);
    }

    @Execution(CONCURRENT)
    @Test
    void whenItDiesAFormedGroupTrainsOnAndAWaitingInitSaysWhy() {
        MusterProcess muster = lab.muster().start();
        Node node = new Node(lab, Torch.newest(), Host.LOCAL, Agent.server(muster));
        Ranks formed = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "before");
        Ranks waiting = node.ranksOnServer(lab, Ports.free(), 3);
        waiting.begin("me.init('gloo')", 0, 1);
        Stores.of(muster).awaitAhead(waiting.of(0, 1));

        muster.process().kill();

        waiting.of(0, 1)
                .forEach(rank ->
                        assertThat(rank.error()).startsWith("DistNetworkError:").contains("\nMuster: "));
        formed.run("me.agree('after')");
        formed.finish();
        waiting.finish();
        Report report = node.end();
        assertThat(report.exitStatus()).isZero();
        assertThat(report.runs()).extracting(Report.Run::worldSize).containsExactly(2, 3);
        assertThat(report.runs().get(1).outcome()).isEqualTo("unformed");
        assertThat(node.agent().lines()).anyMatch(line -> line.matches("(?i).*lost.*"));
    }

    @Execution(CONCURRENT)
    @TorchTest(usually = "2.14")
    void whenItDiesTheRanksThatFailForLackOfItAreNotBlamed(Torch torch) {
        int port = Ports.free();
        assertFailWithTheirServer(rank -> lab.python(torch, "run/counts_for_ever.py")
                .rank(rank, 2)
                .env("MASTER_ADDR", "127.0.0.1")
                .env("MASTER_PORT", port));
    }

    /** An error that a dead peer could cause is held back for a moment, in which torchrun stops its workers. */
    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void whenItDiesUnderTorchrunTheRunHasFailedAndWasNotStopped(Torch torch) {
        int port = Ports.free();
        assertFailWithTheirServer(node -> lab.torchrun(torch, "--nnodes=2", "--node_rank", node, "--master_port", port)
                .args(Project.PYTHON.resolve("run/counts_for_ever.py"), "--twice"));
    }

    private void assertFailWithTheirServer(Function<Integer, Command> nodes) {
        MusterProcess muster = lab.muster().start();
        List<Agent> agents = Stream.of(0, 1)
                .map(nodes)
                .map(command -> Agent.start(lab, command, Agent.server(muster)))
                .toList();
        agents.forEach(agent -> agent.process().awaitLine("counting"));

        muster.process().kill();

        for (Agent agent : agents) {
            assertThat(agent.report().runs())
                    .extracting(Report.Run::outcome, Report.Run::firstFailure)
                    .containsExactly(tuple("failed", null));
            assertThat(agent.lines())
                    .anyMatch(line -> line.contains("have lost their store"))
                    .noneMatch(line -> line.contains("Cause: Rank"));
        }
    }

    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void aResetOfTheJobLeavesNobodyParkedAtABarrier(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Node node = new Node(lab, torch, Host.LOCAL, Agent.server(muster), "--job=gated");
        Ranks job = node.ranksOnServer(lab, Ports.free(), 3).form("gloo", "before");
        String barrier = "root_of(me.store).barrier('gate', 2)";
        job.begin(barrier, 0);
        Stores.of(muster).awaitAhead(job.of(0));

        assertThat(muster.post("/api/v1/stores/gated/reset").status()).isEqualTo(200);
        job.run(barrier, 1, 2);

        job.values(0);
        job.finish();
        node.end().assertHealthy(3);
    }

    private String refusal(String... flags) {
        return refusal(Host.LOCAL, flags);
    }

    /** Muster's only line. The command must not have started. */
    private String refusal(Host host, String... flags) {
        Command.Result result = Shells.run(lab, List.of(flags), "--", "echo", "started")
                .on(host)
                .run();
        assertThat(result.status()).as(result.output()).isEqualTo(125);
        assertThat(result.stdout()).isEmpty();
        assertThat(result.stderr()).startsWith("muster: ").hasLineCount(1);
        return result.stderr();
    }
}
