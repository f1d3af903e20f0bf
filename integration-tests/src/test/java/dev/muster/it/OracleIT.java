package dev.muster.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Store;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** PyTorch's own server is the specification: a real client must see no difference. */
class OracleIT {
    private static final int SEED = Integer.getInteger("oracle.seed", 1);
    private static final int STEPS = Integer.getInteger("oracle.steps", 1000);

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(since = "1.8", differs = true)
    void musterAnswersAsPyTorchsServerDoes(Torch torch) {
        Child oracle = compare(torch, lab.stockStore(torch), lab.muster().start());

        oracle.awaitSuccess();
        String summary = oracle.awaitLine("SAME after");
        System.out.println(torch + ", seed " + SEED + ": " + summary.substring(0, summary.indexOf(':')));
        assertThat(summary.split("[:,] ?", -1)).containsAll(expectedCalls(torch));
    }

    @Test
    void soItDoesOnTheNioTransport() {
        Torch torch = Torch.newest();
        Store muster = lab.muster().jvm("-Dio.netty.transport.noNative=true").start();

        assertThat(compare(torch, lab.stockStore(torch), muster).awaitSuccess()).contains("SAME after");
    }

    @Test
    void theOracleNoticesASingleStrayKey() {
        Torch torch = Torch.newest();
        Store tampered = lab.stockStore(torch);
        lab.console(torch).run("connect(%d).add('stray', 1)".formatted(tampered.port()));

        Child oracle = compare(torch, lab.stockStore(torch), tampered);

        assertThat(oracle.awaitExit()).isEqualTo(1);
        assertThat(oracle.output()).contains("DIFFERENT");
    }

    private Child compare(Torch torch, Store expected, Store actual) {
        return lab.python(torch, "oracle.py", expected.port(), actual.port(), SEED, STEPS)
                .start();
    }

    private static List<String> expectedCalls(Torch torch) {
        List<String> calls = new ArrayList<>(
                List.of("set", "get", "add", "wait", "delete_key", "num_keys", "timeout", "closed", "blocked wait"));
        if (torch.atLeast("1.9")) {
            calls.add("compare_set");
        }
        if (torch.atLeast("1.13")) {
            calls.add("blocked get");
        }
        if (torch.atLeast("2.1")) {
            calls.addAll(List.of("append", "multi_get", "multi_set"));
        }
        if (torch.atLeast("2.3")) {
            calls.add("check");
        }
        if (torch.atLeast("2.8")) {
            calls.addAll(List.of("clone", "queue_push", "queue_pop", "queue_len", "blocked queue_pop"));
        }
        if (torch.atLeast("2.10")) {
            calls.add("list_keys");
        }
        if (torch.atLeast("2.12")) {
            calls.addAll(List.of("barrier", "blocked barrier"));
        }
        return calls;
    }
}
