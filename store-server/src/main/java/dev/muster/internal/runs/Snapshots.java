package dev.muster.internal.runs;

import dev.muster.internal.runs.StoreView.Connection;
import dev.muster.internal.runs.StoreView.Role;
import dev.muster.internal.runs.StoreView.RunState;
import dev.muster.internal.runs.StoreView.Standing;
import dev.muster.internal.runs.StoreView.WaitKind;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Copies a store's state into one {@link StoreView} for a {@link Census}, and judges which members are stale: rule 6 of docs/runs.md. */
final class Snapshots {
    /** More than is ever shown. No budget counts the history, so it must not keep long prefixes. */
    static final int LONGEST_PREFIX = 300;

    private final Parts parts;
    private final Runs runs;
    private final Map<Run, Successor> successors = new HashMap<>();

    Snapshots(Parts parts, Runs runs) {
        this.parts = parts;
        this.runs = runs;
    }

    static StoreView.Run ofEnded(Run run, long nowMillis) {
        return view(run, RunState.ENDED, nowMillis, List.of(), false);
    }

    Connection ofOutsider(Session session) {
        Role role = session.isLauncher() ? Role.LAUNCHER : Role.CLIENT;
        return new Connection(session.worker(), role, Standing.JOINED, session.connectedAtMillis, waitOf(session));
    }

    Connection ofMember(Member member, Session session) {
        Run run = member.run;
        Successor successor = run.isOpen() ? null : successors.computeIfAbsent(run, this::successorOf);
        Session leader = member.founder.closed ? member.sessions.iterator().next() : member.founder;
        return new Connection(
                session.worker(member),
                session == leader ? Role.MEMBER : Role.CLONE,
                standingOf(member, successor),
                session.connectedAtMillis,
                waitIn(run, session));
    }

    StoreView of(
            Map<Run, List<Connection>> members,
            List<Connection> others,
            int connections,
            Collection<Launchers.Launch> launches,
            long joins) {
        List<StoreView.Run> live = new ArrayList<>();
        for (Run run : runs.live()) {
            if (run.isNumbered() && !run.members.isEmpty()) {
                live.add(ofLive(run, members.getOrDefault(run, List.of())));
            }
        }
        return new StoreView(
                nowMillis(),
                parts.settings().worldSize(),
                connections,
                parts.keyspaces().valueCount(),
                parts.budget().usedBytes(),
                live,
                runs.history(),
                runs.isHistoryCut(),
                others,
                launches.stream().map(launch -> ofLaunch(launch, joins)).toList());
    }

    private static StoreView.Launch ofLaunch(Launchers.Launch launch, long joins) {
        return new StoreView.Launch(
                KeyShapes.launcherId(launch.scope),
                KeyShapes.isElastic(launch.scope),
                launch.agents.stream().map(Session::worker).toList(),
                launch.assignedAtMillis,
                joins > launch.joinsWhenAssigned);
    }

    private long nowMillis() {
        return parts.timers().nowMillis();
    }

    private StoreView.Run ofLive(Run run, List<Connection> members) {
        Worker cause = run.ending == null ? null : run.ending.cause();
        boolean returned =
                cause != null && runs.processes.isInNewerRun(new ProcessId(cause.address(), cause.pid()), run);
        return view(run, stateOf(run, members), null, members, returned);
    }

    private RunState stateOf(Run run, List<Connection> members) {
        if (!run.isOpen()) {
            boolean anyStale = members.stream().anyMatch(member -> member.standing() == Standing.STALE);
            return anyStale ? RunState.STALE : RunState.DRAINING;
        }
        // The usual state of a big run, told without another walk through all its members.
        boolean quiet = run.formedAtMillis != null
                && members.stream()
                        .map(Connection::waiting)
                        .allMatch(wait -> wait == null || wait.kind() == WaitKind.OTHER);
        return quiet || runs.progress.looksWhole(run) ? RunState.RUNNING : RunState.FORMING;
    }

    private static StoreView.Run view(
            Run run, RunState state, @Nullable Long goneAtMillis, List<Connection> members, boolean causeReturned) {
        boolean forming = state == RunState.FORMING;
        return new StoreView.Run(
                run.number,
                run.lineage.scope.substring(0, Math.min(run.lineage.scope.length(), LONGEST_PREFIX)),
                state,
                run.openedAtMillis,
                run.formedAtMillis,
                run.ending,
                goneAtMillis,
                run.isOpen() ? Math.max(run.peakMembers, run.members.size()) : run.peakMembers,
                run.fenced,
                run.keys.valueCount(),
                members,
                state == RunState.ENDED ? List.of() : run.emptySeats.oldestFirst(),
                forming ? List.copyOf(run.duplicates) : List.of(),
                causeReturned);
    }

    /**
     * The newest run in which members have met, as it bears on an older one.
     *
     * @param anotherJob whether it is made of other processes, and not of this run's own after a re-init
     * @param graceOver whether a worker that sends no pid has had time to follow its peers there
     */
    private record Successor(boolean anotherJob, boolean graceOver, boolean full, Set<Integer> ranks) {}

    private @Nullable Successor successorOf(Run run) {
        Run newer = run.lineage.newestMet;
        if (newer == null || newer.serial <= run.serial || newer.metAtMillis == null) {
            return null;
        }
        boolean anotherJob = run.lineage.replacementOf(run) != null;
        Set<Integer> ranks = new HashSet<>();
        for (Member member : anotherJob ? List.<Member>of() : newer.members) {
            if (member.rank != null) {
                ranks.add(member.rank);
            }
        }
        Integer size = runs.progress.worldSize(newer);
        boolean graceOver = nowMillis() - newer.metAtMillis >= parts.settings().staleGraceMillis()
                && !(newer.isOpen() && runs.progress.waitsForWorld(newer));
        return new Successor(anotherJob, graceOver, size != null && newer.worldKeyUsers >= size, ranks);
    }

    private Standing standingOf(Member member, @Nullable Successor successor) {
        if (member.run.isOpen()) {
            return member.acted ? Standing.ACTIVE : Standing.JOINED;
        } else if (runs.processes.isInNewerRun(member.process, member.run)) {
            return Standing.MOVED_ON;
        } else if (successor == null || (!member.process.isKnown() && !successor.graceOver())) {
            return Standing.DRAINING;
        }
        // Where its peers have re-initialised, it is only late, until another process takes its place.
        boolean replaced = successor.anotherJob()
                || (member.acted && (successor.full() || successor.ranks().contains(member.rank)));
        return replaced ? Standing.STALE : Standing.DRAINING;
    }

    /** A connection with seats under several prefixes shows its wait in one of them. */
    private StoreView.@Nullable Wait waitIn(Run run, Session session) {
        StoreView.Wait wait = waitOf(session);
        if (wait == null) {
            return null;
        }
        KeyShape shape = session.blockage.shape();
        Member home =
                session.seat(shape.kind().lifetime == KeyShape.Lifetime.RUN ? shape.scope() : KeyShape.DEFAULT_SCOPE);
        return home == null || home.run == run || !home.run.isNumbered() ? wait : null;
    }

    private StoreView.@Nullable Wait waitOf(Session session) {
        Blockage blockage = session.blockage;
        String first = blockage.key();
        if (first == null || !blockage.isActive(nowMillis())) {
            return null;
        }
        String missing = session.waiter.missingKey();
        String key = missing != null ? missing : first;
        KeyShape shape = key.equals(first) ? blockage.shape() : parts.shapes().of(key, session);
        return new StoreView.Wait(
                key,
                blockage.keyCount(),
                kindOf(shape),
                shape.subgroup(),
                shape.isGloo() ? shape.index() : null,
                session.heldIn != null,
                blockage.sinceMillis());
    }

    private static WaitKind kindOf(KeyShape shape) {
        return switch (shape.kind()) {
            case GLOO_HOST, GLOO_ADDRESS -> WaitKind.GLOO_ADDRESS;
            case NCCL_ID, NCCL_ROOT_ID, NCCL_PAIR -> WaitKind.NCCL_ID;
            case BARRIER, BARRIER_PASSED -> WaitKind.INIT_BARRIER;
            case WORKER_COUNT -> WaitKind.WORKER_COUNT;
            default -> WaitKind.OTHER;
        };
    }
}
