package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.assertj.core.api.Assertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;

/** Real gloo jobs that hang where no store sees it. */
class HangsIT {
    private static final String STALL_AFTER = "--stall-after=2s";

    /** In the message, {@code #} stands for a time, {@code @} for a host and {@code (f)} for a line of the function f. */
    private record Hang(String scenario, String ranks, String message) {}

    private static final List<Hang> HANGS = List.of(
            new Hang(
                    "skipped",
                    "2",
                    "Ranks 0-1 have waited # in barrier (skipped). Rank 2 on @ is 1 collective behind, in load_shard (load_shard)."),
            new Hang(
                    "spinning",
                    "2",
                    "Ranks 0-1 have waited # in all_reduce (spinning). Rank 2 on @ is 1 collective behind, in spinning (spinning)."),
            new Hang(
                    "different",
                    "2",
                    "Ranks 0-1 have waited # in all_reduce (different). Rank 2 has waited # in broadcast (different). The ranks disagree on the collective: rank 2 began broadcast, and ranks 0-1 began all_reduce."),
            new Hang(
                    "subgroup",
                    "2",
                    "Rank 1 has waited # in all_reduce of group 1 (subgroup). Rank 2 on @ is 1 collective behind, in load_shard (load_shard)."),
            new Hang(
                    "uneven",
                    "2",
                    "Ranks 0-1 have waited # for a collective, in uneven (uneven). Rank 2 on @ is 1 collective behind, in load_shard (load_shard)."),
            new Hang(
                    "after_sends",
                    "2",
                    "Ranks 0-1 have waited # for a collective, in after_sends (after_sends). Rank 2 on @ is in load_shard (load_shard)."),
            new Hang(
                    "unsent",
                    "2",
                    "Rank 0 has waited # in recv from rank 2 (unsent). Rank 2 on @ is in load_shard (load_shard)."),
            new Hang(
                    "unreceived",
                    "2",
                    "Rank 0 has waited # in send to rank 2 (unreceived). Rank 2 on @ is in load_shard (load_shard)."),
            new Hang(
                    "crossed",
                    "0-1",
                    "Ranks 0-1 have waited # in recv from ranks 0-1 (crossed). They wait for each other."),
            new Hang(
                    "awaited",
                    "1-2",
                    "Rank 0 has waited # in wait (awaited). Ranks 1-2 on @ are in load_shard (load_shard)."),
            new Hang(
                    "awaited_for_a_time",
                    "1-2",
                    "Rank 0 has waited # in wait (awaited_for_a_time). Ranks 1-2 on @ are in load_shard (load_shard)."),
            new Hang(
                    "exited",
                    "2",
                    "Ranks 0-1 have waited # in barrier (exited). Rank 2 on @ has exited or left the group, 1 collective behind."),
            new Hang(
                    "frozen",
                    "2",
                    "Ranks 0-1 have waited # in barrier (frozen). Rank 2 on @ has been frozen for # by a signal or a debugger; last seen in frozen (frozen)."),
            new Hang(
                    "hogging",
                    "2",
                    "Ranks 0-1 have waited # in barrier (hogging). Rank 2 on @ has run no Python for #, as when a native call holds the GIL; last seen in hogging (hogging)."),
            new Hang(
                    "on_file",
                    "2",
                    "Ranks 0-1 have waited # in barrier (on_file). Rank 2 on @ is 1 collective behind, in load_shard (load_shard)."),
            new Hang(
                    "on_own_store",
                    "2",
                    "Ranks 0-1 have waited # in barrier (on_own_store). Rank 2 on @ is 1 collective behind, in load_shard (load_shard)."));

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(usually = {"1.9", "2.14"})
    void eachHangIsExplained(Torch torch) {
        Node node = new Node(lab, torch, Host.LOCAL, STALL_AFTER);
        HANGS.forEach(hang -> node.own(job(torch, hang.scenario)).start());
        Stores stores = Stores.of(node.agent());

        eventually()
                .untilAsserted(() -> assertThat(stores.findings().stream().map(HangsIT::summary))
                        .containsExactlyInAnyOrderElementsOf(HANGS.stream()
                                .map(hang -> "stuck-collective " + hang.ranks + ": " + hang.message)
                                .toList()));

        assertThat(node.giveUp().kinds()).contains("stuck-collective");
    }

    @Test
    @Slow
    void theReadmesHangIsWhatItsExampleGives() throws IOException {
        Agent agent = Agent.start(
                lab,
                lab.python(
                        Torch.newest(), Project.ROOT.resolve("examples/hang.py").toString()),
                STALL_AFTER);

        agent.process().awaitLine("Next: ");
        String said = String.join("\n", agent.lines().subList(1, 5))
                .replaceFirst("waited (up to )?\\w+", "waited 30s")
                .replaceAll("job \\S+,", "job node-a-1e67c68fbc52,")
                .replaceAll("stacks [\\w.-]+`", "stacks node-a-1e67c68fbc52`")
                .replaceFirst("Since [\\d :-]+", "Since 2027-01-02 03:12:10")
                .replaceFirst("Rank 2 on \\S+", "Rank 2 on node-a");

        assertThat(Files.readString(Project.ROOT.resolve("README.md"))).containsIgnoringWhitespaces(said);
        agent.process().signal("TERM");
        assertThat(agent.report().outcomes()).containsExactly("stopped 4");
    }

    @TorchTest(since = "1.8", usually = "2.14")
    void aHealthyJobDrawsNoFinding(Torch torch) {
        Node node = new Node(lab, torch, Host.LOCAL, STALL_AFTER);

        node.own(job(torch, "healthy")).start().awaitSuccess();

        node.end().assertHealthy(3);
    }

    @Test
    void aSlowCheckpointIsReportedAndClearsAndIsRemembered() throws IOException {
        MusterProcess muster = lab.muster().start();
        Agent agent = Agent.start(
                lab,
                job(Torch.newest(), "slow_checkpoint"),
                Agent.server(muster),
                "--job=night",
                STALL_AFTER,
                "--on-failure=stop");

        assertThat(agent.process().awaitFinding("stuck-collective"))
                .contains("Ranks 1-2 have waited", "Rank 0 on", "in save_checkpoint");
        assertThat(agent.process().awaitLine("muster stacks"))
                .contains("`muster stacks night --server " + muster.address() + ":" + muster.adminPort() + "`");
        // The agent keeps this job itself, and may see the hang a moment before the server does.
        muster.process().awaitLine("stuck-collective");
        assertThat(muster.metric("muster_findings{kind=\"stuck-collective\"}")).isEqualTo(1);
        assertThat(muster.cli("status", "night").stdout())
                .containsSubsequence(" stuck, opened", "flagged: rank 0", "rank 0", "flagged", "rank 1", "connected")
                .doesNotContain("active");
        Command.Result stacks = muster.cli("stacks");
        assertThat(stacks.status()).isZero();
        assertThat(stacks.stdout())
                .containsSubsequence(
                        "Rank 0 of job night, run 1\n",
                        "save_checkpoint (",
                        "slow_checkpoint (",
                        "Ranks 1-2 of job night, run 1, in barrier\n",
                        "barrier (",
                        "slow_checkpoint (")
                .doesNotContain("_muster_hook", lab.directory().toString());

        Files.createFile(lab.directory().resolve("saved"));
        agent.process().awaitLine("the ranks here are no longer waiting");
        eventually().until(() -> Stores.of(muster).findings().isEmpty());
        Files.createFile(lab.directory().resolve("done"));

        Report report = agent.report();
        assertThat(report.exitStatus()).isZero();
        assertThat(report.outcomes()).containsExactly("completed 3");
        assertThat(report.kinds()).containsExactly("stuck-collective");
        assertThat(muster.cli("history", "night").stdout())
                .contains("night, run 1: completed (3 ranks", "stuck-collective, from ", "save_checkpoint");
    }

    /** The test plays NCCL's watchdog, which aborts a rank that waits too long, and a user who kills one. */
    @TorchTest(
            only = "2.14",
            with = {"ABRT waiter", "KILL waiter", "KILL laggard"})
    void aRankThatIsKilledInAHangIsBlamedOnlyIfItWasNotWaiting(Torch torch, String victim) {
        Node node = new Node(lab, torch, Host.LOCAL, STALL_AFTER);
        int port = Ports.free();
        List<Console> ranks = IntStream.range(0, 2)
                .mapToObj(rank -> node.rank(lab, "127.0.0.1", port, rank, 2))
                .toList();
        boolean waits = victim.endsWith("waiter");
        long pid = Long.parseLong(ranks.get(waits ? 0 : 1).run("os.getpid()"));
        ranks.forEach(rank -> rank.begin("dist.init_process_group('gloo')"));
        ranks.forEach(Console::value);
        ranks.get(0).begin("dist.barrier()");
        node.agent().process().awaitLine("stuck-collective");

        Child.signal(victim.substring(0, 4), pid);

        String told = node.agent().process().awaitFinding("lost-worker");
        assertThat(told)
                .contains("killed by SIG" + victim.substring(0, 4))
                .contains(waits ? "while it waited for its peers" : "lost-worker: Rank 1");
        assertThat(node.giveUp().runs().get(0).rootCause().ranks())
                .isEqualTo(victim.equals("KILL waiter") ? List.of() : List.of(1));
    }

    @TorchTest(
            only = "2.14",
            with = {"agent", "server"})
    @Slow
    void eitherSideCanKeepTheCodeToItself(Torch torch, String side) {
        MusterProcess muster =
                lab.muster("--stacks", side.equals("server") ? "off" : "on").start();
        Node node = new Node(
                lab,
                torch,
                Host.LOCAL,
                Agent.server(muster),
                "--job=secret",
                STALL_AFTER,
                "--stacks=" + (side.equals("agent") ? "off" : "on"));
        node.own(job(torch, "skipped")).start();

        eventually()
                .untilAsserted(
                        () -> assertThat(Stores.of(muster).findings())
                                .singleElement()
                                .matches(
                                        finding -> finding.path("message")
                                                .asString()
                                                .matches(
                                                        ".*Ranks 0-1 have waited \\w+ in barrier. Rank 2 on \\S+ is 1 collective behind.")));
        assertThat(muster.cli("stacks", "secret").output())
                .contains("--stacks off")
                .doesNotContain("hangs.py", "load_shard");
        assertThat(muster.get("/api/v1/findings")).contains("stuck-collective").doesNotContain("muster stacks");
        node.giveUp();
    }

    @Test
    void aRankOnAnotherHostIsNamedWithItsHost() {
        Cluster cluster = new Cluster(lab);
        List<Node> nodes = List.of(
                cluster.node(0, Torch.newest(), "--job=two", STALL_AFTER),
                cluster.node(1, Torch.newest(), "--job=two", STALL_AFTER));
        List<Console> ranks = IntStream.range(0, 2)
                .mapToObj(rank -> nodes.get(rank).rank(lab, "node0", Cluster.PORT, rank, 2))
                .toList();
        ranks.forEach(rank -> rank.begin(
                "dist.init_process_group('gloo', 'file://%s/shared', rank=int(os.environ['RANK']), world_size=2)"
                        .formatted(lab.directory())));
        ranks.forEach(Console::value);

        ranks.get(0).begin("dist.barrier()");

        for (Node node : nodes) {
            assertThat(node.agent().process().awaitFinding("stuck-collective"))
                    .contains("Rank 0 has waited", "in barrier", "Rank 1 on node1", "is 1 collective behind");
        }
        Child.signal("STOP", nodes.get(1).agent().process().pid());
        eventually()
                .untilAsserted(() -> assertThat(cluster.muster().get("/api/v1/findings"))
                        .contains("Rank 1 on node1", "has sent no word"));
        Child.signal("CONT", nodes.get(1).agent().process().pid());
        ranks.get(1).run("dist.barrier()");
        ranks.get(0).value();
        ranks.forEach(Console::finish);
        assertThat(nodes.get(0).end().outcomes()).containsExactly("completed 2");
    }

    @TorchTest(
            only = "2.14",
            with = {"on", "off"})
    void theWatchersThreadOutlastsItsGroupOrIsNeverStarted(Torch torch, String detection) {
        Node node = new Node(lab, torch, Host.LOCAL, "--hang-detection=" + detection);
        Console rank = node.rank(lab, "127.0.0.1", Ports.free(), 0, 1);
        String pythonThreads = "__import__('_thread')._count() + 1";
        int before = Integer.parseInt(rank.run(pythonThreads));

        rank.run("dist.init_process_group('gloo')");

        eventually()
                .until(() -> Integer.parseInt(rank.run(pythonThreads)) == before + (detection.equals("on") ? 1 : 0));
        assertThat(rank.run("__import__('threading').active_count()")).isEqualTo(Integer.toString(before));
        rank.run("dist.destroy_process_group()");
        rank.run("dist.init_process_group('gloo'); dist.destroy_process_group()");
        assertThat(Integer.parseInt(rank.run(pythonThreads))).isEqualTo(before + (detection.equals("on") ? 1 : 0));
        rank.finish();
        node.end().assertHealthy(1, 1);
    }

    private Command job(Torch torch, String scenario) {
        return lab.python(torch, "run/hangs.py", scenario, Ports.free(), lab.directory())
                .named(scenario);
    }

    private static String summary(JsonNode finding) {
        String message = Pattern.compile("hangs\\.py:(\\d+)")
                .matcher(finding.path("message").asString())
                .replaceAll(line -> functionAt(Integer.parseInt(line.group(1))))
                // Whether that rank is behind depends on whether the release counts sends.
                // The flight recorder, where it is on, knows more.
                .replaceAll("on collective \\d+", "on the collective")
                .replace(" of 1 Float value", "")
                .replaceAll("(after_sends.* is )1 collective behind, ", "$1")
                .replaceAll("(up to )?\\b(\\d+m)?\\d+s\\b", "#")
                .replaceAll(" on \\S+ (is|are|has) ", " on @ $1 ");
        return finding.path("kind").asString() + " "
                + finding.path("rankRanges").asString() + ": " + message;
    }

    private static String functionAt(int line) {
        return Assertions.linesOf(Project.PYTHON.resolve("run/hangs.py")).subList(0, line).stream()
                .filter(text -> text.startsWith("def "))
                .map(text -> text.substring("def ".length(), text.indexOf('(')))
                .reduce((earlier, later) -> later)
                .orElseThrow();
    }
}
