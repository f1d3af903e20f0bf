package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.diagnosis.Browser;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** The status page with ranks 0-1 on node0 and 2-3 on node1. There is no GPU, so NCCL is its key pattern. */
@Slow
class PageOfTwoHostsIT {
    private static final String MARKUP = "<img src=x onerror=alert(1)><b id=forged>";

    @RegisterExtension
    final Lab lab = new Lab();

    private final Torch torch = Torch.newest();
    private Cluster cluster;
    private MusterProcess muster;
    private Browser browser;
    private String page;

    @TempDir
    Path profile;

    @AfterEach
    void stopBrowser() {
        if (browser != null) {
            browser.close();
        }
    }

    @Test
    void ncclWorkersOfUnknownRankAreListedByHostAndPid() throws IOException {
        start("--stacks=on");
        List<Console> old = formNccl();
        browser.open(page + "?job=default");
        browser.awaitText("#jobs", "4 active rank 0 and 3 unknown", "Ranks are unknown here", "4 workers on 2 hosts.");

        browser.type(".run input", "2");

        browser.awaitText(".workers", "Ranks are unknown here, so rank 2 may be any of these 3 workers on 2 hosts.");
        assertThat(browser.text(".workers tbody tr").lines())
                .containsExactlyInAnyOrder(
                        "10.77.0.1 " + pid(old, 1) + " ? active",
                        "10.77.0.2 " + pid(old, 2) + " ? active",
                        "10.77.0.2 " + pid(old, 3) + " ? active");
        browser.screenshot("nccl");

        old.subList(0, 3).forEach(rank -> rank.process().kill());
        formNccl();
        browser.awaitText("#findings", "stale-worker", "10.77.0.2");
        browser.screenshot("nccl-stale");
        String reap = browser.copy("#findings .command");
        assertThat(reap).isEqualTo("muster reap --yes --server 10.77.0.1:29580");

        // As through a forwarded port, whose address would lead nowhere from a worker's host.
        browser.open("http://127.0.0.1:29580/");
        assertThat(browser.copy("#findings .command")).isEqualTo("muster reap --yes");

        paste(reap);
        assertThat(old.get(3).process().awaitExit()).isEqualTo(128 + 15);
        assertThat(browser.errors()).isEmpty();
    }

    @Test
    void underMusterRunWorkersHaveNamedHostsAndRanksAndRunsHaveOutcomes() throws IOException {
        start("--stacks=off");
        browser.open(page);
        String wrapper = browser.copy(".set-up .command:last-of-type");
        assertThat(wrapper).isEqualTo("muster run --server 10.77.0.1:29580 --job my-job --");
        Object[] flags = List.of(wrapper.split(" ")).subList(2, 6).toArray();
        List<Node> nodes =
                List.of(new Node(lab, torch, cluster.host(0), flags), new Node(lab, torch, cluster.host(1), flags));

        List<Console> nccl = form(nodes, "nccl");
        browser.open(page + "?job=my-job");
        browser.awaitText("#jobs", "under muster run", "4 of 4 ranks", "4 active ranks 0-3", "4 workers on 2 hosts.");
        assertThat(browser.text(".workers tbody tr").lines())
                .containsExactlyElementsOf(IntStream.range(0, 4)
                        .mapToObj(rank -> "node" + rank / 2 + " " + pid(nccl, rank) + " " + rank + " active")
                        .toList());
        assertThat(browser.text("#jobs")).contains("stacks are switched off").doesNotContain("Take stacks");
        browser.type("#search", "node1");
        browser.awaitText(".workers", "2 workers on 1 host found.");
        nccl.forEach(Console::finish);

        List<Console> gloo = form(nodes, "gloo");
        gloo.get(2).begin("sys.exit('" + MARKUP + "')");
        gloo.get(2).process().awaitExit();
        browser.open(page);
        browser.awaitText("#jobs", "Rank 2 (node1, pid " + pid(gloo, 2) + ") failed first, at 20", MARKUP);
        browser.screenshot("failed");
        gloo.forEach(rank -> rank.process().close());
        nodes.forEach(Node::giveUp);

        browser.open(page + "?view=history");
        browser.awaitText(
                "#history",
                "failed my-job, run 2",
                "Rank 2 (node1, pid " + pid(gloo, 2) + ") failed first, at 20",
                MARKUP,
                "completed my-job, run 1");
        browser.click("#history summary");
        assertThat(browser.count("main img, #forged")).isZero();
        browser.screenshot("history");
        browser.screenshot("history-narrow", 400, "dark");
        assertThat(browser.errors()).isEmpty();
    }

    @Test
    void aHangInACollectiveIsShownAndTheButtonFoldsTheStacks() throws IOException {
        start("--stacks=on");
        List<Console> ranks = form(nodes("--job=hung"), "gloo");
        for (Console rank : ranks) {
            rank.run("exec(compile('def load_shard(secret): time.sleep(3600)', '" + MARKUP + "', 'exec'))");
            rank.run(
                    "exec(compile('def train(): load_shard(\"SECRET\") if rank() == 2 else dist.barrier()', 'train.py', 'exec'))");
            rank.begin("train()");
        }
        browser.open(page + "?job=hung");
        browser.awaitText(
                "#findings", "stuck-collective", "Ranks 0-1,3", "barrier", "Rank 2", "node1", "load_shard", MARKUP);
        browser.awaitText(
                ".run", "Run 1 stuck", "3 connected ranks 0-1,3", "1 flagged rank 2", pid(ranks, 2) + " 2 flagged");

        browser.click(".take-stacks");

        browser.awaitText(".stacks", "Stacks", "rank 2");
        List<String> stacks = browser.text(".stack").lines().toList();
        assertThat(stacks).hasSize(2);
        assertThat(stacks.get(0))
                .startsWith("rank 2 node1, pid " + pid(ranks, 2) + " load_shard " + MARKUP + ":1 train train.py:1");
        assertThat(stacks.get(1)).startsWith("ranks 0-1,3 in barrier 3 ranks").contains("train train.py:1");
        assertThat(browser.count("main img, #forged")).isZero();
        assertThat(browser.driver.getPageSource()).doesNotContain("SECRET");
        browser.screenshot("stacks");
        browser.screenshot("stacks-narrow", 400, "dark");
        assertThat(paste(browser.copy("#findings .command"))).contains("load_shard");

        ranks.get(2).process().signal("STOP");
        browser.awaitText("#findings", "frozen");
        browser.click(".take-stacks");
        browser.awaitText(".stack", "rank 2 frozen", "load_shard");
        browser.screenshot("stacks-frozen", 1200, "dark");
        browser.click(".stacks button");
        assertThat(browser.count(".stack")).isZero();
        assertThat(browser.errors()).isEmpty();

        muster.process().kill();
        browser.awaitText("#outage", "does not answer");
        browser.click(".take-stacks");
        browser.awaitText(".stacks-error", "No stacks were taken. The server has stopped");
        browser.click(".stacks-error button");
        assertThat(browser.count(".stacks-error")).isZero();
    }

    private void start(String stacks) {
        cluster = new Cluster(lab);
        // A new link's IPv6 address settles a second or two later, and Chromium then drops all its requests.
        lab.command(
                        Requires.program("ip"),
                        "-6",
                        "address",
                        "flush",
                        "dev",
                        cluster.host(0).device())
                .on(cluster.host(0))
                .output();
        muster = lab.muster("--admin-port=29580", "--stall-after=1s", stacks)
                .on(cluster.host(0))
                .start();
        browser = new Browser(profile, cluster.host(0));
        page = "http://" + muster.address() + ":29580/";
    }

    private List<Node> nodes(String job) {
        return Stream.of(0, 1)
                .map(number -> new Node(lab, torch, cluster.host(number), Agent.server(muster), job))
                .toList();
    }

    /** Runs a copied command on node1. */
    private String paste(String command) {
        assertThat(command).startsWith("muster ");
        return lab.musterCommand(Stream.of(command.split(" ")).skip(1).toList())
                .on(cluster.host(1))
                .output();
    }

    private List<Console> formNccl() {
        return init(
                IntStream.range(0, 4)
                        .mapToObj(rank -> Ranks.process(lab.consoleCommand(torch)
                                .env(muster.agentEnv())
                                .rank(rank, 4)
                                .on(cluster.host(rank / 2))))
                        .toList(),
                "nccl");
    }

    private List<Console> form(List<Node> nodes, String backend) {
        return init(
                IntStream.range(0, 4)
                        .mapToObj(rank -> nodes.get(rank / 2).rank(lab, "node0", Cluster.PORT, rank, 4))
                        .toList(),
                backend);
    }

    private static List<Console> init(List<Console> ranks, String backend) {
        ranks.forEach(rank -> rank.begin("me.init('" + backend + "'); me.agree('id')"));
        ranks.forEach(Console::value);
        return ranks;
    }

    private static long pid(List<Console> ranks, int rank) {
        return ranks.get(rank).process().pid();
    }
}
