package dev.muster.it.runs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.extension.RegisterExtension;

class DemoIT {
    @RegisterExtension
    final Lab lab = new Lab();

    /** Whether a stale address fails depends on which of two ports is higher, so one stock failure is asked for. */
    @TorchTest(only = "2.14")
    void showsPyTorchsOwnStoreFailingAndMusterPassing(Torch torch) {
        String output = lab.command(Project.ROOT.resolve("scripts/demo")).output();
        assertThat(output).contains(torch.toString()).containsPattern("PyTorch's own store .* FAILED: ");
        assertThat(output.lines().filter(line -> line.matches(" +Muster .* passed")))
                .hasSize(2);
    }
}
