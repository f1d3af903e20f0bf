package dev.muster.internal.core.store;

import static dev.muster.internal.core.torch.KeyShape.DEFAULT_PREFIX;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.lifetimes.Jobs;
import dev.muster.internal.core.lifetimes.Launches;
import dev.muster.internal.core.runs.KeyLocator;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Placement;
import dev.muster.internal.core.runs.Recorder;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.internal.core.torch.KeyShape.Kind;
import dev.muster.internal.core.torch.KeyShape.Lifetime;
import dev.muster.protocol.Blob;
import java.util.ArrayList;
import java.util.List;

/** Locates keys for connections that say nothing of themselves, by the runs and jobs inferred from their traffic. */
final class InferredKeys implements KeyLocator {
    private final boolean inferRuns;
    private final Runs runs;
    private final Placement placement;
    private final Recorder recorder;
    private final Jobs jobs;
    private final Launches launches;

    InferredKeys(boolean inferRuns, Runs runs, Placement placement, Recorder recorder, Jobs jobs, Launches launches) {
        this.inferRuns = inferRuns;
        this.runs = runs;
        this.placement = placement;
        this.recorder = recorder;
        this.jobs = jobs;
        this.launches = launches;
    }

    @Override
    public Keyspace locate(KeyUse use) {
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

    @Override
    public void publishing(KeyUse use, Blob value) {
        recorder.publishing(use, value);
    }

    @Override
    public void launcherWrote(KeyUse use) {
        launches.wrote(use);
    }

    @Override
    public boolean isHeld(List<KeyUse> uses) {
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
    @Override
    public List<Keyspace> visibleTo(Session session) {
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
}
