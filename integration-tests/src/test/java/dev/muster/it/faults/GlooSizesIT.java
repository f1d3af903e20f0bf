package dev.muster.it.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.it.support.Wait;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.StoreClient;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The sizes by which docs/server/limits.md and the warning of {@code --world-size} reckon. */
class GlooSizesIT {
    private static final int BYTES_PER_RANK = 8192;
    private static final long BYTES_BESIDE_ADDRESS = 640;
    private static final long BYTES_PER_RECENT_KEY = 300;

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(
            only = {"1.9", "2.1", "2.4", "2.14"},
            with = {"2", "5"},
            differs = true)
    void realGroupsTakeWhatTheManualSays(Torch torch, String size) {
        int worldSize = Integer.parseInt(size);
        long address = torch.atLeast("2.4") ? 154 + 8L * worldSize : 136L * (worldSize - 1);
        long most = address + (torch.atLeast("2.4") ? 1 : 2) * BYTES_BESIDE_ADDRESS;
        MusterProcess muster = lab.muster().start();
        Command rank = lab.consoleCommand(torch).env(muster.agentEnv());
        List<Console> ranks = IntStream.range(0, worldSize)
                .mapToObj(number -> new Console(rank.rank(number, worldSize)))
                .toList();
        String store = "dist.distributed_c10d._get_default_store()";

        runOnAll(ranks, "dist.init_process_group('gloo'); dist.barrier()");
        long oneGroup = bytes(muster);
        runOnAll(ranks, "groups = [dist.new_group() for _ in range(10)]; dist.barrier()");

        assertThat(ranks.get(0).run("len(%s.get('%s'))".formatted(store, torch.atLeast("2.1") ? "cpu//0/0" : "0/0/0")))
                .isEqualTo(Long.toString(address));
        assertThat(oneGroup).isLessThan(worldSize * (BYTES_PER_RANK + most));
        long recent = BYTES_PER_RECENT_KEY * (worldSize + 1);
        assertThat((bytes(muster) - oneGroup) / 10).isBetween(address * worldSize, most * worldSize + recent);
    }

    /** Bare sockets publish addresses of the real size, as no test machine holds so many real ranks. */
    @ParameterizedTest
    @CsvSource({"512, 128m, 15", "2304, 256m, 1"})
    void asManyGroupsFitAsTheWarningSays(int worldSize, String heap, int groups) throws IOException {
        MusterProcess muster = lab.muster("--world-size", worldSize)
                .jvm("-Xmx" + heap, "-XX:+UseG1GC")
                .fullSpeed()
                .start();
        assertThat(muster.process().awaitLine("under gloo")).contains("has room for " + groups + " ");
        Blob address = Blob.of(new byte[154 + 8 * worldSize]);
        List<StoreClient> ranks = new ArrayList<>();
        try {
            for (int rank = 0; rank < worldSize; rank++) {
                StoreClient client = StoreClient.open(muster.socketAddress(), Dialect.V2_2, Wait.PATIENCE);
                ranks.add(client);
                client.greet(rank + 1);
                client.add("init/", 1);
                for (int group = 0; group < groups; group++) {
                    client.set("/default_pg/0//" + (group == 0 ? "" : group + "//") + "cpu//0/" + rank, address);
                }
                assertThat(client.add("/published", 1)).isEqualTo(rank + 1);
            }

            assertThat(bytes(muster)).isGreaterThan((154 + 8L * worldSize) * worldSize * groups);
            assertThat(muster.metric("muster_refusals_total")).isZero();
        } finally {
            for (StoreClient client : ranks) {
                client.close();
            }
        }
    }

    private static void runOnAll(List<Console> ranks, String code) {
        ranks.forEach(rank -> rank.begin(code));
        ranks.forEach(Console::value);
    }

    private static long bytes(MusterProcess muster) {
        return muster.getJson("/api/v1/stores/default?limit=0").path("bytes").asLong();
    }
}
