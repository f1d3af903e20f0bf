package dev.muster.internal.runs;

import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One worker's seat in one run: a connection, with the clones that follow it. Moving on makes a new seat. */
final class Member {
    final Run run;
    final long serial;
    final ProcessId process;
    final Session founder;
    final Set<Session> sessions = new UsuallyOne<>(LinkedHashSet::new);

    @Nullable
    Integer rank;
    /** It has used a group key. Polling the dump signal does not count. */
    boolean acted;
    /** It has read a peer's formation key, had its own read, or arrived at an init barrier. */
    boolean exchanged;

    boolean usedFormationKey;
    boolean setGlooHost;

    @Nullable
    Session firstToUseWorldKey;

    @Nullable
    Session atWorldBarrier;

    /** The formation keys that go with it if it leaves before it has exchanged. */
    private Set<String> unreadKeys = Set.of();

    Member(Run run, long serial, Session founder) {
        this.run = run;
        this.serial = serial;
        this.process = founder.process;
        this.founder = founder;
    }

    Worker worker() {
        return founder.worker(this);
    }

    boolean isPresent() {
        return !sessions.isEmpty();
    }

    void markExchanged() {
        exchanged = true;
        unreadKeys = Set.of();
    }

    void published(String key) {
        if (!exchanged) {
            if (unreadKeys.isEmpty()) {
                unreadKeys = new HashSet<>(2);
            }
            unreadKeys.add(key);
        }
    }

    void unpublished(String key) {
        if (!unreadKeys.isEmpty()) {
            unreadKeys.remove(key);
        }
    }

    Set<String> unreadKeys() {
        return Set.copyOf(unreadKeys);
    }
}
