package dev.muster.internal.core.store;

import org.jspecify.annotations.Nullable;

/** A {@link StoreView} in the making. Only the store's thread may touch it. */
public interface PartialView {
    /** Looks at up to so many more connections. Returns the view after the last, and null until then. */
    @Nullable
    StoreView advance(int most);
}
