package dev.muster.internal.core.keyspace;

import java.util.List;

/**
 * The keys of one request, and where each lives.
 *
 * @param spaces one for each key, or a single one if all keys live there
 */
public record LocatedKeys(List<String> keys, List<Keyspace> spaces) {
    public static LocatedKeys of(String key, Keyspace space) {
        return new LocatedKeys(List.of(key), List.of(space));
    }

    public int size() {
        return keys.size();
    }

    public String key(int index) {
        return keys.get(index);
    }

    public Keyspace space(int index) {
        return spaces.get(spaces.size() == 1 ? 0 : index);
    }
}
