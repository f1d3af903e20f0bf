package dev.muster.internal.web.api;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.diagnosis.WaitGroup;
import org.jspecify.annotations.Nullable;

/** What is waited for. */
record WaitJson(String key, String kind, @Nullable String group, boolean held, long sinceMillis) {
    /** The wait of one connection. */
    record One(
            @JsonUnwrapped WaitJson subject,
            int keyCount,
            @Nullable Integer awaitedRank) {
        static One of(StoreView.Wait wait) {
            return new One(WaitJson.of(wait), wait.keyCount(), wait.awaitedRank());
        }
    }

    /** Waits for keys that differ only in their numbers. */
    record Folded(
            @JsonUnwrapped WaitJson oldest,
            long distinctKeys,
            int waiterCount,
            String rankRanges,
            String awaitedRankRanges) {
        static Folded of(WaitGroup waits) {
            return new Folded(
                    WaitJson.of(waits.oldest()),
                    waits.distinctKeys(),
                    waits.workers().size(),
                    Json.ranges(Ranks.of(waits.workers())),
                    Json.ranges(waits.awaitedRanks()));
        }
    }

    private static WaitJson of(StoreView.Wait wait) {
        return new WaitJson(
                Text.key(wait.key()),
                Json.label(wait.kind()),
                wait.group() == null ? null : Text.key(wait.group()),
                wait.held(),
                wait.sinceMillis());
    }
}
