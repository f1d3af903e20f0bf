package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Two commands use one address on one server, and neither's leftovers touch the other. */
class SeparateCommandsIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private final int port = Ports.free();

    @TorchTest(only = "2.14")
    void newRanksDoNotFillAnOldRunsGapsNorALateRankTheNewOnes(Torch torch) {
        String life = "me.init('gloo'); me.agree('%s')";
        // A prefix that covers the group's keys must not keep them either.
        MusterProcess muster = lab.muster("--keep-prefix", "default").start();
        Stores stores = Stores.of(muster);
        Node earlier = new Node(lab, torch, Host.LOCAL, Agent.server(muster), "--job=earlier");
        Node later = new Node(lab, torch, Host.LOCAL, Agent.server(muster), "--job=later");
        Ranks old = earlier.ranks(lab, port, 3);
        old.begin(life.formatted("old"), 0);
        stores.awaitAhead(old.of(0));

        Ranks replacement = later.ranks(lab, port, 3);
        replacement.begin(life.formatted("new"), 1, 0);
        stores.awaitAhead(replacement.of(1, 0));
        old.begin(life.formatted("old"), 2);
        stores.awaitAhead(old.of(2));
        replacement.begin(life.formatted("new"), 2);

        replacement.values();
        replacement.finish();
        Ranks again = later.ranks(lab, port, 3);
        stores.inTurn(again.of(1, 0, 2), life.formatted("again"));
        again.finish();
        later.end().assertHealthy(3, 3);
        assertThat(earlier.giveUp().outcomes()).containsExactly("unformed 3");
    }

    @TorchTest(only = "2.14")
    void aFrozenTorchrunDoesNotHoldItsRendezvousId(Torch torch) throws IOException {
        MusterProcess muster = lab.muster().start();
        Node earlier = new Node(lab, torch, Host.LOCAL, Agent.server(muster));
        Node later = new Node(lab, torch, Host.LOCAL, Agent.server(muster));
        Child frozen = earlier.own(torchrun(torch, "same", "old")).start();
        frozen.awaitLines("training: size 2", 2);
        frozen.signal("STOP");

        finish("new", later.own(torchrun(torch, "same", "new")).start());

        later.end().assertHealthy(2);
        frozen.signal("CONT");
        finish("old", frozen);
        earlier.end().assertHealthy(2);
    }

    /** One command is the harder case, as both then have the same job too. */
    @TorchTest(only = "2.14")
    void twoRendezvousIdsOnOnePortNeverMix(Torch torch) throws IOException {
        Node node = new Node(lab, torch, Host.LOCAL);
        List<Child> launchers = List.of(
                node.own(torchrun(torch, "one", "one")).start(),
                node.own(torchrun(torch, "two", "two")).start());
        launchers.forEach(launcher -> launcher.awaitLines("training: size 2", 2));

        finish("one", launchers.get(0));
        finish("two", launchers.get(1));

        node.end().assertHealthy(2, 2);
    }

    /** A worker fails if another job's is in its group. */
    private Command torchrun(Torch torch, String id, String job) {
        return lab.torchrun(torch, "--nnodes=1", "--nproc_per_node=2", "--monitor_interval=0.1")
                .args("--rdzv_backend=c10d", "--rdzv_id", id, "--rdzv_endpoint=localhost:" + port)
                .args("--start_method=fork", "--run_path", Project.PYTHON.resolve("runs/training_worker.py"))
                .env("JOB", job);
    }

    private void finish(String job, Child launcher) throws IOException {
        Files.createFile(lab.directory().resolve(job + ".stop"));
        launcher.awaitSuccess();
    }
}
