package dev.muster.it.faults;

import dev.muster.it.support.Child;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Store;
import dev.muster.it.support.Torch;
import java.util.List;

/** A real two-rank job that uses the store all the time. It dies at the first call that fails or reads a wrong value. */
final class SteadyJob {
    private final Child leader;
    private final Torch torch = Torch.newest();
    private int orders;

    SteadyJob(Lab lab, Store store) {
        this(lab, store, store.port());
    }

    SteadyJob(Lab lab, Store store, int port) {
        List<Child> ranks = lab.python(torch, "steady_job.py")
                .env(store.agentEnv())
                .env("MASTER_PORT", port)
                .startRanks(2);
        leader = ranks.get(0);
        assertHealthy();
    }

    /** The second connections of 1.9 to 2.0, which no metric counts. */
    int silentConnections() {
        return torch.atLeast("1.9") && torch.before("2.1") ? 2 : 0;
    }

    /** Waits for a round that begins after this call. */
    void assertHealthy() {
        order("round");
    }

    void assertFormsANewGroup() {
        order("group");
    }

    private void order(String order) {
        leader.send(order);
        leader.awaitLine("order " + ++orders + " done");
    }
}
