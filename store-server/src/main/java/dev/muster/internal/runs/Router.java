package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Keyspace;
import dev.muster.internal.keyspace.Locator;
import dev.muster.internal.runs.KeyShape.Kind;
import dev.muster.internal.runs.KeyShape.Lifetime;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Sends each key to the keyspace whose lifetime it shares. */
final class Router {
    private final KeyShapes shapes;
    private final boolean inferRuns;
    private final Job job;
    private final Launchers launchers;
    private final Runs runs;
    private final RunRules rules;

    private WeakReference<@Nullable List<String>> lastList = new WeakReference<>(null);
    private @Nullable KeyShape lastListShape;

    Router(Parts parts, Job job, Launchers launchers, Runs runs, RunRules rules) {
        this.shapes = parts.shapes();
        this.inferRuns = parts.settings().inferRuns();
        this.job = job;
        this.launchers = launchers;
        this.runs = runs;
        this.rules = rules;
    }

    KeyShape shapeOf(Session session, String key) {
        return shapes.of(key, session);
    }

    /** Applies the rules to this use of the key, and returns where the key then lives. */
    Keyspace place(Session session, String key, KeyShape shape, Access access) {
        Kind kind = shape.kind();
        if (kind != Kind.DUMP_SIGNAL) {
            session.blockage.turnTo(key, shape);
        }
        if (kind.lifetime == Lifetime.STORE) {
            return placeLasting(session, kind, access);
        }
        if (kind == Kind.RPC || kind.lifetime == Lifetime.LAUNCHER || (!inferRuns && shape.isFormation())) {
            job.used(session);
            rules.stepAside(session);
        }
        if (session.isBefore22()) {
            Exchanges.wentOn(session, shape);
        }
        if (!inferRuns || kind.lifetime == Lifetime.JOB) {
            session.usedApplicationKeys = true;
            return session.applicationKeys.space;
        }
        return kind.lifetime == Lifetime.RUN
                ? rules.place(session, key, shape, access).keys
                : launchers.place(session, key, shape, access, rules.joins());
    }

    /** Places every key, and returns a keyspace if they all live in one. */
    Locator place(Session session, List<String> keys, Access access) {
        KeyShape common = commonShape(session, keys);
        if (common != null) {
            return place(session, keys.get(0), common, access);
        }
        for (String key : keys) {
            place(session, key, shapeOf(session, key), access);
        }
        return key -> locate(session, shapeOf(session, key));
    }

    /** The one shape of all the keys, if they have one that needs no rule applied key by key. */
    @Nullable
    @SuppressWarnings("ReferenceEquality") // The decoder hands out one object for a list that repeats.
    KeyShape commonShape(Session session, List<String> keys) {
        if (keys == lastList.get() && !session.isBefore22()) {
            return lastListShape;
        }
        KeyShape common = keys.isEmpty() ? null : shapeOf(session, keys.get(0));
        for (int i = 1; common != null && i < keys.size(); i++) {
            common = common.equals(shapeOf(session, keys.get(i))) ? common : null;
        }
        if (common != null && (common.isFormation() || isAdoptable(common))) {
            common = null;
        }
        // An old release's shapes depend on what that connection did before.
        if (!session.isBefore22()) {
            lastList = new WeakReference<>(keys);
            lastListShape = common;
        }
        return common;
    }

    /** Where a key lives that was placed before. It applies no rule. */
    Keyspace locate(Session session, KeyShape shape) {
        Lifetime lifetime = shape.kind().lifetime;
        if (lifetime == Lifetime.STORE) {
            return job.lasting;
        }
        Keyspace space = null;
        if (lifetime == Lifetime.RUN) {
            Member member = session.seat(shape.scope());
            space = member == null ? null : member.run.keys;
        } else if (lifetime == Lifetime.LAUNCHER) {
            space = launchers.locate(session, shape);
        }
        return space != null ? space : session.applicationKeys.space;
    }

    /** Its own runs, and the open runs that it would join. */
    List<Keyspace> visibleTo(Session session) {
        List<Keyspace> visible = new ArrayList<>(launchers.visibleTo(session));
        visible.add(job.lasting);
        visible.add(session.applicationKeys.space);
        session.seats().forEach(member -> visible.add(member.run.keys));
        for (Run run : runs.live()) {
            if (run.isOpen() && session.seat(run.lineage.scope) == null) {
                visible.add(run.keys);
            }
        }
        return visible;
    }

    private Keyspace placeLasting(Session session, Kind kind, Access access) {
        if (kind == Kind.WORKER_COUNT && access == Access.COUNT) {
            if (inferRuns) {
                rules.counted(session);
            }
            session.counted = true;
        } else if (kind == Kind.WORKER_COUNT && access == Access.FETCH) {
            // Only a master reads the count, and on PyTorch's own store the keys die with it.
            job.used(session);
        }
        return job.lasting;
    }

    private static boolean isAdoptable(KeyShape shape) {
        return shape.kind() == Kind.WORKERS_ADDRESS || shape.kind() == Kind.WORKERS_PORT;
    }
}
