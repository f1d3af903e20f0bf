package dev.muster.internal.node.link;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.WholeRequests;
import dev.muster.protocol.Blob;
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
        ByteBuf check = WholeRequests.encode(new Request.Check(List.of("/signal")));

        assertThat(copies.replyTo(1, check)).containsExactly(1);
        assertThat(copies.replyTo(2, check)).isNull();
        assertThat(copies.replyTo(1, check.slice(0, check.readableBytes() - 1))).isNull();
        assertThat(copies.replyTo(1, Unpooled.copiedBuffer(check, check))).isNull();
        assertThat(copies.replyTo(1, WholeRequests.encode(new Request.Wait(List.of("/signal")))))
                .isNull();
    }

    @Test
    void aNeighboursWriteEndsAnAbsenceAtOnceAndAnotherPollDoesNot() {
        copies.add(new Frame.Copy(1, "/signal", null));
        copies.add(new Frame.Copy(1, "/address", Blob.of("here")));
        ByteBuf poll = WholeRequests.encode(new Request.Check(List.of("/signal")));

        copies.forwarding(WholeRequests.encode(new Request.Check(List.of("/other"))));
        assertThat(copies.replyTo(1, poll)).isNotNull();

        copies.forwarding(WholeRequests.encode(new Request.Set("/signal", Blob.EMPTY)));
        assertThat(copies.replyTo(1, poll)).isNull();
        assertThat(copies.replyTo(1, WholeRequests.encode(new Request.Get("/address"))))
                .isNotNull();
    }

    @Test
    void whatWasUsedLongestAgoMakesRoom() {
        Blob value = Blob.of(new byte[Copies.MOST_BYTES / 32]);
        copies.add(new Frame.Copy(1, "/signal", null));
        ByteBuf poll = WholeRequests.encode(new Request.Check(List.of("/signal")));

        for (int key = 0; key < 100; key++) {
            copies.add(new Frame.Copy(1, "/" + key, value));
            assertThat(copies.replyTo(1, poll)).isNotNull();
        }

        assertThat(copies.replyTo(1, WholeRequests.encode(new Request.Get("/67"))))
                .isNull();
        assertThat(copies.replyTo(1, WholeRequests.encode(new Request.Get("/70"))))
                .hasSize(Long.BYTES + value.length());
    }
}
