package dev.muster.internal.core.runs;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.torch.GlooAddress;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.internal.core.torch.KeyShape.Kind;
import dev.muster.protocol.Blob;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Who has lately published addresses and ids in one run, inferred or declared. It finds each kind of {@link Mistake} in
 * them once, and changes no answer.
 */
public final class Publishers {
    /** A group's ranks publish at about one time, so the latest are enough. */
    private static final int MOST_ENTRIES = 512;

    private static final int ENTRY_BYTES = 256;
    private static final int LONGEST_KEY = 256;

    /**
     * One worker sets one key of its run.
     *
     * @param seat tells the run's workers apart
     * @param again whether the key is there already
     */
    public record Publication(
            long run, KeyUse use, Blob value, long seat, Worker worker, boolean again, long atMillis) {}

    private record Writer(long seat, Worker worker) {}

    /** Of one gloo group: its first rank to publish, the first from another address, and the first on loopback. */
    private record Spread(
            Worker first,
            @Nullable Worker elsewhere,
            @Nullable Worker onLoopback) {}

    private final Budget budget;
    private final Map<String, Writer> subgroupKeys = new LinkedHashMap<>();
    private final Map<String, Spread> groups = new LinkedHashMap<>();
    private boolean foundShared;
    private boolean foundLoopback;

    public Publishers(Budget budget) {
        this.budget = budget;
    }

    /**
     * Whether the key is an address or id worth checking. Groups under a foreign prefix are skipped, because they may
     * have different ranks and be formed many times.
     */
    public static boolean areConcernedWith(KeyUse use) {
        Kind kind = use.shape().kind();
        return (kind == Kind.GLOO_ADDRESS || kind == Kind.GROUP_ID)
                && use.shape().prefix().equals(KeyShape.DEFAULT_PREFIX)
                && use.key().length() <= LONGEST_KEY;
    }

    /** Returns the mistake that it shows, if any. */
    public @Nullable Mistake note(Publication published) {
        Mistake shared = foundShared ? null : sharedSubgroup(published);
        foundShared |= shared != null;
        if (foundShared || foundLoopback) {
            // Once two subgroups have one name, their ranks would pass for each other's peers.
            return shared;
        }
        Mistake loopback = loopbackAddress(published);
        foundLoopback = loopback != null;
        return loopback;
    }

    public void clear() {
        subgroupKeys.keySet().forEach(key -> budget.charge(-costOf(key)));
        groups.keySet().forEach(name -> budget.charge(-costOf(name)));
        subgroupKeys.clear();
        groups.clear();
    }

    private @Nullable Mistake sharedSubgroup(Publication published) {
        String subgroup = published.use.shape().subgroup();
        // Only a subgroup named by a counter is checked. Hashed names, and names that a split derives from its parent,
        // can rightly be used again.
        if (subgroup == null || !KeyShape.isCountedName(subgroup)) {
            return null;
        }
        Worker second = published.worker;
        Writer first = put(subgroupKeys, published.use.key(), new Writer(published.seat, second));
        if (first == null || !published.again || first.seat == published.seat) {
            return null;
        }
        // Without an agent, a process that connects anew gets another seat.
        boolean returned = second.host() == null
                && second.pid() != null
                && second.process().equals(first.worker.process())
                && (second.rank() == null || first.worker.rank() == null);
        return returned
                ? null
                : new Mistake.SharedSubgroup(published.run, subgroup, first.worker, second, published.atMillis);
    }

    private @Nullable Mistake loopbackAddress(Publication published) {
        KeyShape shape = published.use.shape();
        if (shape.kind() != Kind.GLOO_ADDRESS) {
            return null;
        }
        Worker worker = published.worker;
        String group = Objects.requireNonNullElse(shape.subgroup(), "");
        Spread known = groups.getOrDefault(group, new Spread(worker, null, null));
        Worker first = known.first;
        Worker elsewhere =
                known.elsewhere == null && !worker.address().equals(first.address()) ? worker : known.elsewhere;
        Worker onLoopback =
                known.onLoopback == null && GlooAddress.isLoopback(published.value) ? worker : known.onLoopback;
        put(groups, group, new Spread(first, elsewhere, onLoopback));
        if (elsewhere == null || onLoopback == null) {
            return null;
        }
        Worker peer = onLoopback.address().equals(first.address()) ? elsewhere : first;
        return new Mistake.LoopbackAddress(published.run, onLoopback, peer, published.atMillis);
    }

    private <V> @Nullable V put(Map<String, V> entries, String key, V value) {
        V old = entries.put(key, value);
        if (old == null) {
            budget.charge(costOf(key));
        }
        if (entries.size() > MOST_ENTRIES) {
            String oldest = entries.keySet().iterator().next();
            entries.remove(oldest);
            budget.charge(-costOf(oldest));
        }
        return old;
    }

    private static long costOf(String key) {
        return ENTRY_BYTES + (long) key.length();
    }

    public void writeTo(StateWriter out) {
        out.each(subgroupKeys.entrySet(), entry -> {
            out.text(entry.getKey()).number(entry.getValue().seat);
            entry.getValue().worker.writeTo(out);
        });
        out.each(groups.entrySet(), entry -> {
            Spread spread = entry.getValue();
            spread.first.writeTo(out.text(entry.getKey()));
            out.optional(spread.elsewhere, worker -> worker.writeTo(out));
            out.optional(spread.onLoopback, worker -> worker.writeTo(out));
        });
        out.flag(foundShared).flag(foundLoopback);
    }

    public void readFrom(StateReader in) {
        in.each(() -> subgroupKeys.put(in.text(), new Writer(in.number(), Worker.read(in))));
        in.each(() -> groups.put(
                in.text(),
                new Spread(Worker.read(in), in.optional(() -> Worker.read(in)), in.optional(() -> Worker.read(in)))));
        foundShared = in.flag();
        foundLoopback = in.flag();
    }
}
