package dev.muster.internal.core.torch;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.protocol.Blob;
import java.util.Arrays;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The two values that Muster looks into. Any client may write anything there. */
class PublishedValuesTest {
    /** A new rendezvous of 2.14. */
    private static final String STATE =
            "gASVywAAAAAAAACMN3RvcmNoLmRpc3RyaWJ1dGVkLmVsYXN0aWMucmVuZGV6dm91cy5keW5hbWljX3JlbmRlenZvdXOUjBBfUmVuZGV6dm91c1N0"
                    + "YXRllJOUKYGUfZQojAVyb3VuZJRLAIwIY29tcGxldGWUiYwIZGVhZGxpbmWUTowGY2xvc2VklImMDHBhcnRpY2lwYW50c5R9lIwJd2FpdF9s"
                    + "aXN0lI+UjA9yZWR1bmRhbmN5X2xpc3SUj5SMD2xhc3RfaGVhcnRiZWF0c5R9lHViLg==";

    private static final String HOST_AND_LENGTH = "0200000000000000766d8800000000000000";

    @Test
    void aStateIsReadOnlyIfItIsWhole() {
        assertThat(RendezvousState.of(Blob.of(STATE))).isEqualTo(RendezvousState.SHORT_OF_NODES);
        assertThat(RendezvousState.of(Blob.of("not base 64!"))).isEqualTo(RendezvousState.UNKNOWN);
        for (int length = 0; length < STATE.indexOf("lImMDH"); length++) {
            assertThat(RendezvousState.of(Blob.of(STATE.substring(0, length)))).isEqualTo(RendezvousState.UNKNOWN);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "020081d57f000101,true",
        "020081d50a00007f,false",
        "0a0081d50000000000000000000000000000000000000001,true",
        "0a0081d500000000fd000000000000000000000000000001,false",
        "010081d57f000001,false"
    })
    void aLoopbackAddressIsFoundInEitherLayout(String socketAddress, boolean loopback) {
        assertThat(GlooAddress.isLoopback(padded(socketAddress, 2 * 136))).isEqualTo(loopback);
        assertThat(GlooAddress.isLoopback(padded(HOST_AND_LENGTH + socketAddress, 170)))
                .isEqualTo(loopback);
    }

    @Test
    void anAddressThatIsCutShortIsNone() {
        for (int length = 0; length < 154; length++) {
            assertThat(GlooAddress.isLoopback(padded(HOST_AND_LENGTH + "020081d57f000001", length)))
                    .isFalse();
        }
    }

    private static Blob padded(String hex, int length) {
        byte[] start = HexFormat.of().parseHex(hex);
        byte[] value = Arrays.copyOf(start, length);
        Arrays.fill(value, Math.min(start.length, length), length, (byte) 0x7f);
        return Blob.of(value);
    }
}
