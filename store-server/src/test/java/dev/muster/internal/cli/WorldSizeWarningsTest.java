package dev.muster.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.cli.WorldSizeWarnings.Room;
import java.util.List;
import org.junit.jupiter.api.Test;

class WorldSizeWarningsTest {
    private static final long MIB = 1 << 20;
    private static final long AMPLE = Long.MAX_VALUE;

    private static List<String> atHeap(long heapBytes, int worldSize) {
        return WorldSizeWarnings.of(worldSize, new Room(AMPLE, Integer.MAX_VALUE, heapBytes / 5 * 2, AMPLE));
    }

    @Test
    void theImagesHeapHoldsNoGlooGroupOf2304Ranks() {
        assertThat(atHeap(128 * MIB, 2304))
                .containsExactly("--world-size 2304 under gloo: each group of all ranks takes 42.2 MiB, so a store of"
                        + " 51.2 MiB has room for 0 (up to PyTorch 2.1: 691.0 MiB, room for 0). If the job makes more"
                        + " gloo groups, raise the Java heap, --max-bytes or --max-store-bytes");
    }

    @Test
    void aJobThatFitsWithFewGroupsIsToldHowMany() {
        assertThat(atHeap(128 * MIB, 512))
                .singleElement()
                .asString()
                .contains("gloo", "takes 2.4 MiB", "has room for 15 ", "34.6 MiB, room for 1)");
    }

    @Test
    void aJobWithAmpleRoomDrawsNoWarning() {
        assertThat(atHeap(128 * MIB, 1)).isEmpty();
        assertThat(atHeap(128 * MIB, 256)).isEmpty();
        assertThat(atHeap(8192 * MIB, 2304)).isEmpty();
    }

    @Test
    void ranksThatFitUnderNoBackendAreToldSo() {
        assertThat(atHeap(128 * MIB, 8192)).first().asString().contains("64.0 MiB under any backend");
        assertThat(atHeap(128 * MIB, Integer.MAX_VALUE)).last().asString().contains("has room for 0 ");
    }

    @Test
    void eachLimitOnConnectionsIsNamedOnceItIsPassed() {
        Room room = new Room(400, 400, AMPLE, 200);

        assertThat(WorldSizeWarnings.of(200, room)).isEmpty();
        assertThat(WorldSizeWarnings.of(201, room))
                .satisfiesExactly(
                        files -> assertThat(files).contains("402 connections", "ulimit -n"),
                        flag -> assertThat(flag).contains("--max-connections is 400"),
                        backlog -> assertThat(backlog).contains("net.core.somaxconn (200)"));
    }
}
