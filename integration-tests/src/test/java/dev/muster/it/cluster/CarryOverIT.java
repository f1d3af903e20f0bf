package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.muster.it.run.Node;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;

/** What a server knows of its jobs is still known after it is killed: by its successor, and by itself once it is back. */
@Slow
class CarryOverIT {
    private static final String JOB = "carried";

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(
            only = "2.14",
            with = {"1", "3"})
    void waitsQueuesBarriersFindingsHistoryAndLeasesOutliveTheLeader(Torch torch, int size) {
        Members members = Members.onLoopback(lab, size, "--lease-ports", Ports.range(8), "--stall-after=500ms")
                .start();
        Node node = new Node(lab, torch, Host.LOCAL, members.serverFlag(), "--job=" + JOB);
        Member leader = members.leader();
        Api before = new Api(leader, JOB);
        JsonNode lease = lease(leader);

        node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "past").finish();
        before.awaitOutcomes("completed");
        JsonNode pastRun = before.pastRuns().get(0);

        int port = Ports.free();
        Ranks job = node.ranksOnServer(lab, port, 4).form("gloo", "present");
        job.run("store = root_of(me.store)");
        Console free = job.rank(0);
        Console waiter = job.rank(1);
        Console popper = job.rank(2);
        Console early = job.rank(3);
        free.run("store.queue_push('full', 'first'); store.queue_push('full', 'second'); put(store, 'kept', 'value')");
        waiter.begin("store.get('late')");
        JsonNode finding = awaitFinding(before);
        popper.begin("store.queue_pop('empty')");
        early.begin("store.barrier('gate', 2)");
        List.of(waiter, popper, early).forEach(before::awaitParked);

        leader.kill();
        if (size == 1) {
            members.start();
        }
        assertThat(free.run("store.get('kept')")).isEqualTo("b'value'");
        members.start();

        for (Member member : members.all()) {
            Api after = new Api(member, JOB);
            List.of(waiter, popper, early).forEach(after::awaitParked);
            eventually()
                    .untilAsserted(() -> assertThat(after.findings())
                            .as("the findings on %s", member)
                            .extracting(one -> one.get("kind"), one -> one.get("sinceMillis"))
                            .contains(tuple(finding.get("kind"), finding.get("sinceMillis"))));
            assertThat(after.pastRuns()).as("the history on %s", member).containsExactly(pastRun);
            assertThat(after.stacks().path("name").asString()).isEqualTo(JOB);
            assertThat(lease(member)).as("the lease from %s", member).isEqualTo(lease);
        }
        assertThat(List.of(waiter, popper, early)).allMatch(Console::isBusy);
        free.run("store.set('late', 'at last'); store.queue_push('empty', 'item'); store.barrier('gate', 2)");
        assertThat(waiter.value()).isEqualTo("b'at last'");
        assertThat(popper.value()).isEqualTo("b'item'");
        early.value();
        assertThat(
                        free.run(
                                "store.queue_pop('full'), store.queue_pop('full'), store.queue_len('full'), store.queue_len('empty')"))
                .isEqualTo("(b'first', b'second', 0, 0)");
        assertThat(free.run("dist.TCPStore('%s', %d).add('leased', 1)"
                        .formatted(
                                lease.get("host").asString(), lease.get("port").asInt())))
                .isEqualTo("1");
        assertThat(leader.muster().getJson("/api/v1/stores/leased").get("keys").asInt())
                .as("keys of the lease on its member")
                .isEqualTo(1);
        job.finish();
        assertThat(node.end().outcomes()).containsExactly("completed 2", "completed 4");
    }

    private static JsonNode awaitFinding(Api api) {
        return eventually("the wait is a finding")
                .until(
                        () -> api.findings().stream()
                                .filter(one -> one.path("message").asString().contains("late"))
                                .findFirst(),
                        found -> found.isPresent())
                .orElseThrow();
    }

    private static JsonNode lease(Member member) {
        MusterProcess.Response response = member.muster().request("PUT", "/api/v1/stores/leased", "");
        assertThat(response.status()).as("%s answered %s", member, response).isBetween(200, 299);
        return response.json();
    }
}
