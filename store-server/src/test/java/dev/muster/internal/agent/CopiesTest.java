package dev.muster.internal.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.link.Frame;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.List;
import org.junit.jupiter.api.Test;

class CopiesTest {
    private final Copies copies = new Copies();

    @Test
    void onlyOneWholeRequestOfTheSameScopeIsAnswered() {
        copies.add(new Frame.Copy(1, "/signal", null));
        ByteBuf check = bytesOf(new Request.Check(List.of("/signal")));

        assertThat(copies.replyTo(1, check)).containsExactly(1);
        assertThat(copies.replyTo(2, check)).isNull();
        assertThat(copies.replyTo(1, check.slice(0, check.readableBytes() - 1))).isNull();
        assertThat(copies.replyTo(1, Unpooled.copiedBuffer(check, check))).isNull();
        assertThat(copies.replyTo(1, bytesOf(new Request.Wait(List.of("/signal")))))
                .isNull();
    }

    @Test
    void whatWasUsedLongestAgoMakesRoom() {
        Blob value = Blob.of(new byte[Copies.MOST_BYTES / 32]);
        copies.add(new Frame.Copy(1, "/signal", null));
        ByteBuf poll = bytesOf(new Request.Check(List.of("/signal")));

        for (int key = 0; key < 100; key++) {
            copies.add(new Frame.Copy(1, "/" + key, value));
            assertThat(copies.replyTo(1, poll)).isNotNull();
        }

        assertThat(copies.replyTo(1, bytesOf(new Request.Get("/67")))).isNull();
        assertThat(copies.replyTo(1, bytesOf(new Request.Get("/70")))).hasSize(Long.BYTES + value.length());
    }

    private static ByteBuf bytesOf(Request request) {
        ByteBuf bytes = Unpooled.buffer();
        Encoder.encode(request, Dialect.V2_2, bytes);
        return bytes;
    }
}
