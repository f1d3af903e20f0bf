package dev.muster.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The README's example, on real PyTorch. */
class TrainingIT {
    private static final Path EXAMPLE = Project.ROOT.resolve("examples/ddp.py");

    @RegisterExtension
    final Lab lab = new Lab();

    /** In 1.8 nothing keeps rank 0 from binding the port. */
    @TorchTest(differs = true)
    void trainsTwiceBesideTheStore(Torch torch) {
        MusterProcess muster = lab.muster().start();

        trainTwice(lab.python(torch, EXAMPLE).env(muster.agentEnv()));
    }

    @TorchTest(since = "1.8", differs = true)
    void trainsTwiceWithOnlyAnAddressAndPortWhenTheStoreIsOnAnotherHost(Torch torch) {
        Network network = lab.network();
        MusterProcess muster = lab.muster().on(network.storeHost()).start();

        trainTwice(lab.python(torch, EXAMPLE).on(network.workerHost()).env(muster.masterEnv()));
    }

    /** As the README does it: the launcher, the lines that it prints, and a script that starts its own ranks. */
    @TorchTest(
            only = {"1.9", "2.14"},
            differs = true)
    @Slow
    void theQuickStartWorksTwice(Torch torch) {
        MusterProcess muster = lab.muster().launcher(Project.LAUNCHER).start();
        Map<String, String> printed = muster.process().lines().stream()
                .filter(line -> line.startsWith("export "))
                .map(line -> line.split("[ =]", -1))
                .collect(Collectors.toMap(words -> words[1], words -> words[2]));

        for (int run = 0; run < 2; run++) {
            Child example = lab.python(torch, EXAMPLE).env(printed).fresh().start();
            example.awaitSuccess();
            assertTrained(example, 4);
        }
    }

    @Test
    void theExampleIsOneRankUnderSlurmsVariables() {
        Command task = lab.python(Torch.newest(), EXAMPLE)
                .env(lab.muster().start().agentEnv())
                .env("SLURM_STEP_NUM_TASKS", 2);

        List<Child> tasks = IntStream.range(0, 2)
                .mapToObj(id -> task.env("SLURM_PROCID", id).start())
                .toList();

        Child.awaitSuccess(tasks);
        assertTrained(tasks.get(0), 2);
    }

    private static void trainTwice(Command job) {
        for (int run = 0; run < 2; run++) {
            List<Child> ranks = job.startRanks(4);
            Child.awaitSuccess(ranks);
            assertTrained(ranks.get(0), 4);
        }
    }

    private static void assertTrained(Child first, int ranks) {
        double loss = Double.parseDouble(first.find("^Trained on " + ranks + " ranks: loss \\S+ -> (\\S+)$"));
        assertThat(loss).isLessThan(0.01);
    }
}
