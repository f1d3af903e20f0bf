package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What an agent answers by itself. Gloo is real; NCCL's watchdog is played by its key pattern. */
class CopiesIT {
    private static final int SIZE = 4;
    private static final String GETS = "muster_requests_total{operation=\"get\"}";
    private static final String CHECKS = "muster_requests_total{operation=\"check\"}";

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(only = {"2.4", "2.14"})
    void aMeshAndAWatchdogAskTheServerOnceForEachRank(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Node node = new Node(lab, torch, Host.LOCAL, Agent.server(muster));
        Ranks job = node.ranksOnServer(lab, Ports.free(), SIZE).form("gloo", "copies");

        double gets = muster.metric(GETS);
        String form = "me.new_group(list(range(%d)))".formatted(SIZE);
        job.begin(form, 1, 2, 3);
        eventually("all wait for rank 0's address").until(() -> muster.metric("muster_waiters") == SIZE - 1);
        job.run(form, 0);
        job.values(1, 2, 3);
        assertThat(muster.metric(GETS) - gets).isEqualTo(SIZE);
        job.run("me.agree_in_subgroup('copies')");

        String poll = "root_of(me.store).check(['exception_dump'])";
        double checks = muster.metric(CHECKS);
        assertThat(job.run("any(%s for _ in range(100))".formatted(poll))).containsOnly("False");
        // A rank that still has its permit from the mesh may use the copy that another's poll has fetched.
        assertThat(muster.metric(CHECKS) - checks).isBetween(1.0, (double) SIZE);

        job.run("put(root_of(me.store), 'exception_dump', '0')", 0);
        assertThat(job.run(poll)).containsOnly("True");

        job.run("me.destroy()");
        assertThat(job.form("gloo", "again").run(poll)).containsOnly("False");
        job.finish();
        node.end().assertHealthy(SIZE, SIZE);
    }
}
