package dev.muster.internal.core.store;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.DeclaredRun;
import dev.muster.internal.core.declared.Directory;
import dev.muster.internal.core.declared.Participant;
import dev.muster.internal.core.declared.Rendezvous;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.runs.Departure;
import dev.muster.internal.core.runs.Mistakes;
import dev.muster.internal.core.runs.RunSummary;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Phase;
import dev.muster.internal.core.store.StoreView.Role;
import dev.muster.internal.core.store.StoreView.Standing;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyClassifier;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Makes the {@link StoreView} of a job's store, a few declarations at a time. Each is shown as one connection. */
final class DeclaredView implements PartialView {
    private final ConnectionViews connections;
    private final Directory directory;
    private final Sessions sessions;
    private final Mistakes mistakes;
    private final Keyspaces keyspaces;
    private final Budget budget;
    private final Timers timers;
    private final List<Participant> roll;
    private final Map<Long, List<Connection>> members = new HashMap<>();
    private final List<Connection> others = new ArrayList<>();
    private int next;

    DeclaredView(
            ConnectionViews connections,
            Directory directory,
            Sessions sessions,
            Mistakes mistakes,
            Keyspaces keyspaces,
            Budget budget,
            Timers timers) {
        this.connections = connections;
        this.directory = directory;
        this.sessions = sessions;
        this.mistakes = mistakes;
        this.keyspaces = keyspaces;
        this.budget = budget;
        this.timers = timers;
        this.roll = directory.participants();
    }

    @Override
    public @Nullable StoreView advance(int most) {
        for (int end = next + Math.min(most, roll.size() - next); next < end; next++) {
            add(roll.get(next));
        }
        return next < roll.size() ? null : finish();
    }

    private void add(Participant participant) {
        DeclaredRun run = directory.run(participant.run());
        if (run != null) {
            members.computeIfAbsent(run.number(), unused -> new ArrayList<>())
                    .add(describe(participant, Role.MEMBER, standingOf(participant, run)));
        } else if (!participant.sessions().isEmpty()) {
            boolean isLauncher = participant.declaration().role() == Declaration.Role.LAUNCHER;
            others.add(describe(participant, isLauncher ? Role.LAUNCHER : Role.CLIENT, Standing.JOINED));
        }
    }

    private Connection describe(Participant participant, Role role, Standing standing) {
        StoreView.Wait wait = participant.isReady()
                ? participant.sessions().stream()
                        .map(id -> connections.waitOf(sessions.get(id)))
                        .filter(Objects::nonNull)
                        .findFirst()
                        .orElse(null)
                : new StoreView.Wait(
                        KeyClassifier.WORKER_COUNT_KEY,
                        1,
                        StoreView.WaitKind.WORKER_COUNT,
                        null,
                        null,
                        true,
                        participant.declaredAtMillis());
        return new Connection(participant.worker(), role, standing, participant.declaredAtMillis(), wait);
    }

    private Standing standingOf(Participant rank, DeclaredRun run) {
        Rendezvous rendezvous = directory.rendezvousOf(rank);
        if (run.isOpen()) {
            return run.isFormed() ? Standing.ACTIVE : Standing.JOINED;
        } else if (rendezvous.runs().stream().anyMatch(newer -> newer.number() > run.number() && newer.hasHad(rank))) {
            return Standing.MOVED_ON;
        }
        return run.hasLostARank() && rendezvous.newestFullRun() > run.number() ? Standing.STALE : Standing.DRAINING;
    }

    private StoreView finish() {
        List<StoreView.Launch> launches = directory.allRendezvous().stream()
                .flatMap(rendezvous -> rendezvous.launches().current().stream()
                        .map(launch -> ViewBuilder.ofLaunch(
                                launch, rendezvous.address().endpoint(), sessions, directory.joins())))
                .toList();
        return new StoreView(
                timers.nowMillis(),
                true,
                null,
                sessions.all().size(),
                keyspaces.valueCount(),
                budget.usedBytes(),
                directory.runs().stream().map(this::ofLive).toList(),
                directory.history().stream()
                        .map(ended -> of(ended.summary(), Phase.ENDED, 0, List.of(), List.of(), ended.roster()))
                        .toList(),
                directory.isHistoryCut(),
                others,
                launches,
                mistakes.all());
    }

    private StoreView.Run ofLive(DeclaredRun run) {
        List<Connection> its = members.getOrDefault(run.number(), List.of());
        List<Departure> empty = run.emptySeats();
        Phase phase;
        if (run.isOpen()) {
            phase = run.isFormed() && empty.isEmpty() ? Phase.RUNNING : Phase.FORMING;
        } else {
            phase = its.stream().anyMatch(member -> member.standing() == Standing.STALE) ? Phase.STALE : Phase.DRAINING;
        }
        return of(run.summary(null), phase, run.keys().valueCount(), its, empty, run.roster());
    }

    private static StoreView.Run of(
            RunSummary run,
            Phase phase,
            long keys,
            List<Connection> members,
            List<Departure> emptySeats,
            Roster roster) {
        return ViewBuilder.of(run, phase, keys, members, emptySeats, List.of(), false, null, null, roster);
    }
}
