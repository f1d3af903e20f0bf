package dev.muster.it;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Where PyTorch's own server is wrong, and so cannot be the oracle. docs/reference/compatibility.md lists these. */
class StockBugsIT {
    private static final Lab shared = new Lab();
    private static MusterProcess muster;

    @RegisterExtension
    final Lab lab = new Lab();

    @BeforeAll
    static void start() {
        muster = shared.muster().start();
    }

    @AfterEach
    void forgetTheKeys() {
        muster.post("/api/v1/stores/default/reset");
    }

    @AfterAll
    static void stop() {
        shared.close();
    }

    @TorchTest
    void compareSetWakesAWaiterOnlyIfItCreatesTheKey(Torch torch) {
        Console waiter = blockedIn(torch, "store.get('key')", 1);
        Console writer = connect(torch);

        writer.run("store.compare_set('key', 'not there', 'wrong')");
        assertWaiters(1);
        writer.run("store.compare_set('key', '', 'right')");

        assertThat(waiter.value()).isEqualTo("b'right'");
    }

    @TorchTest(since = "2.12")
    void anAddDoesNotOpenABarrierEarly(Torch torch) {
        Console early = blockedIn(torch, "store.barrier('gate', 3)", 1);
        Console other = connect(torch);

        assertThat(other.run("store.add('gate', 1)")).isEqualTo("2");
        assertWaiters(1);
        other.run("store.barrier('gate', 3)");

        assertThat(early.value()).isEqualTo("None");
    }

    @TorchTest(since = "2.8")
    void poppersThatLoopTakeTurns(Torch torch) {
        Console first = blockedIn(torch, "[store.queue_pop('q') for _ in range(2)]", 1);
        Console second = blockedIn(torch, "[store.queue_pop('q') for _ in range(2)]", 2);
        Console producer = connect(torch);

        for (int item = 0; item < 4; item++) {
            assertWaiters(item < 3 ? 2 : 1);
            producer.run("store.queue_push('q', '%d')".formatted(item));
            eventually().until(() -> producer.run("store.queue_len('q')").equals("0"));
        }

        assertThat(first.value()).isEqualTo("[b'0', b'2']");
        assertThat(second.value()).isEqualTo("[b'1', b'3']");
    }

    @TorchTest(since = "2.8")
    void aFormerPopperIsNotWokenByTheNextPush(Torch torch) {
        Console popper = blockedIn(torch, "store.queue_pop('q')", 1);
        Console producer = connect(torch);
        producer.run("store.queue_push('q', 'item')");
        popper.value();
        popper.begin("store.get('key')");
        assertWaiters(1);

        producer.run("store.queue_push('q', 'item'); store.num_keys()");
        assertWaiters(1);
        producer.run("store.set('key', 'right')");

        assertThat(popper.value()).isEqualTo("b'right'");
    }

    @TorchTest(since = "2.8")
    void aWaitOnAQueueAndAKeyEndsWhenTheKeyComes(Torch torch) {
        Console writer = connect(torch);
        writer.run("store.queue_push('q', 'item'); store.num_keys()");
        Console waiter = blockedIn(torch, "store.wait(['q', 'key'])", 1);

        writer.run("store.set('key', '')");

        assertThat(waiter.value()).isEqualTo("None");
    }

    private Console blockedIn(Torch torch, String call, int waiters) {
        Console python = connect(torch);
        python.begin(call);
        assertWaiters(waiters);
        return python;
    }

    private static void assertWaiters(int count) {
        eventually()
                .untilAsserted(() -> assertThat(muster.metric("muster_waiters")).isEqualTo(count));
    }

    private Console connect(Torch torch) {
        Console python = lab.console(torch);
        python.run("store = connect(%d)".formatted(muster.port()));
        return python;
    }
}
