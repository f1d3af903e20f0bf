package dev.muster.internal.cli;

import static dev.muster.internal.cli.HeapTrimmer.SMALL_HEAP_BYTES;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class HeapTrimmerTest {
    private long heapBytes;
    private boolean hasClients = true;
    private int collections;
    private final HeapTrimmer trimmer = new HeapTrimmer(() -> heapBytes, () -> hasClients, () -> collections++);

    @Test
    void aSmallHeapIsLeftAlone() {
        assertThat(collectsAt(SMALL_HEAP_BYTES)).isFalse();
        hasClients = false;
        assertThat(collectsAt(SMALL_HEAP_BYTES)).isFalse();
    }

    @Test
    void aBusyServerPausesOnlyWhenItsHeapHasDoubled() {
        long large = SMALL_HEAP_BYTES + 1;
        assertThat(collectsAt(large)).isTrue();
        assertThat(collectsAt(2 * large)).isFalse();
        assertThat(collectsAt(2 * large + 1)).isTrue();
    }

    @Test
    void aLargeHeapIsCollectedOnceAfterEachJob() {
        long large = 4 * SMALL_HEAP_BYTES;
        collectsAt(large);
        for (int job = 0; job < 2; job++) {
            hasClients = true;
            assertThat(collectsAt(large)).isFalse();
            hasClients = false;
            assertThat(collectsAt(large)).isTrue();
            assertThat(collectsAt(large)).isFalse();
        }
    }

    private boolean collectsAt(long bytes) {
        heapBytes = bytes;
        int before = collections;
        trimmer.look();
        return collections > before;
    }
}
