package dev.muster.internal.core.limits;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;

/** Collections that forget their oldest entries, as a server or a command may run for months. */
public final class Recent {
    private Recent() {}

    public static <K, V> Map<K, V> map(int most) {
        return new LinkedHashMap<>() {
            @Override
            protected boolean removeEldestEntry(Map.Entry<K, V> eldest) {
                return size() > most;
            }
        };
    }

    public static <E> Set<E> set(int most) {
        return Collections.newSetFromMap(map(most));
    }
}
