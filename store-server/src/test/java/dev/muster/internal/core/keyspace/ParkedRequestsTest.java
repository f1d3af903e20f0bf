package dev.muster.internal.core.keyspace;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.time.Timers;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A wait for several keys, which stands in line for one of them at a time. */
class ParkedRequestsTest {
    private final Budget budget = new Budget(1 << 30, 1 << 30);
    private final Keyspaces spaces = new Keyspaces(budget, () -> {});
    private final Keyspace space = spaces.create();
    private final ParkedRequests parked = new ParkedRequests(spaces, new RepeatedReads(), budget, new Timers());

    @ParameterizedTest
    @ValueSource(strings = {"abc", "acb", "bac", "bca", "cab", "cba"})
    void inAnyOrderItNamesTheFirstMissingKeyAndEndsWithTheLast(String order) {
        List<String> missing = new ArrayList<>(List.of("a", "b", "c"));
        assertThat(await(1, List.copyOf(missing))).isFalse();

        for (String key : keysOf(order)) {
            assertThat(parked.firstMissingKey(parked.of(1))).isEqualTo(missing.get(0));
            assertThat(parked.nextAnswer()).isNull();
            set(key);
            missing.remove(key);
        }

        assertThat(parked.nextAnswer().reply()).isEqualTo(Reply.Status.READY);
        assertThat(parked.of(1)).isNull();
    }

    @ParameterizedTest
    @ValueSource(strings = {"abc", "acb", "bac", "bca", "cab", "cba"})
    void aKeyCountsOnceItHasBeenPresent(String order) {
        await(1, List.of("a", "b", "c"));

        for (String key : keysOf(order)) {
            assertThat(parked.nextAnswer()).isNull();
            set(key);
            space.delete(key);
            parked.removed(space, key);
        }

        assertThat(parked.nextAnswer().reply()).isEqualTo(Reply.Status.READY);
        assertThat(budget.usedBytes()).isZero();
    }

    @Test
    void anAllGatherLooksKeysUpALinearNumberOfTimes() {
        int ranks = 500;
        int[] lookups = {0};
        List<String> keys = new AbstractList<>() {
            @Override
            public String get(int index) {
                lookups[0]++;
                return "key" + index;
            }

            @Override
            public int size() {
                return ranks;
            }
        };

        for (int rank = 0; rank < ranks; rank++) {
            set("key" + rank);
            await(rank, keys);
        }

        assertThat(Stream.generate(parked::nextAnswer).takeWhile(Objects::nonNull))
                .hasSize(ranks - 1);
        assertThat(lookups[0]).isLessThan(20 * ranks);
    }

    @Test
    void equalListsArePaidForOnceWhetherOrNotTheyAreOneObject() {
        List<String> keys = IntStream.range(0, 1000).mapToObj(i -> "key" + i).toList();
        await(1, keys);
        long first = budget.usedBytes();
        await(2, keys);
        long forTheSame = budget.usedBytes() - first;
        await(3, new ArrayList<>(keys));

        assertThat(budget.usedBytes()).isEqualTo(first + 2 * forTheSame);
        assertThat(forTheSame).isLessThan(first / 100);
    }

    private boolean await(long connection, List<String> keys) {
        return parked.await(connection, new LocatedKeys(keys, List.of(space)), Budget.Need.ORDINARY);
    }

    private static List<String> keysOf(String letters) {
        return letters.chars().mapToObj(Character::toString).toList();
    }

    private void set(String key) {
        space.set(key, Blob.EMPTY, Budget.Need.ORDINARY);
        parked.written(space, key);
    }
}
