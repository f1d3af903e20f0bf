package dev.muster.internal.explain.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ErrorTextsTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            true  | RuntimeError: Connection reset by peer
            true  | RuntimeError: [gloo/transport/tcp/pair.cc:534] Read error: Connection reset by peer
            true  | torch.distributed.DistNetworkError: Broken pipe
            false | ConnectionResetError: [Errno 104] Connection reset by peer
            false | RuntimeError: download failed: [Errno 104] Connection reset by peer
            false | RuntimeError: Caught RuntimeError in DataLoader worker process 0. RuntimeError: socket timeout
            """)
    void theProgramsOwnNetworkErrorMakesNoVictim(boolean isVictims, String error) {
        assertThat(ErrorTexts.isVictims(error)).isEqualTo(isVictims);
    }
}
