package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.Node;
import dev.muster.it.run.Report;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Two members of three are gone, for longer than every timer that could blame a job. */
@Slow
class NoQuorumIT {
    private static final String JOB = "patient";
    private static final String TIMERS = "7s";
    /** It is also longer than the 10 s after which an absent agent counts as lost. */
    private static final Duration OUTAGE = Duration.ofSeconds(11);

    @RegisterExtension
    final Lab lab = new Lab();

    private final Torch torch = Torch.newest();

    /** One test, as each would have to sit through an outage of its own. */
    @Test
    void requestsWaitAndNobodyIsBlamedUnlessTheAgentGivesUp() {
        Members members = Members.onLoopback(lab, 3, "--stall-after", TIMERS, "--rejoin-grace", TIMERS)
                .start();
        Node patient = new Node(lab, torch, Host.LOCAL, members.serverFlag(), "--job=" + JOB);
        Node hasty = new Node(
                lab,
                torch,
                Host.LOCAL,
                members.serverFlag(),
                "--job=hasty",
                "--give-up-after=" + OUTAGE.toSeconds() + "s");
        Ranks counters = pair(patient);
        Console counter = counters.rank(0);
        Console quitter = pair(hasty).rank(0);
        int port = Ports.free();
        List<Console> ranks = List.of(rank(patient, port, 0), rank(patient, port, 1), rank(patient, port, 2));
        Console dying = rank(patient, port, 1);
        Member survivor = members.leader();
        List<Member> followers = members.allBut(survivor);
        counter.run("direct = dist.TCPStore('127.0.0.1', %d); direct.add('count', 1)"
                .formatted(survivor.muster().port()));
        leaveASeatEmpty(new Api(survivor, JOB), ranks.get(0), dying);

        long lostAt = System.nanoTime();
        followers.forEach(Member::kill);
        assertThat(counter.run("direct.add('count', 1)"))
                .as("a direct client's count")
                .isEqualTo("2");
        counter.begin("me.store.add('count', 1)");
        quitter.begin("me.store.add('count', 1)");

        Child agent = patient.agent().process();
        assertThat(agent.awaitLine("no quorum")).contains("requests wait");
        eventually()
                .untilAsserted(
                        () -> assertThat(survivor.get("/readyz").status()).isEqualTo(503));
        assertThat(survivor.get("/livez").status()).isEqualTo(200);
        assertThat(survivor.view().get("quorum").asBoolean()).isFalse();
        Command.Result status = lab.musterCommand("status", "hasty", "--server=" + survivor.adminAddress())
                .run();
        assertThat(status.stdout()).contains("no quorum", "no findings");
        assertThat(status.status()).as("the exit status of `muster status`").isEqualTo(1);

        hasty.agent().process().awaitLine("gave up");
        assertThat(Duration.ofNanos(System.nanoTime() - lostAt)).isGreaterThanOrEqualTo(OUTAGE);
        assertThat(quitter.error()).startsWith("DistNetworkError");
        assertThat(counter.isBusy()).as("the add of the patient job waits").isTrue();

        followers.get(0).start();
        assertThat(counter.value()).isEqualTo("2");
        ranks.subList(1, 3).forEach(rank -> rank.begin("me.init('gloo')"));
        ranks.forEach(Console::value);
        assertThat(counter.run("direct.add('count', 1)"))
                .as("a direct client's count")
                .isEqualTo("3");
        survivor.awaitReady();
        ranks.forEach(Console::finish);
        counters.finish();
        Report report = patient.end();
        assertThat(report.outcomes()).containsExactly("completed 2", "completed 3");
        assertThat(report.findings())
                .as("only the rank that was killed is blamed")
                .allMatch(finding -> finding.kind().equals("lost-worker")
                        && finding.message().contains("pid " + dying.process().pid()));
        assertThat(agent.output()).doesNotContain("gave up");
    }

    /** Starts both timers: one rank waits for its group, and another dies before it has exchanged a key. */
    private static void leaveASeatEmpty(Api api, Console waiting, Console dying) {
        for (Console rank : List.of(waiting, dying)) {
            rank.begin("me.init('gloo')");
            api.awaitParked(rank);
        }
        dying.process().kill();
        eventually("a seat is empty")
                .until(() -> api.store().findValues("emptySeats").stream().anyMatch(seats -> !seats.isEmpty()));
    }

    private Console rank(Node node, int port, int rank) {
        return node.rank(lab, Node.NOBODY, port, rank, 3);
    }

    private Ranks pair(Node node) {
        Ranks ranks = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "pair");
        ranks.run("me.store.add('count', 1)", 0);
        return ranks;
    }
}
