package dev.muster.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.attempts.Owner;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class JobOwnerTest {
    private static final List<String> COMMAND = List.of("torchrun", "--config=a.py", "/src/train.py", "--eval", "b.py");

    @Test
    void theFlagComesBeforeTheSchedulerAndTheSchedulerBeforeTheScript() {
        Map<String, String> slurm = Map.of("SLURM_JOB_USER", "vision", "SLURM_JOB_NAME", "sweep\n7");

        assertThat(JobOwner.of(null, slurm, COMMAND)).isEqualTo(new Owner("vision", "sweep\\x0a7"));
        assertThat(JobOwner.of(" speech ", slurm, COMMAND).user()).isEqualTo("speech");
        assertThat(JobOwner.of("a", Map.of("SLURM_JOB_NAME", "muster"), COMMAND).jobName())
                .isEqualTo("train.py");
        assertThat(JobOwner.of("a", Map.of(), List.of("sh", "-c", "TOKEN=x python a.py"))
                        .jobName())
                .isEqualTo("a.py");
    }
}
