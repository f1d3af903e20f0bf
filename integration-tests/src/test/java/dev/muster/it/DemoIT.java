package dev.muster.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Keeps {@code scripts/demo} working. Most of its time is spent waiting for PyTorch's own store to fail. */
@Slow
class DemoIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(only = "2.14")
    void itShowsPyTorchsOwnStoreFailingAndMusterPassing(Torch torch) {
        String output = lab.command(Project.ROOT.resolve("scripts/demo")).output();
        assertThat(output).contains(torch.toString()).containsPattern("PyTorch's own store .* FAILED: ");
        assertThat(output.lines().filter(line -> line.matches(" +Muster .* passed")))
                .hasSize(2);
    }
}
