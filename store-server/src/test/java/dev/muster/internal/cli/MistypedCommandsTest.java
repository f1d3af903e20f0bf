package dev.muster.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import picocli.CommandLine;

class MistypedCommandsTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '"',
            value = {
                "python train.py | muster run -- python train.py",
                "torchrun --nproc_per_node=8 train.py | muster run -- torchrun --nproc_per_node=8 train.py",
                "uv run train.py | muster run -- uv run train.py",
                "train.py --lr 1 | muster run -- python train.py --lr 1",
                "./go.sh $HOME;x | muster run -- ./go.sh '$HOME;x'",
                "-- python train.py | muster run -- python train.py",
                "--restarts 3 python train.py | muster run --restarts 3 python train.py",
                "--notify https://chat.invalid/SECRET -- python x.py | muster run --notify ... -- python x.py",
                "--job x run -- true | muster run --job x -- true",
                "--job run -- uv run x.py | muster run --job run -- uv run x.py",
                "stop nightly | on each of its nodes.",
                "logs nightly | `muster history` says how it ended.",
                "status -w | Did you mean: --watch",
                "statsu | Did you mean: muster status",
                "Status | Did you mean: muster status",
                "help run | Did you mean: muster run --help",
                "run --max_restarts=2 -- python x.py | Did you mean: --restarts",
                "run --hang_timeout 8m -- python x.py | Did you mean: --hang-timeout",
                "--prot 1 | See 'muster serve --help'."
            })
    void whatWasMeantIsSuggested(String typed, String suggestion) {
        String[] args = typed.split(" ", -1);
        StringWriter errors = new StringWriter();

        int status = Main.commandLine(args).setErr(new PrintWriter(errors)).execute(args);

        assertThat(status).isEqualTo(2);
        assertThat(errors.toString()).contains(suggestion + "\n").doesNotContain("muster copy", "SECRET");
    }

    @Test
    void helpLeadsWithAnExampleAndTheCommandsAndRunComesFirst() {
        assertThat(Main.commandLine("--help").getUsageMessage(CommandLine.Help.Ansi.OFF))
                .containsSubsequence("muster run -- torchrun", "\n  run ", "\n  status ", "\n  serve ")
                .doesNotContain("--port", "--max-");
    }
}
