package dev.muster.internal.store;

import static dev.muster.internal.torch.KeyShape.DEFAULT_PREFIX;

import dev.muster.internal.keyspace.Keyspace;
import dev.muster.internal.keyspace.LocatedKeys;
import dev.muster.internal.lifetimes.Jobs;
import dev.muster.internal.lifetimes.Launches;
import dev.muster.internal.runs.KeyUse;
import dev.muster.internal.runs.KeyUse.Action;
import dev.muster.internal.runs.Member;
import dev.muster.internal.runs.Placement;
import dev.muster.internal.runs.Recorder;
import dev.muster.internal.runs.Run;
import dev.muster.internal.runs.Runs;
import dev.muster.internal.runs.Session;
import dev.muster.internal.runs.Session.Trait;
import dev.muster.internal.torch.KeyClassifier;
import dev.muster.internal.torch.KeyShape;
import dev.muster.internal.torch.KeyShape.Kind;
import dev.muster.internal.torch.KeyShape.Lifetime;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Sends each key to the keyspace whose lifetime it shares. */
final class KeyRouter {
    private final KeyClassifier classifier;
    private final boolean inferRuns;
    private final Runs runs;
    private final Placement placement;
    private final Recorder recorder;
    private final Jobs jobs;
    private final Launches launches;
    // A cache for the list that all ranks of an all-gather send. It never changes an answer.
    private WeakReference<@Nullable List<String>> lastList = new WeakReference<>(null);
    private boolean lastListIsPlain;

    KeyRouter(
            KeyClassifier classifier,
            boolean inferRuns,
            Runs runs,
            Placement placement,
            Recorder recorder,
            Jobs jobs,
            Launches launches) {
        this.classifier = classifier;
        this.inferRuns = inferRuns;
        this.runs = runs;
        this.placement = placement;
        this.recorder = recorder;
        this.jobs = jobs;
        this.launches = launches;
    }

    KeyUse use(Session session, String key, Action action) {
        return new KeyUse(session, key, classifier.shapeOf(key, session), action);
    }

    /** One use for each key, or only the first's if they are all of one plain kind, to which no rule applies key by key. */
    List<KeyUse> uses(Session session, List<String> keys, Action action) {
        KeyUse first = use(session, keys.get(0), action);
        if (keys.size() == 1 || arePlain(session, keys, first.shape())) {
            return List.of(first);
        }
        return keys.stream().map(key -> use(session, key, action)).toList();
    }

    /** Applies the rules to this use of the key, and returns where the key then lives. It may fence the connection. */
    Keyspace locate(KeyUse use) {
        Session session = use.session();
        KeyShape shape = use.shape();
        if (shape.kind() != Kind.FAILURE_SIGNAL) {
            session.waiting().turnTo(use.key(), shape);
        }
        if (shape.lifetime() == Lifetime.STORE) {
            return locateLasting(use);
        } else if (session.isBefore22()) {
            recorder.wentOn(session, shape);
            // Up to 1.13 an address is known by its name only while its group forms, but it stays the run's afterwards.
            Member member = shape.lifetime() == Lifetime.RUN ? null : session.member(DEFAULT_PREFIX);
            if (member != null && runs.of(member).keys().hasValue(use.key())) {
                return runs.of(member).keys();
            }
        }
        boolean ofNoMember =
                shape.kind() == Kind.RPC || shape.lifetime() == Lifetime.LAUNCH || (!inferRuns && shape.isFormation());
        if (ofNoMember && !use.isObserving()) {
            jobs.usedByAGroup(session);
            if (!session.has(Trait.STEPPED_ASIDE)) {
                session.mark(Trait.STEPPED_ASIDE);
                placement.stepAside(session);
            }
        }
        if (!inferRuns || shape.lifetime() == Lifetime.JOB) {
            session.mark(Trait.USED_APPLICATION_KEY);
            return jobs.keysOf(session);
        } else if (shape.lifetime() == Lifetime.LAUNCH) {
            if (shape.kind() == Kind.ROLE_INFO && use.action() == Action.SET) {
                jobs.attemptBegins();
            }
            return launches.locate(use);
        }
        return shape.lifetime() == Lifetime.RUN ? locateInRun(use) : locateInDefaultStore(use);
    }

    LocatedKeys locate(List<String> keys, List<KeyUse> uses) {
        if (uses.size() == 1) {
            return new LocatedKeys(keys, List.of(locate(uses.get(0))));
        }
        List<Keyspace> spaces = locateEach(uses);
        // A later key may have moved the connection on, and the earlier ones with it.
        return new LocatedKeys(keys, spaces.size() == 1 ? spaces : locateEach(uses));
    }

    /** Whether a rule holds back the reply to this wait, which has just been located. */
    boolean isHeld(List<KeyUse> uses) {
        for (KeyUse use : uses) {
            Member member = use.shape().lifetime() == Lifetime.RUN
                    ? use.session().member(use.shape().prefix())
                    : null;
            if (member != null && placement.holds(use, runs.of(member))) {
                return true;
            }
        }
        return false;
    }

    /** Its own runs, and the newest under every other prefix. */
    List<Keyspace> visibleTo(Session session) {
        List<Keyspace> visible =
                new ArrayList<>(List.of(jobs.lasting(), jobs.keysOf(session), jobs.defaultStoreOf(session)));
        visible.addAll(launches.visibleTo(session));
        for (Run run : runs.live()) {
            Member member = session.member(run.prefix());
            if (member != null ? member.runId() == run.id() : runs.newest(run.prefix()) == run) {
                visible.add(run.keys());
            }
        }
        return visible;
    }

    private List<Keyspace> locateEach(List<KeyUse> uses) {
        List<Keyspace> spaces = new ArrayList<>(uses.size());
        boolean allInOne = true;
        for (KeyUse use : uses) {
            Keyspace space = use.session().has(Trait.CLOSED) ? jobs.lasting() : locate(use);
            allInOne &= spaces.isEmpty() || space == spaces.get(0);
            spaces.add(space);
        }
        return allInOne ? List.of(spaces.get(0)) : spaces;
    }

    private Keyspace locateInRun(KeyUse use) {
        Run run = placement.place(use);
        if (run != null) {
            return run.keys();
        }
        // A visitor that finds no run only reads, and its waits are placed again once there is one.
        return jobs.defaultStoreOf(use.session());
    }

    private Keyspace locateInDefaultStore(KeyUse use) {
        Session session = use.session();
        if (!session.has(Trait.USED_DEFAULT_STORE)) {
            placement.usesDefaultStore(session);
            session.mark(Trait.USED_DEFAULT_STORE);
        }
        if (session.has(Trait.COUNTED)
                && session.member(DEFAULT_PREFIX) != null
                && use.shape().viaRendezvous()) {
            jobs.usedByAGroup(session);
        }
        jobs.usesDefaultStore(session);
        return jobs.defaultStoreOf(session);
    }

    private Keyspace locateLasting(KeyUse use) {
        Session session = use.session();
        if (use.shape().kind() == Kind.WORKER_COUNT && use.action() == Action.COUNT) {
            session.mark(Trait.COUNTED);
            placement.counted(session);
            jobs.counted(session);
        } else if (use.shape().kind() == Kind.WORKER_COUNT && use.action() == Action.FETCH && !use.isObserving()) {
            // Only a master reads the count, and on PyTorch's own store the keys die with it.
            jobs.usedByAGroup(session);
        }
        return jobs.lasting();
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
