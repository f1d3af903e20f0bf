package dev.muster.internal.core.store;

import dev.muster.internal.core.keyspace.ParkedRequest;
import dev.muster.internal.core.keyspace.ParkedRequests;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.runs.WaitTracker;
import dev.muster.internal.core.runs.rules.StaleRule;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Role;
import dev.muster.internal.core.store.StoreView.Standing;
import dev.muster.internal.core.store.StoreView.Wait;
import dev.muster.internal.core.store.StoreView.WaitKind;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyClassifier;
import dev.muster.internal.core.torch.KeyShape;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Describes connections for one {@link StoreView}. It changes nothing in the store. */
final class ConnectionViews {
    private final Sessions sessions;
    private final Runs runs;
    private final ParkedRequests parked;
    private final KeyClassifier classifier;
    private final Timers timers;
    /** Cached for each run, because working it out looks at all of a run's members. */
    private final Map<Run, Boolean> graceIsOver = new HashMap<>();

    ConnectionViews(Sessions sessions, Runs runs, ParkedRequests parked, KeyClassifier classifier, Timers timers) {
        this.sessions = sessions;
        this.runs = runs;
        this.parked = parked;
        this.classifier = classifier;
        this.timers = timers;
    }

    Connection ofOutsider(Session session, boolean isLauncher) {
        return new Connection(
                session.worker(),
                isLauncher ? Role.LAUNCHER : Role.CLIENT,
                Standing.JOINED,
                session.connectedAtMillis(),
                waitOf(session));
    }

    Connection ofMember(Session session, Member member, Run run) {
        Role role = member.founder() == session.id() || runs.leaderOf(member) == session ? Role.MEMBER : Role.CLONE;
        return new Connection(
                session.worker(member),
                role,
                standingOf(session, member, run),
                session.connectedAtMillis(),
                waitIn(run, session));
    }

    private Standing standingOf(Session session, Member member, Run run) {
        if (run.isOpen()) {
            return member.hasFormed() || session.hasUsedGroupKeys() ? Standing.ACTIVE : Standing.JOINED;
        } else if (StaleRule.hasMovedOn(member.process(), run, sessions)) {
            return Standing.MOVED_ON;
        }
        boolean stale = StaleRule.isStale(member, runs, sessions)
                && (member.process().isKnown()
                        || graceIsOver.computeIfAbsent(
                                run, closed -> StaleRule.isGraceOver(closed, runs, timers.nowMillis())));
        return stale ? Standing.STALE : Standing.DRAINING;
    }

    /** A connection that is a member under several prefixes shows its wait in one of them. */
    private @Nullable Wait waitIn(Run run, Session session) {
        Wait wait = waitOf(session);
        if (wait == null) {
            return null;
        }
        KeyShape shape = session.waiting().shape();
        Member home =
                session.member(shape.lifetime() == KeyShape.Lifetime.RUN ? shape.prefix() : KeyShape.DEFAULT_PREFIX);
        return home == null || home.runId() == run.id() || runs.of(home).number() == 0 ? wait : null;
    }

    @Nullable
    Wait waitOf(Session session) {
        WaitTracker waiting = session.waiting();
        String first = waiting.key();
        if (first == null || !waiting.isActive(timers.nowMillis())) {
            return null;
        }
        ParkedRequest request = waiting.isParked() ? parked.of(session.id()) : null;
        String key = request == null ? first : parked.firstMissingKey(request);
        KeyShape shape = key.equals(first) ? waiting.shape() : classifier.shapeOf(key, session);
        boolean held = request != null && request.kind() == ParkedRequest.Kind.HELD_WAIT;
        return new Wait(
                key,
                waiting.keyCount(),
                kindOf(shape),
                shape.subgroup(),
                shape.isGloo() ? shape.rank() : null,
                held,
                waiting.sinceMillis());
    }

    private static WaitKind kindOf(KeyShape shape) {
        return switch (shape.kind()) {
            case GLOO_HOST, GLOO_ADDRESS -> WaitKind.GLOO_ADDRESS;
            case GROUP_ID, PAIR_ID -> WaitKind.NCCL_ID;
            case BARRIER, BARRIER_PASSED -> WaitKind.INIT_BARRIER;
            case WORKER_COUNT -> WaitKind.WORKER_COUNT;
            default -> WaitKind.OTHER;
        };
    }
}
