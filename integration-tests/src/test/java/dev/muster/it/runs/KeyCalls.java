package dev.muster.it.runs;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;

/** Writes random calls on application keys. It tracks which keys exist, so that no {@code get} waits for ever. */
final class KeyCalls {
    /** Most resemble a key of PyTorch's, and none is one. */
    private static final List<String> SPELLINGS = List.of(
            "epoch",
            "0",
            "0/0",
            "0/1",
            "0/0/1",
            "1:2",
            "rank_1",
            "init",
            "/step",
            "a b//c",
            "worker/3",
            "default_pg_step",
            "shards/cpu/0/1",
            "logs/torchelastic/path",
            "store_based_barrier_key",
            "my_exception_dump");

    /** Where a store's keys lie. The default store's prefix depends on how the group was given its store. */
    enum Prefix {
        NONE,
        ENV_GROUP,
        STORE_GROUP
    }

    private record Key(Prefix prefix, String name) {}

    private final SplittableRandom chance;
    private final List<String> names;
    private final Set<Key> present = new HashSet<>();
    private final Set<Key> unsure = new HashSet<>();

    KeyCalls(SplittableRandom chance) {
        this.chance = chance;
        // With few names, most calls meet an earlier one's key.
        names = chance.ints(2, 0, SPELLINGS.size()).mapToObj(SPELLINGS::get).toList();
    }

    String next(String store, Prefix prefix) {
        Key key = new Key(prefix, names.get(chance.nextInt(names.size())));
        int kind = unsure.remove(key) ? 0 : chance.nextInt(6);
        if (kind >= 4 && present.contains(key)) {
            return "%s.get('%s')".formatted(store, key.name());
        } else if (kind == 3) {
            return "%s.check(['%s'])".formatted(store, key.name());
        }
        present.add(key);
        return kind == 0
                ? "put(%s, '%s', '%d')".formatted(store, key.name(), 100 * chance.nextInt(1, 100))
                : "%s.add('%s', 1)".formatted(store, key.name());
    }

    void storeDied() {
        present.clear();
        unsure.clear();
    }

    /** PyTorch's store still has the default store's keys, and Muster has not. Each is set before it is read again. */
    void groupStartedClean() {
        present.stream().filter(key -> key.prefix() != Prefix.NONE).forEach(unsure::add);
    }
}
