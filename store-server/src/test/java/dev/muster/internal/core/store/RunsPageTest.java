package dev.muster.internal.core.store;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.testing.Transcript;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The manual's transcripts are true. */
class RunsPageTest {
    static Stream<String> transcripts() throws IOException {
        String page = Files.readString(Path.of("../docs/internals/runs.md"));
        return Pattern.compile("(?s)```transcript\n(.*?)```")
                .matcher(page)
                .results()
                .map(block -> block.group(1));
    }

    @ParameterizedTest(name = "transcript {index}")
    @MethodSource("transcripts")
    void plays(String transcript) {
        Transcript.play(transcript);
    }

    @Test
    void aFalseOneFails() {
        assertThatThrownBy(() -> Transcript.play("a connects\na adds /n -> 2")).isInstanceOf(AssertionError.class);
    }
}
