package dev.muster.it.run;

import dev.muster.it.support.Lab;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A real DDP job that checkpoints meets faults under each launcher. {@code SlurmIT} has srun. */
@Slow
class RecoveredTrainingIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(
            usually = "1.9",
            with = {"spawn 1 0", "spawn 2 2", "torchrun 1 3", "torchrun 2 4"})
    void itEndsWithTheWeightsOfAJobThatMetNoFault(Torch torch, String row) {
        String[] words = row.split(" ", -1);
        int nodes = Integer.parseInt(words[1]);
        FaultyTraining training = new FaultyTraining(lab, Integer.parseInt(words[2]));
        Cluster cluster = new Cluster(lab);

        List<Agent> agents = IntStream.range(0, nodes)
                .mapToObj(node -> words[0].equals("spawn")
                        ? lab.python(torch, FaultyTraining.SCRIPT)
                                .env("NODE", node + "/" + nodes)
                                .env("WORLD_SIZE", 2)
                                .on(cluster.host(node))
                        : lab.torchrun(
                                        torch,
                                        "--nnodes=" + nodes,
                                        "--nproc_per_node=" + 2 / nodes,
                                        "--node_rank=" + node,
                                        "--master_addr=node0",
                                        "--monitor_interval=0.1",
                                        "--max_restarts=0",
                                        FaultyTraining.SCRIPT)
                                .on(cluster.host(node)))
                .map(command -> command.args(training.arguments())
                        .env("MASTER_ADDR", "node0")
                        .env("MASTER_PORT", Cluster.PORT))
                .map(command -> Agent.start(lab, command, training.flags()))
                .toList();

        training.assertRecovered(torch, 2, agents.stream().map(Agent::report).toList());
    }
}
