package dev.muster.it.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.diagnosis.Browser;
import dev.muster.it.run.Node;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** The status page of servers with a data folder, through their outages. */
@Slow
class PageOfClusterIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private Browser browser;

    @BeforeEach
    void startBrowser(@TempDir Path profile) {
        browser = new Browser(profile);
    }

    @AfterEach
    void stopBrowser() {
        if (browser != null) {
            browser.close();
        }
    }

    @Test
    void itShowsWhoLeadsAndWhoIsDownAndVouchesForNothingWithoutAQuorum() throws IOException {
        Members members =
                Members.onLoopback(lab, 3, "--lease-ports", Ports.range(4)).start();
        train(new Node(lab, Torch.newest(), Host.LOCAL, members.serverFlag(), "--job=night"));
        Member leader = members.leader();
        Member shown = members.allBut(leader).get(0);
        Member other = members.allBut(leader).get(1);
        browser.open(shown.muster().adminUri("/"));
        browser.awaitText("#cluster", "Cluster of 3 members", "up " + leader.peerAddress() + " leads");
        browser.awaitText("main", "The job is moving.");

        other.muster().lease("leased");
        browser.open(shown.muster().adminUri("/?job=leased"));
        browser.awaitText("#jobs", "leased on another member", "See its workers on " + other.adminAddress());
        browser.click("#jobs a");
        browser.awaitText("#jobs", "leased idle", "(leased)");
        assertThat(shown.muster().cli("status", "leased").output()).contains("Job leased: idle");

        browser.open(shown.muster().adminUri("/"));
        leader.kill();
        browser.awaitText("header", "1 of 3 members down");
        browser.awaitText("#cluster", "down " + leader.peerAddress());
        browser.awaitText("#cluster", " leads");
        browser.screenshot("member-down");

        other.kill();
        browser.awaitText(
                "body",
                "No quorum",
                "This server cannot serve its jobs",
                "Not known.",
                "night not known",
                "2 out of touch");
        assertThat(browser.green()).isZero();
        browser.screenshot("no-quorum");
    }

    @Test
    void afterARestartItSaysWhoCarriedOnAndMarksANodeThatDiedMeanwhile() throws IOException {
        Members members = Members.onLoopback(lab, 1).start();
        Member server = members.get(0);
        train(new Node(lab, Torch.newest(), Host.LOCAL, members.serverFlag(), "--job=alive"));
        Node dying = new Node(lab, Torch.newest(), Host.LOCAL, members.serverFlag(), "--job=dead");
        Ranks dead = train(dying);
        browser.open(server.muster().adminUri("/"));
        browser.awaitText("main", "All 2 jobs are moving.");

        server.kill();
        dying.agent().process().kill();
        dead.end();
        members.start();

        browser.awaitText(
                "main",
                "Muster restarted",
                "1 job (alive) carried on.",
                "1 job (dead) may yet carry on",
                "Not known.",
                "dead not known",
                "out of touch",
                "alive moving");
        assertThat(browser.text("main")).doesNotContain("lost");
        browser.screenshot("carried-on");
    }

    private Ranks train(Node node) {
        Ranks ranks = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "pair");
        ranks.begin("while True: dist.all_reduce(torch.ones(1)); time.sleep(0.2)");
        return ranks;
    }
}
