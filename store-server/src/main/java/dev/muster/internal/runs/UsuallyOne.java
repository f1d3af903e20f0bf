package dev.muster.internal.runs;

import java.util.AbstractSet;
import java.util.Collections;
import java.util.Iterator;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A set that is one small object until it holds two items. Each rank has several such sets, and real ones would be a
 * quarter of its memory. Its iterators do not remove.
 */
public final class UsuallyOne<T> extends AbstractSet<T> {
    private final Supplier<Set<T>> whenMore;
    private @Nullable T only;
    private @Nullable Set<T> all;

    /** The supplier makes the real set, which decides the order. */
    public UsuallyOne(Supplier<Set<T>> whenMore) {
        this.whenMore = whenMore;
    }

    @Override
    public boolean add(T item) {
        if (all != null) {
            return all.add(item);
        } else if (only == null) {
            only = item;
            return true;
        } else if (only.equals(item)) {
            return false;
        }
        all = whenMore.get();
        all.add(only);
        only = null;
        return all.add(item);
    }

    @Override
    public boolean remove(@Nullable Object item) {
        if (all != null) {
            return all.remove(item);
        }
        boolean held = contains(item);
        only = held ? null : only;
        return held;
    }

    @Override
    public boolean contains(@Nullable Object item) {
        return all != null ? all.contains(item) : only != null && only.equals(item);
    }

    @Override
    public void clear() {
        only = null;
        all = null;
    }

    @Override
    public int size() {
        return all != null ? all.size() : only == null ? 0 : 1;
    }

    @Override
    public Iterator<T> iterator() {
        if (all != null) {
            return Collections.unmodifiableSet(all).iterator();
        }
        return only == null
                ? Collections.emptyIterator()
                : Collections.singleton(only).iterator();
    }
}
