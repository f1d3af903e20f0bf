package dev.muster.internal.core.store;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.LocatedKeys;
import dev.muster.internal.core.runs.KeyLocator;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.runs.Publishers;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.torch.KeyClassifier;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.internal.core.torch.KeyShape.Lifetime;
import dev.muster.protocol.Blob;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Sends each key to the keyspace whose lifetime it shares. */
final class KeyRouter {
    private final KeyClassifier classifier;
    private final KeyLocator locator;
    /** Stands in for the keys of a connection that was fenced half way through a list. */
    private final Keyspace nowhere;

    // A cache for the list that all ranks of an all-gather send. It never changes an answer.
    private WeakReference<@Nullable List<String>> lastList = new WeakReference<>(null);
    private boolean lastListIsPlain;

    KeyRouter(KeyClassifier classifier, KeyLocator locator, Keyspace nowhere) {
        this.classifier = classifier;
        this.nowhere = nowhere;
        this.locator = locator;
    }

    KeyUse use(Session session, String key, Action action) {
        return new KeyUse(session, key, classifier.shapeOf(key, session), action);
    }

    /**
     * Returns one use for each key. If all keys are of one kind that belongs to no run or launch, only the first key's
     * use is returned, because no rule looks at such keys one by one.
     */
    List<KeyUse> uses(Session session, List<String> keys, Action action) {
        KeyUse first = use(session, keys.get(0), action);
        if (keys.size() == 1 || arePlain(session, keys, first.shape())) {
            return List.of(first);
        }
        return keys.stream().map(key -> use(session, key, action)).toList();
    }

    Keyspace locate(KeyUse use) {
        return locator.locate(use);
    }

    void awaited(KeyUse use) {
        locator.awaited(use);
    }

    void publishing(KeyUse use, Blob value) {
        if (Publishers.areConcernedWith(use)) {
            locator.publishing(use, value);
        }
    }

    void comparedAndSet(KeyUse use) {
        if (use.shape().lifetime() == Lifetime.LAUNCH) {
            locator.launcherWrote(use);
        }
    }

    boolean isHeld(List<KeyUse> uses) {
        return locator.isHeld(uses);
    }

    List<Keyspace> visibleTo(Session session) {
        return locator.visibleTo(session);
    }

    LocatedKeys locate(List<String> keys, List<KeyUse> uses) {
        if (uses.size() == 1) {
            return new LocatedKeys(keys, List.of(locate(uses.get(0))));
        }
        List<Keyspace> spaces = locateEach(uses);
        // Locating a later key may have moved the connection to another run, so locate the earlier keys again.
        return new LocatedKeys(keys, spaces.size() == 1 ? spaces : locateEach(uses));
    }

    private List<Keyspace> locateEach(List<KeyUse> uses) {
        List<Keyspace> spaces = new ArrayList<>(uses.size());
        boolean allInOne = true;
        for (KeyUse use : uses) {
            Keyspace space = use.session().has(Trait.CLOSED) ? nowhere : locate(use);
            allInOne &= spaces.isEmpty() || space == spaces.get(0);
            spaces.add(space);
        }
        return allInOne ? List.of(spaces.get(0)) : spaces;
    }

    @SuppressWarnings("ReferenceEquality") // The decoder hands out one object for a list that repeats.
    private boolean arePlain(Session session, List<String> keys, KeyShape first) {
        if (keys == lastList.get() && !session.isBefore22()) {
            return lastListIsPlain;
        }
        boolean plain = first.lifetime() != Lifetime.RUN && first.lifetime() != Lifetime.LAUNCH;
        for (int i = 1; plain && i < keys.size(); i++) {
            plain = classifier.shapeOf(keys.get(i), session).kind() == first.kind();
        }
        // An old release's shapes depend on what that connection did before.
        if (!session.isBefore22()) {
            lastList = new WeakReference<>(keys);
            lastListIsPlain = plain;
        }
        return plain;
    }
}
