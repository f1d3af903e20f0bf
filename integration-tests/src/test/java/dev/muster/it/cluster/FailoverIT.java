package dev.muster.it.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Lan;
import dev.muster.it.support.Slow;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;

/** Running jobs see nothing but pauses, whatever happens to one server. They are shared, as starting them is slow. */
@Slow
class FailoverIT {
    private static final int KILLS = Integer.getInteger("kills", 3);

    /** They are always printed. Beside other tests they say more of the machine than of Muster. */
    private static final boolean CHECKS_PAUSES = Boolean.getBoolean("pauses");

    private static final String KILL = "a leader's kill";
    private static final String HAND_OVER = "a hand-over";

    @RegisterExtension
    final Lab lab = new Lab();

    private final Pauses pauses = new Pauses();
    private Lan lan;
    private List<Host> agentHosts;
    private Members members;
    private BusyJobs jobs;

    @BeforeEach
    void makeHosts() {
        lan = new Lan(lab);
        agentHosts = List.of(lan.newHost(), lan.newHost());
    }

    @Test
    void jobsOutliveEveryFaultOfOneMemberInThree() throws IOException {
        members = new Members(lab, List.of(lan.newHost(), lan.newHost(), lan.newHost())).start();
        jobs = new BusyJobs(
                lab, agentHosts, "--server=" + members.followers().get(0).adminAddress());

        // These come first, so that the newcomers lead in later faults.
        replaceAtTheSameAddress();
        replaceAtANewAddress();
        for (int kill = 1; kill <= KILLS; kill++) {
            killTheLeader("kill " + kill);
        }
        restartEachInTurn();
        freezeTheLeader();
        cutOffTheLeader();

        History history = finish();
        if (CHECKS_PAUSES) {
            assertThat(pauses.of(KILL, history))
                    .as("the pauses after kills")
                    .allMatch(pause -> pause.compareTo(Duration.ofSeconds(5)) < 0);
            assertThat(pauses.of(HAND_OVER, history))
                    .as("the pauses after hand-overs")
                    .allMatch(pause -> pause.compareTo(Duration.ofSeconds(1)) < 0);
        }
    }

    @Test
    void jobsOutliveRestartsOfALoneServer() throws IOException {
        members = new Members(lab, List.of(lan.newHost())).start();
        jobs = new BusyJobs(lab, agentHosts, members.serverFlag());

        for (int kill = 1; kill <= 2; kill++) {
            String what = "restart " + kill;
            pauses.during("a lone server's kill", () -> {
                members.get(0).kill();
                members.start();
                jobs.awaitProgress(what);
            });
        }

        finish();
    }

    private void replaceAtTheSameAddress() {
        Member lost = members.followers().get(0);
        lost.kill();
        lost.wipe();
        admit(lost, "replace", lost.peerAddress());
    }

    private void replaceAtANewAddress() {
        Member lost = members.followers().get(0);
        lost.kill();
        Member fresh = members.substitute(lost, lan.newHost());
        admit(fresh, "replace", lost.peerAddress(), fresh.peerAddress());
    }

    private void admit(Member newcomer, Object... command) {
        pauses.during("a replacement", () -> {
            newcomer.start().awaitRole("joining");
            assertThat(newcomer.get("/readyz").status())
                    .as("/readyz while joining")
                    .isEqualTo(503);
            members.allBut(newcomer).get(0).cluster(command);
            newcomer.awaitReady();
            jobs.awaitProgress("the admission of " + newcomer);
        });
        assertThat(members.leader()
                        .view()
                        .path("members")
                        .valueStream()
                        .map(one -> one.path("address").asString()))
                .containsExactlyInAnyOrderElementsOf(
                        members.all().stream().map(Member::peerAddress).toList());
    }

    private void killTheLeader(String what) {
        Member leader = members.leader();
        pauses.during(KILL, () -> {
            leader.kill();
            jobs.awaitAnswers(what);
        });
        leader.start();
        jobs.awaitProgress(what);
        leader.awaitReady();
    }

    /** It takes the leader whenever it can, for the most hand-overs. */
    private void restartEachInTurn() {
        List<Member> left = new ArrayList<>(members.all());
        while (!left.isEmpty()) {
            Member leader = members.leader();
            Member next = left.contains(leader) ? leader : left.get(0);
            left.remove(next);
            pauses.during(next.equals(leader) ? HAND_OVER : "a follower's stop", () -> {
                next.stop();
                jobs.awaitAnswers("the stop of " + next);
            });
            if (next.equals(leader)) {
                assertThat(next.muster().log()).contains("handed over to");
            }
            next.start();
            jobs.awaitProgress("the restart of " + next);
            next.awaitReady();
        }
    }

    private void freezeTheLeader() {
        Member leader = members.leader();
        pauses.during("a leader's freeze", () -> {
            leader.freeze();
            jobs.awaitProgress("the freeze of " + leader);
        });
        leader.thaw();
        awaitReturn(leader);
    }

    /** The first agent still reaches it. If it went on answering reads, they would miss the second agent's writes. */
    private void cutOffTheLeader() {
        Member leader = members.leader();
        List<Host> beyond = Stream.concat(
                        members.allBut(leader).stream().map(Member::host), Stream.of(agentHosts.get(1)))
                .toList();
        pauses.during("a leader's partition", () -> {
            lan.cut(leader.host(), beyond);
            jobs.awaitProgress("the partition of " + leader);
        });
        assertThat(leader.get("/readyz").status())
                .as("/readyz of the member that is cut off")
                .isEqualTo(503);
        lan.mend(leader.host(), beyond);
        awaitReturn(leader);
    }

    private void awaitReturn(Member oldLeader) {
        // Until it has heard of its successor, there are two.
        members.leader();
        oldLeader.awaitReady();
        jobs.awaitProgress("the return of " + oldLeader);
    }

    private History finish() throws IOException {
        for (Member member : members.all()) {
            assertThat(member.muster().getJson("/api/v1/findings").get("findings"))
                    .as("findings on %s", member)
                    .isEmpty();
        }
        History history = jobs.finishUnharmed();
        pauses.print(history);
        for (Member member : members.all()) {
            JsonNode runs = member.get("/api/v1/history?limit=10000").json().get("runs");
            assertThat(runs.valueStream().map(run -> run.path("outcome").asString()))
                    .as("outcomes on %s", member)
                    .containsOnly("completed");
        }
        assertThat(Linearizability.violations(history)).isEmpty();
        System.out.printf("%d calls are linearizable%n", history.calls().size());
        return history;
    }
}
