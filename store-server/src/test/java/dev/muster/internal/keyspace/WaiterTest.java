package dev.muster.internal.keyspace;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.limits.Budget;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A wait for several keys, which stands in line for one of them at a time. */
class WaiterTest {
    private final Keyspaces shared = new Keyspaces(Budget.forServer(1 << 30), new Timers(0), 1024, 16);
    private final Keyspace space = shared.create();
    private final List<Reply> answers = new ArrayList<>();
    private final Waiter waiter = new Waiter(shared, answers::add);

    @ParameterizedTest
    @ValueSource(strings = {"abc", "acb", "bac", "bca", "cab", "cba"})
    void inAnyOrderItNamesTheFirstMissingKeyAndEndsWithTheLast(String order) {
        List<String> missing = new ArrayList<>(List.of("a", "b", "c"));
        assertThat(waiter.await(List.copyOf(missing), space)).isNull();

        for (String key : keysOf(order)) {
            assertThat(waiter.missingKey()).isEqualTo(missing.get(0));
            assertThat(answers).isEmpty();
            set(key);
            missing.remove(key);
        }

        assertThat(answers).containsExactly(Reply.Status.READY);
        assertThat(waiter.missingKey()).isNull();
    }

    @ParameterizedTest
    @ValueSource(strings = {"abc", "acb", "bac", "bca", "cab", "cba"})
    void aKeyCountsOnceItHasBeenPresent(String order) {
        waiter.await(List.of("a", "b", "c"), space);

        for (String key : keysOf(order)) {
            assertThat(answers).isEmpty();
            set(key);
            space.delete(key);
        }

        assertThat(answers).containsExactly(Reply.Status.READY);
    }

    @Test
    void anAllGatherLooksKeysUpALinearNumberOfTimes() {
        int ranks = 500;
        List<String> keys = IntStream.range(0, ranks).mapToObj(i -> "key" + i).toList();
        int[] lookups = {0};
        Locator counting = key -> {
            lookups[0]++;
            return space;
        };

        for (String key : keys) {
            set(key);
            new Waiter(shared, answers::add).await(keys, counting);
        }

        assertThat(answers).hasSize(ranks - 1);
        assertThat(lookups[0]).isLessThan(10 * ranks);
    }

    private static List<String> keysOf(String letters) {
        return letters.chars().mapToObj(Character::toString).toList();
    }

    private void set(String key) {
        space.set(key, Blob.EMPTY, Budget.Need.ORDINARY);
    }
}
