package dev.muster.it.faults;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.protocol.Request;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * One partition, seen by two servers: it is longer than one's {@code --dead-after}, and just shorter than the other's.
 * The kernel ends it, so its length does not depend on how busy the machine is.
 */
@Slow
class DeadHostIT {
    private static final String PARTITION = """
            table ip partition {
                set cut { type ipv4_addr; flags timeout; elements = { 10.77.0.1 timeout 7s }; }
                chain in { type filter hook input priority 0; ip saddr @cut counter drop; }
                chain out { type filter hook output priority 0; ip daddr @cut drop; }
            }
            """;

    @RegisterExtension
    final Lab lab = new Lab();

    @Execution(ExecutionMode.CONCURRENT)
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSilentHostIsFoundAfterDeadAfterAndAShorterPartitionLosesNothing(boolean nio) throws IOException {
        Network network = lab.network();
        MusterProcess impatient = start("2s", nio, network);
        MusterProcess patient = start("8s", nio, network);
        Console lost = rank(1, impatient, network.workerHost());
        Console kept = rank(1, patient, network.workerHost());
        List<Console> ranks =
                List.of(lost, kept, rank(0, impatient, network.storeHost()), rank(0, patient, network.storeHost()));
        ranks.forEach(Console::value);
        // Its reply is sent into the partition, where no keepalive probe is.
        Console waiter = new Console(lab.consoleCommand(Torch.newest()).on(network.workerHost()));
        waiter.begin("connect(%d, '10.77.0.1', 600).get('news')".formatted(patient.port()));
        eventually().until(() -> patient.metric("muster_waiters") == 1);
        Command nft = lab.command(Requires.program("nft")).on(network.workerHost());
        Path rules = Files.writeString(lab.directory().resolve("partition.nft"), PARTITION);

        nft.args("-f", rules).output();
        ranks.get(3).run("connect(%d).add('news', 7)".formatted(patient.port()));

        impatient.process().awaitLine("run 1 closed");
        assertThat(impatient.metric("muster_workers")).isEqualTo(1);
        assertThat(waiter.value()).isEqualTo("b'7'");
        assertThat(kept.run("store.add('n', 1)")).isEqualTo("1");
        assertThat(lost.fail("store.add('n', 1)")).matches(Reports.CLOSED);
        assertThat(patient.metric("muster_workers")).isEqualTo(2);
        assertThat(patient.log()).doesNotContain("closed");
        assertThat(nft.args("list", "ruleset").output()).containsPattern("counter packets [1-9]");
    }

    /** The frozen rank's kernel still answers, for longer than it takes to drop a reader whose buffers stay full. */
    @Execution(ExecutionMode.CONCURRENT)
    @Test
    void aFrozenProcessIsNotADeadHost() throws IOException {
        Requires.that(isLinux511OrLater(), "Linux 5.11 or later, which times a full window out");
        MusterProcess muster = lab.muster("--dead-after", "1s").start();
        Console frozen = lab.console(Torch.newest());
        frozen.run(
                "store = connect(%d); store.set('large', bytes(16 << 20)); store.add('n', 1)".formatted(muster.port()));
        frozen.process().signal("STOP");

        try (Peer clock = Peer.greeted(muster.socketAddress())) {
            clock.send(new Request.Get("/large"));
            clock.readLong();
            eventually().until(() -> muster.metric("muster_connections") < 2);
        }

        frozen.process().signal("CONT");
        assertThat(frozen.run("store.add('n', 1)")).isEqualTo("2");
    }

    private MusterProcess start(String deadAfter, boolean nio, Network network) {
        return lab.muster("--dead-after", deadAfter)
                .jvm("-Dio.netty.transport.noNative=" + nio)
                .on(network.storeHost())
                .start();
    }

    private static boolean isLinux511OrLater() {
        String[] parts = System.getProperty("os.version").split("\\D+", -1);
        return Integer.parseInt(parts[0]) * 1000 + Integer.parseInt(parts[1]) >= 5011;
    }

    private Console rank(int rank, MusterProcess muster, Host host) {
        Console python = new Console(lab.consoleCommand(Torch.newest())
                .env(muster.agentEnv())
                .rank(rank, 2)
                .on(host));
        python.begin("dist.init_process_group('gloo'); store = dist.distributed_c10d._get_default_store()");
        return python;
    }
}
