package dev.muster.it.install;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Dist;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import java.nio.file.Path;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each shell, on a terminal, completes a line with the archive's files. */
@Slow
class CompletionsIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @ParameterizedTest
    @CsvSource({"bash", "zsh", "fish"})
    void completesSubcommandsFlagsAndChoices(String shell) {
        Path script = Project.PYTHON.resolve("install/complete.py");

        String lines = lab.command(
                        "python3",
                        script,
                        Requires.program(shell),
                        Dist.prefix().resolve("share"))
                .args("histo", "run --on-f", "run --on-failure st", "--lease-p", "env --for torchrun-e")
                .env("HOME", lab.directory())
                .output();

        assertThat(lines.lines().map(line -> line.replaceFirst("=$", "")))
                .containsExactly(
                        "history",
                        "run --on-failure",
                        "run --on-failure stop",
                        "--lease-ports",
                        "env --for torchrun-elastic");
    }
}
