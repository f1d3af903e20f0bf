package dev.muster.protocol;

import static dev.muster.protocol.Feed.wire;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.muster.protocol.BadRequestException.Kind;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class DialectTest {
    private static final Request COUNT_IN = new Request.Add("init/", 1);
    private static final Request DELETE = new Request.DeleteKey("/k");
    private static final Request APPEND = new Request.Append("/k", Blob.of("tail"));

    private final Feed feed = new Feed();

    @ParameterizedTest
    @CsvSource({
        "00cef7853c, V2_2",
        "020500000000000000696e69742f, V1_8",
        "03, V2_1",
        "0a, V2_1",
        "00ce00, V2_1",
        "0205000000000000002f, V2_1"
    })
    void theDialectIsKnownAtTheFirstByteThatTells(String opening, Dialect dialect) {
        byte[] bytes = HexFormat.of().parseHex(opening);

        assertThat(feed.bytes(bytes, 0, bytes.length - 1).decoder.dialect()).isNull();
        assertThat(feed.bytes(bytes, bytes.length - 1, bytes.length).decoder.dialect())
                .isEqualTo(dialect);
    }

    @Test
    void anOldSetOfA206ByteKeyIsNotTakenForTheGreeting() {
        Request set = new Request.Set("/".repeat(0xCE), Blob.of("v"));

        assertThat(feed.inSegments(wire(Dialect.V2_1, set), 1).requests).containsExactly(set);
    }

    @ParameterizedTest
    @CsvSource({
        "474554202f, HTTP, HTTP",
        "504f5354, HTTP, HTTP",
        "160301, NOT_PYTORCH, TLS",
        "5353482d, NOT_PYTORCH, SSH",
        "0b, NOT_PYTORCH, no PyTorch client",
        "ff, NOT_PYTORCH, no PyTorch client",
        "00cef7853d00000000, NOT_PYTORCH, announced a key"
    })
    void otherProtocolsAreNamed(String opening, Kind kind, String words) {
        BadRequestException refusal = refusalOf(HexFormat.of().parseHex(opening));

        assertThat(refusal.kind()).isEqualTo(kind);
        assertThat(refusal).hasMessageContaining(words);
    }

    @ParameterizedTest
    @CsvSource({"V1_8, 7", "V2_1, 12", "V2_2, 19", "V2_2, 255", "V2_2, 0"})
    void anOpcodeBeyondTheDialectOrASecondGreetingIsRefused(Dialect dialect, int opcode) {
        feed.bytes(wire(dialect, dialect == Dialect.V2_2 ? new Request.Validate() : COUNT_IN));

        assertThat(refusalOf(new byte[] {(byte) opcode}).kind()).isEqualTo(Kind.UNKNOWN_OPERATION);
    }

    @Test
    void silenceAfterOpcode8MeansADeleteAndIsNeededOnlyOnce() {
        feed.bytes(wire(Dialect.V1_9, COUNT_IN, DELETE));
        assertThat(feed.requests).containsExactly(COUNT_IN);

        feed.silence().bytes(wire(Dialect.V1_9, DELETE, COUNT_IN));

        assertThat(feed.requests).containsExactly(COUNT_IN, DELETE, DELETE, COUNT_IN);
        assertThat(feed.decoder.dialect()).isEqualTo(Dialect.V1_9);
    }

    @Test
    void silenceMattersOnlyExactlyAtTheEndOfTheKey() {
        byte[] append = wire(Dialect.V2_1, APPEND);
        int endOfKey = wire(Dialect.V1_9, DELETE).length;
        for (int sent = 1; sent <= append.length; sent++) {
            assertThat(feed.bytes(append, sent - 1, sent).decoder.awaitsSilence())
                    .as("after %d bytes", sent)
                    .isEqualTo(sent == endOfKey);
        }
        assertThat(feed.requests).containsExactly(APPEND);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2, 3, 4})
    void onceAClientHasProvedToBe21APauseNeverDeletesAKey(int which) {
        Request proof = List.of(
                        APPEND,
                        DELETE,
                        new Request.MultiGet(List.of("/k")),
                        new Request.MultiSet(List.of(), List.of()),
                        new Request.CancelWait())
                .get(which);
        byte[] append = wire(Dialect.V2_1, APPEND);
        int endOfKey = wire(Dialect.V1_9, DELETE).length;

        feed.bytes(wire(Dialect.V2_1, COUNT_IN, proof)).bytes(append, 0, endOfKey);
        feed.silence().bytes(append, endOfKey, append.length);

        assertThat(feed.requests).containsExactly(COUNT_IN, proof, APPEND);
    }

    @Test
    void opcode7IsAlwaysTheDeleteOf21() {
        assertThat(feed.bytes(wire(Dialect.V2_1, DELETE)).requests).containsExactly(DELETE);
    }

    @Test
    void silenceCannotBeDecodedUnasked() {
        feed.bytes(wire(Dialect.V2_1, COUNT_IN));

        assertThatIllegalStateException().isThrownBy(feed.decoder::decodeSilence);
    }

    @ParameterizedTest
    @EnumSource(names = {"V1_8", "V1_9"})
    void theEncoderRefusesAnOperationThatTheDialectLacks(Dialect dialect) {
        assertThatIllegalArgumentException().isThrownBy(() -> wire(dialect, APPEND));
    }

    private BadRequestException refusalOf(byte[] bytes) {
        return catchThrowableOfType(BadRequestException.class, () -> feed.bytes(bytes));
    }
}
