package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.Site.Finding;
import dev.muster.it.run.Site.Way;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Each mistake is made by real PyTorch on two hosts, beside a launch that is right and looks like it. */
class LaunchMistakesIT {
    private static final String INIT = "dist.init_process_group('gloo')";
    private static final String STORE = "dist.distributed_c10d._get_default_store()";
    private static final String NCCL =
            "import sys; sys.path[:0] = [r'%s', r'%s']; from nccl_keys import me; me.init('nccl')"
                    .formatted(Project.PYTHON.resolve("run"), Project.PYTHON.resolve("runs"));
    /** Gloo then resolves its host's name to that address, as with the line that Debian puts in /etc/hosts. */
    private static final String NAME_THE_HOST_127_0_1_1 = """
            import ctypes, socket
            assert ctypes.CDLL(None).unshare(0x04000000) == 0  # CLONE_NEWUTS: the name is this process's alone
            socket.sethostname('127.0.1.1')
            del os.environ['GLOO_SOCKET_IFNAME']
            """;

    @RegisterExtension
    static final Site.Shared SITES = new Site.Shared();

    @RegisterExtension
    final Lab lab = new Lab();

    private Torch torch;
    private Way way;
    private Site site;

    @TorchTest(
            only = "2.14",
            with = {"DIRECT", "DECLARED"})
    void twoNodesWithOneNodeRank(Torch release, Way way) {
        open(release, way);
        Child first = site.on(0, staticNode(0, 2)).start();
        Child second = site.on(1, staticNode(0, 2)).start();

        Finding finding = site.awaitOnly("duplicate-rank", "claim node rank 0", "Node rank 1 of 2 is missing.");
        assertThat(finding.message())
                .contains("pid " + first.pid(), "pid " + second.pid(), site.address(0), site.address(1));
        assertThat(finding.advice()).contains("--node-rank");
        site.assertTold(1, "claim node rank 0");
    }

    /** Direct, node rank 0 binds the port on its own host, and counts the others before it names itself. */
    @TorchTest(with = "DIRECT")
    void aNodeThatIsLateIsNamedUntilItComes(Torch release, Way way) {
        open(release, way);
        site.remote(1, staticNode(0, 3)).start();
        site.remote(1, staticNode(1, 3)).start();

        site.awaitOnly("missing-rank", "Node rank 2", "has not joined the rendezvous", "Node ranks 0-1 on");

        site.remote(1, staticNode(2, 3)).start().awaitLine("formed");
        site.assertQuiet();
    }

    @TorchTest(only = {"1.9", "2.14"})
    void soItIsUnderMusterRun(Torch release) {
        aNodeThatIsLateIsNamedUntilItComes(release, Way.DECLARED);
    }

    @TorchTest(
            only = {"1.9", "2.14"},
            with = {"DIRECT", "DECLARED"})
    void twoRendezvousIds(Torch release, Way way) {
        open(release, way);
        site.remote(0, elasticNode(0, "job-a", "2", "sleep 600")).start();
        site.awaitOnly("missing-rank", "\"job-a\"", "short of nodes", "1 node on", site.address(0));

        site.remote(1, elasticNode(1, "job-b", "2", "sleep 600")).start();
        Finding finding = site.awaitOnly(
                "launch-mismatch", "each short of nodes", "\"job-a\"", site.address(0), "\"job-b\"", site.address(1));
        assertThat(finding.advice()).contains("the same --rdzv-id");
    }

    @TorchTest(
            only = "2.14",
            with = {"DIRECT", "DECLARED"})
    @Slow
    void aRendezvousThatHasEnoughNodesMayWaitForMore(Torch release, Way way) {
        open(release, way);
        site.remote(0, elasticNode(0, "job", "2:3", "sleep 600")).start();
        site.awaitOnly("missing-rank", "short of nodes");

        site.remote(1, elasticNode(1, "job", "2:3", "sleep 600")).start();
        site.assertQuiet();
    }

    /** Up to 2.0 such an agent goes to the exit barrier, as if it had finished. */
    @TorchTest(
            only = {"2.1", "2.14"},
            usually = "2.14",
            with = {"DIRECT", "DECLARED"})
    void anAgentThatRunsOutOfRestartsClosesTheRendezvous(Torch release, Way way) throws IOException {
        // With the usual --stall-after, as these workers never come to the store.
        open(release, way, "--stall-after=10m");
        String worker = "echo started; until [ -e %s ]; do sleep 0.05; done; exit $STATUS"
                .formatted(lab.directory().resolve("end"));
        Files.createFile(lab.directory().resolve("end"));
        Child.awaitSuccess(IntStream.range(0, 2)
                .mapToObj(node -> site.remote(node, elasticNode(node, "good", "2", worker))
                        .env("STATUS", 0)
                        .start())
                .toList());
        assertThat(site.findings()).isEmpty();

        Files.delete(lab.directory().resolve("end"));
        Child healthy = site.remote(0, elasticNode(0, "bad", "2", "echo started; sleep 600"))
                .start();
        Child failing = site.remote(1, elasticNode(1, "bad", "2", worker))
                .env("STATUS", 1)
                .start();
        List.of(healthy, failing).forEach(agent -> agent.awaitLine("started"));
        Files.createFile(lab.directory().resolve("end"));
        assertThat(failing.awaitExit()).isNotZero();
        site.assertTold(0, "closed rendezvous \"bad\"");
        healthy.close();

        Finding finding = site.awaitOnly("lost-worker", site.address(1), "closed rendezvous \"bad\"", "1 other node");
        assertThat(finding.advice()).contains("--max-restarts");
    }

    @TorchTest(
            only = {"1.9", "2.14"},
            with = {"DIRECT", "DECLARED"})
    void aWorldSizeThatCountsNodes(Torch release, Way way) {
        open(release, way);
        form(0, 0).forEach(Console::finish);
        List<Console> first = form(0, 0);
        site.assertQuiet();

        List<Console> second = form(1, 1);
        String[] words = {
            "Two groups of 2 formed", "each with its own ranks 0-1", site.address(1), "They do not train together."
        };
        if (way == Way.DECLARED) {
            // The first group's ranks are all of one command, so its agent keeps the job.
            assertThat(site.awaitTold(1, words[0])).containsSubsequence(words);
            site.assertTold(0, "its world size is too small");
        }
        first.forEach(Console::finish);
        second.forEach(Console::finish);
        if (way == Way.DIRECT) {
            Finding finding = site.awaitOnly("port-shared", words);
            assertThat(finding.message()).contains(site.address(0));
            assertThat(finding.advice()).contains("its world size is too small");
        }
    }

    /** By NCCL's key pattern. */
    @TorchTest(
            only = "2.14",
            with = {"DIRECT", "DECLARED"})
    @Slow
    void onlyRankZeroOfAnNcclJob(Torch release, Way way) {
        open(release, way, "--stall-after=500ms", "--world-size=2");
        Console zero = site.rank(0, 0, 2);
        zero.run("os.environ['TORCHELASTIC_USE_AGENT_STORE'] = 'True'; " + NCCL + "; me.agree('id')");

        Finding finding = site.awaitOnly(
                "missing-rank", way == Way.DIRECT ? "nobody has read it. Of 2 workers, 1 has not come" : "Rank 1 of 2");
        assertThat(finding.ranks()).containsExactly(1);

        site.rank(1, 1, 2).run(NCCL + "; me.agree('id')");
        site.assertQuiet();
    }

    @TorchTest(only = "2.14")
    void anNcclJobOfOneRankIsWhole(Torch release) {
        open(release, Way.DIRECT);
        site.rank(0, 0, 1).run(NCCL + "; me.agree('id')");
        site.assertQuiet();
    }

    @TorchTest(with = "DIRECT")
    void hostsWhoseNamesResolveToLoopback(Torch release, Way way) {
        open(release, way);
        List<Console> oneHost = List.of(site.rank(1, 0, 2), site.rank(1, 1, 2));
        runOnAll(oneHost, NAME_THE_HOST_127_0_1_1 + INIT);
        site.assertQuiet();
        oneHost.forEach(Console::finish);

        List<Console> twoHosts = List.of(site.rank(0, 0, 2), site.rank(1, 1, 2));
        twoHosts.forEach(rank -> rank.begin(NAME_THE_HOST_127_0_1_1 + INIT));

        site.awaitAmong("launch-mismatch", "gave gloo's other ranks a loopback address", "cannot reach from its host");
        twoHosts.get(1).process().kill();
        eventually()
                .untilAsserted(() -> assertThat(site.findings())
                        .isNotEmpty()
                        .allSatisfy(finding -> assertThat(finding.advice())
                                .contains("GLOO_SOCKET_IFNAME")
                                .doesNotContain("memory")));
    }

    @TorchTest(only = "2.14")
    void soTheyAreUnderMusterRun(Torch release) {
        hostsWhoseNamesResolveToLoopback(release, Way.DECLARED);
    }

    @TorchTest(
            only = "2.14",
            with = {"DIRECT", "DECLARED"})
    void localSynchronisationAfterDifferentNumbersOfGroups(Torch release, Way way) {
        open(release, way);
        List<Console> ranks = form(0, 1, 1);
        runOnAll(ranks.subList(0, 2), "dist.new_group([0, 1], use_local_synchronization=True)");
        site.assertQuiet();

        ranks.subList(1, 3).forEach(rank -> rank.begin("dist.new_group([1, 2], use_local_synchronization=True)"));

        Finding finding = site.awaitOnly("launch-mismatch", "given one group different names");
        assertThat(finding.ranks()).containsExactly(1, 2);
        assertThat(finding.advice()).contains("use_local_synchronization");
    }

    @TorchTest(
            only = {"1.9", "2.14"},
            with = {"DIRECT", "DECLARED"})
    void eachRankMakesOnlyItsOwnSubgroup(Torch release, Way way) {
        open(release, way);
        List<Console> ranks = form(0, 0, 1, 1);
        runOnAll(ranks, "[dist.new_group(pair) for pair in ([0, 1], [2, 3])]");
        site.assertQuiet();

        ranks.forEach(rank -> rank.begin("dist.new_group([0, 1] if dist.get_rank() < 2 else [2, 3])"));

        Finding finding = site.awaitAmong("launch-mismatch", "Two processes took the same place in subgroup \"3\"");
        assertThat(finding.ranks()).isIn(List.of(0, 2), List.of(1, 3));
        assertThat(finding.advice()).contains("Every rank must call new_group for every group");
    }

    @TorchTest(
            only = "2.14",
            with = {"DIRECT", "DECLARED"})
    void everyRankWaitsForAnother(Torch release, Way way) {
        open(release, way);
        List<Console> ranks = form(0, 1, 1);
        String mine = STORE + ".set(f'%s/{dist.get_rank()}', 'x')";
        String next = STORE + ".get(f'%s/{(dist.get_rank() + 1) %% 3}')";
        runOnAll(ranks, mine.formatted("ready") + "; " + next.formatted("ready"));
        site.assertQuiet();

        ranks.forEach(rank -> rank.begin(next.formatted("done") + "; " + mine.formatted("done")));

        Finding finding = site.awaitOnly("stalled-wait", "Deadlock: all 3 ranks");
        IntStream.range(0, 3)
                .forEach(rank -> assertThat(finding.message())
                        .containsIgnoringCase(
                                "rank %d waits for \"/default_pg/0//done/%d\"".formatted(rank, (rank + 1) % 3)));
    }

    private void open(Torch release, Way way, Object... serverFlags) {
        torch = release;
        this.way = way;
        site = SITES.site(lab, release, way, serverFlags);
    }

    private Command staticNode(int nodeRank, int nodes) {
        return lab.torchrun(torch, "--nnodes", nodes, "--node_rank", nodeRank, "--nproc_per_node=1")
                .args(
                        "--master_addr",
                        site.address(0),
                        "--master_port",
                        site.port(),
                        "--start_method=fork",
                        "--run_path")
                .args(Project.PYTHON.resolve("diagnosis/idle_job.py"));
    }

    private Command elasticNode(int host, String id, String nodes, String worker) {
        return lab.torchrun(
                        torch, "--nnodes", nodes, "--nproc_per_node=1", "--max_restarts=0", "--monitor_interval=0.1")
                .args("--rdzv_backend=c10d", "--rdzv_id", id, "--rdzv_endpoint", site.address(0) + ":" + site.port())
                .args(torch.atLeast("2.0") ? List.of("--local_addr", site.address(host)) : List.of())
                .args(
                        "--rdzv_conf=last_call_timeout=600,is_host=" + (way == Way.DECLARED && host == 0),
                        "--no_python",
                        "sh",
                        "-c",
                        worker);
    }

    /** A gloo group with one rank on each of these hosts. */
    private List<Console> form(int... hosts) {
        List<Console> ranks = IntStream.range(0, hosts.length)
                .mapToObj(rank -> site.rank(hosts[rank], rank, hosts.length))
                .toList();
        runOnAll(ranks, INIT);
        return ranks;
    }

    private static void runOnAll(List<Console> ranks, String code) {
        ranks.forEach(rank -> rank.begin(code));
        ranks.forEach(Console::value);
    }
}
