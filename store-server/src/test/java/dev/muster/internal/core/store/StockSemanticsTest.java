package dev.muster.internal.core.store;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.testing.Client;
import dev.muster.internal.testing.Rig;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The corners of each operation: those copied from PyTorch's server, and its bugs that are not. */
class StockSemanticsTest {
    private final Rig rig = new Rig();
    private final Client writer = rig.client();
    private final Client reader = rig.client();

    @ParameterizedTest
    @CsvSource({"12abc,13", "' 12 ',13", "+5,6", "007,8", "1.9,2", "0x10,1", "9223372036854775807,-9223372036854775808"
    })
    void addReadsANumberAsStollDoes(String value, long sum) {
        writer.set("/n", value);
        assertThat(writer.add("/n", 1)).isEqualTo(sum);
    }

    @ParameterizedTest
    @ValueSource(strings = {"abc", "", " ", "- 1", "9223372036854775808"})
    void addOnAnythingElseClosesTheConnectionAndKeepsTheValue(String value) {
        writer.set("/n", value);
        assertThat(writer.call(new Request.Add("/n", 1))).isNull();
        assertThat(writer.refusal).isEqualTo(Refusal.NOT_A_NUMBER);
        reader.expect("/n", value);
    }

    @Test
    void aKeyCountsOnceItHasBeenPresent() {
        reader.await("/a", "/b", "/b", "/c");
        for (String key : List.of("/c", "/a")) {
            writer.set(key, "");
            writer.call(new Request.DeleteKey(key));
        }
        assertThat(reader.woke()).isFalse();
        writer.set("/b", "");
        assertThat(reader.woke()).isTrue();
        assertThat(reader.reply()).isNull();
    }

    @Test
    void itStillCountsAfterThousandsOfOtherDeletions() {
        reader.await("/a", "/0");
        for (int key = 0; key < 10_000; key++) {
            writer.set("/" + key, "");
            writer.call(new Request.DeleteKey("/" + key));
        }
        writer.set("/a", "");
        assertThat(reader.woke()).isTrue();
    }

    @Test
    void compareSetWakesOnlyWhenItCreates() {
        reader.await("/a");
        assertThat(writer.call(new Request.CompareSet("/a", Blob.of("x"), Blob.of("y"))))
                .isEqualTo(new Reply.Value(Blob.of("x")));
        assertThat(reader.woke()).isFalse();
        writer.call(new Request.CompareSet("/a", Blob.EMPTY, Blob.of("y")));
        assertThat(reader.woke()).isTrue();
    }

    @Test
    void noWakeUpFollowsACancellation() {
        reader.await("/a");
        assertThat(reader.call(new Request.CancelWait())).isEqualTo(Reply.Status.WAIT_CANCELLED);
        writer.set("/a", "");
        assertThat(reader.reply()).isNull();
    }

    @Test
    void aClientsNextRequestDropsItsWait() {
        for (Client client : List.of(rig.oldClient(), reader)) {
            client.await("/a");
            client.add("/n", 1);
            writer.set("/a", "");
            assertThat(client.reply()).isNull();
            writer.call(new Request.DeleteKey("/a"));
        }
    }

    @Test
    void anAddDoesNotReleaseABarrierEarly() {
        assertThat(reader.call(new Request.Barrier("/b", 3))).isNull();
        writer.add("/b", 1);
        assertThat(reader.woke()).isFalse();
        assertThat(writer.call(new Request.Barrier("/b", 3))).isEqualTo(Reply.Status.READY);
        assertThat(reader.woke()).isTrue();
    }

    @Test
    void poppersThatLoopTakeTurns() {
        List<Client> poppers = List.of(reader, rig.client());
        poppers.forEach(popper -> popper.await("/q"));
        for (int item = 0; item < 6; item++) {
            push(item);
            Client due = poppers.get(item % 2);
            assertThat(poppers.stream().filter(Client::woke)).containsExactly(due);
            assertThat(due.call(new Request.QueuePop("/q"))).isEqualTo(popped(item));
            due.await("/q");
        }
    }

    @Test
    void anItemIsKeptForThePopperThatWasWokenForIt() {
        reader.await("/q");
        push(1);
        Client thief = rig.client();
        assertThat(thief.call(new Request.QueuePop("/q"))).isNull();
        assertThat(reader.woke()).isTrue();
        assertThat(reader.call(new Request.QueuePop("/q"))).isEqualTo(popped(1));
        assertThat(thief.reply()).isEqualTo(new Reply.Popped(0, Blob.EMPTY));
    }

    @Test
    void aWaiterThatNeverPopsGivesTheItemUp() {
        Client popper = rig.client();
        reader.await("/q");
        popper.await("/q");
        push(1);
        assertThat(popper.woke()).isFalse();
        rig.pass(500);
        assertThat(popper.woke()).isTrue();
    }

    @Test
    void aWaitMayNameAQueueAndAKey() {
        push(1);
        reader.await("/q", "/a");
        writer.set("/a", "");
        assertThat(reader.woke()).isTrue();
    }

    @Test
    void aRepeatedReadSeesAChangedValue() {
        List<String> keys = List.of("/a", "/b");
        for (String value : List.of("1", "2")) {
            writer.call(new Request.MultiSet(keys, List.of(Blob.of("0"), Blob.of(value))));
            assertThat(reader.call(new Request.MultiGet(keys)))
                    .isEqualTo(new Reply.Values(List.of(Blob.of("0"), Blob.of(value))));
        }
    }

    @Test
    void waitersThatLeaveLeaveNothing() {
        reader.await("/a", "/b");
        writer.await("/a");
        reader.close();
        writer.close();
        assertThat(rig.driver.store().usedBytes()).isZero();
    }

    private void push(int item) {
        writer.call(new Request.QueuePush("/q", Blob.of("item" + item)));
    }

    private static Reply popped(int item) {
        return new Reply.Popped(1, Blob.of("item" + item));
    }
}
