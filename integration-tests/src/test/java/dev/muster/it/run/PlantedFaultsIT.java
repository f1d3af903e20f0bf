package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Keeps {@code scripts/test-gpu} and {@code scripts/plant-faults} working, and runs a share of what they do. */
@Slow
class PlantedFaultsIT {
    /** Each model, and each way to judge a case. */
    private static final List<String> GPU_CASES = List.of(
            "slow-rank",
            "healthy-fsdp2",
            "hang-in-pipeline",
            "healthy-cuda-graph",
            "restart",
            "other-size",
            "hang-timeout");

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(only = "2.14")
    void casesForAGpuPassOnGloo(Torch torch) {
        String muster =
                String.join(" ", Shells.jar(lab).subList(0, Shells.jar(lab).size() - 1));
        Child script = lab.command(
                        Project.ROOT.resolve("scripts/test-gpu"),
                        muster,
                        "--device=cpu",
                        "--workers=4",
                        "--out",
                        lab.directory(),
                        GPU_CASES)
                .env("PYTHON", torch.python())
                .start();

        awaitEach(script, ": ", GPU_CASES.size());

        assertThat(script.awaitSuccess()).contains("7 of 7 cases passed on cpu");
    }

    @TorchTest(only = "2.14")
    void seededFaultsAreNamed(Torch torch) {
        Child script = lab.command(
                        Project.ROOT.resolve("scripts/plant-faults"),
                        "--faulty=6",
                        "--healthy=1",
                        "--muster",
                        Project.JAR,
                        "--out",
                        lab.directory())
                .start();

        awaitEach(script, ": ", 7);

        assertThat(script.awaitSuccess())
                .as("%s", torch)
                .contains("6 of 6 faults were named rightly, 1 of 1 healthy jobs were clean");
    }

    /** The whole takes longer than a test waits for any one thing. */
    private static void awaitEach(Child script, String text, int count) {
        IntStream.rangeClosed(1, count).forEach(lines -> script.awaitLines(text, lines));
    }
}
