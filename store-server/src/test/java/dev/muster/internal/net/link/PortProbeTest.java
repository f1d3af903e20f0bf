package dev.muster.internal.net.link;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Declaration.Address;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class PortProbeTest {
    private static final PortProbe PROBE = new PortProbe("0123456789ab", true);
    private static final PortAnswer REFERRAL = new PortAnswer.Referral(
            new PortAnswer.Keeper("ba9876543210", "n0", "127.0.0.1:9", List.of("n0:1")),
            "job",
            new Address("n0:2", ""),
            true,
            false);

    @ParameterizedTest
    @EnumSource
    void aProbeIsKnownOnlyWhenItIsWhole(Dialect dialect) {
        byte[] bytes = PROBE.toBytes(dialect);
        for (int length = 1; length < bytes.length; length++) {
            ByteBuf part = Unpooled.wrappedBuffer(bytes, 0, length);
            assertThat(PortProbe.mayBegin(part)).isTrue();
            assertThat(PortProbe.in(part)).isNull();
        }
        assertThat(PortProbe.mayBegin(Unpooled.wrappedBuffer(bytes))).isFalse();
        assertThat(PortProbe.in(Unpooled.wrappedBuffer(bytes))).isEqualTo(PROBE);
    }

    @ParameterizedTest
    @EnumSource
    void noRequestOfPyTorchsIsLeftWaitingForTheRestOfAProbe(Dialect dialect) {
        for (Request request : List.of(
                new Request.Check(List.of("/")),
                new Request.Wait(List.of("/")),
                new Request.Add("/", 1),
                new Request.Add("init/", 1),
                new Request.NumKeys())) {
            ByteBuf bytes = Unpooled.buffer();
            if (dialect == Dialect.V2_2) {
                Encoder.encode(new Request.Validate(), dialect, bytes);
            }
            Encoder.encode(request, dialect, bytes);
            assertThat(PortProbe.mayBegin(bytes)).as("%s", request).isFalse();
            assertThat(PortProbe.in(bytes)).isNull();
        }
    }

    @Test
    void anAnswerIsReadOnlyWhenItIsWhole() {
        for (PortAnswer answer : List.of(
                REFERRAL,
                new PortAnswer.Server(29_580, "default"),
                new PortAnswer.Yourself(),
                new PortAnswer.Nobody())) {
            byte[] bytes = answer.toBytes();
            for (int length = 0; length < bytes.length; length++) {
                assertThat(PortAnswer.read(Unpooled.wrappedBuffer(bytes, 0, length)))
                        .isNull();
            }
            assertThat(PortAnswer.read(Unpooled.wrappedBuffer(bytes))).isEqualTo(answer);
        }
    }

    /** Agents of different releases meet on one port. */
    @Test
    void theBytesOfAReferralStayAsTheyAre() {
        assertThat(HexFormat.of().formatHex(REFERRAL.toBytes()))
                .isEqualTo("0000000052" + "00000008726566657272616c" + "0000000c626139383736353433323130"
                        + "000000026e30" + "0000000b3132372e302e302e313a39" + "00000001000000046e303a31"
                        + "000000036a6f62" + "000000046e303a32" + "00000000" + "0100");
    }

    @Test
    void onlyAnAbsentKeyMeansPyTorch() {
        assertThat(PortAnswer.read(Unpooled.wrappedBuffer(new byte[] {1}))).isEqualTo(new PortAnswer.PyTorch());
        for (byte[] other : List.of(
                "SSH-2.0".getBytes(StandardCharsets.US_ASCII),
                new byte[] {1, 2},
                PROBE.toBytes(Dialect.V2_2),
                new byte[] {0, 0, 0, 0, 1, 9})) {
            assertThat(PortAnswer.read(Unpooled.wrappedBuffer(other))).isEqualTo(new PortAnswer.Nobody());
        }
    }
}
