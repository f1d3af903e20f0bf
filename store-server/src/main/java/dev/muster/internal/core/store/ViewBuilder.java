package dev.muster.internal.core.store;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.lifetimes.Jobs;
import dev.muster.internal.core.lifetimes.Launch;
import dev.muster.internal.core.lifetimes.Launches;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.runs.Departure;
import dev.muster.internal.core.runs.Duplicate;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Lineage;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Mistakes;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.RunState;
import dev.muster.internal.core.runs.RunSummary;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.runs.rules.StaleRule;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Phase;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.internal.core.torch.LauncherKeys;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Makes a {@link StoreView} a few connections at a time, so that a big store can serve its clients in between. Each
 * connection is shown once, as it was at its turn. Those that come meanwhile are left out.
 */
final class ViewBuilder implements PartialView {
    private final ConnectionViews connections;
    private final Sessions sessions;
    private final Runs runs;
    private final Jobs jobs;
    private final Launches launches;
    private final Mistakes mistakes;
    private final Keyspaces keyspaces;
    private final Budget budget;
    private final Timers timers;
    private final List<Session> roll;
    private final Map<Run, List<Connection>> members = new HashMap<>();
    private final List<Connection> others = new ArrayList<>();
    private int next;

    ViewBuilder(
            ConnectionViews connections,
            Sessions sessions,
            Runs runs,
            Jobs jobs,
            Launches launches,
            Mistakes mistakes,
            Keyspaces keyspaces,
            Budget budget,
            Timers timers) {
        this.connections = connections;
        this.sessions = sessions;
        this.runs = runs;
        this.jobs = jobs;
        this.launches = launches;
        this.mistakes = mistakes;
        this.keyspaces = keyspaces;
        this.budget = budget;
        this.timers = timers;
        this.roll = new ArrayList<>(sessions.all());
    }

    @Override
    public @Nullable StoreView advance(int most) {
        for (int end = next + Math.min(most, roll.size() - next); next < end; next++) {
            Session session = roll.get(next);
            if (session.has(Session.Trait.SPOKE) && !session.has(Session.Trait.CLOSED)) {
                add(session);
            }
        }
        return next < roll.size() ? null : finish();
    }

    private void add(Session session) {
        boolean shown = false;
        for (Member member : session.members()) {
            Run run = runs.of(member);
            if (run.number() > 0 && !isBystander(session, run)) {
                members.computeIfAbsent(run, unused -> new ArrayList<>())
                        .add(connections.ofMember(session, member, run));
                shown = true;
            }
        }
        if (!shown) {
            others.add(connections.ofOutsider(session, launches.isAgent(session)));
        }
    }

    /** A client that counts itself has a seat, in case it turns out to be a rank. Until then it is not shown as a worker. */
    private static boolean isBystander(Session session, Run run) {
        // In an open run, one that has used only the default store is most likely a rank of a lazy backend.
        boolean neverFormed = !run.isOpen() && !session.hasFormed() && session.has(Session.Trait.USED_DEFAULT_STORE);
        return (session.isBystander() || neverFormed) && !run.exchanges().hasFormed(session.process());
    }

    private StoreView finish() {
        List<StoreView.Run> live = new ArrayList<>();
        List<RunSummary> ended = new ArrayList<>(runs.history());
        for (Run run : runs.live()) {
            if (run.number() == 0 || run.members().isEmpty()) {
                continue;
            }
            Ending ending = run.ending();
            if (ending != null && run.members().stream().allMatch(member -> isBystander(runs.leaderOf(member), run))) {
                ended.add(run.summary(ending.atMillis()));
            } else {
                live.add(ofLive(run));
            }
        }
        if (ended.size() > runs.history().size()) {
            ended.sort(Comparator.comparingLong(RunSummary::number));
        }

        return new StoreView(
                timers.nowMillis(),
                false,
                runs.settings().worldSize(),
                jobs.speakers(),
                keyspaces.valueCount(),
                budget.usedBytes(),
                live,
                ended.stream()
                        .map(run -> of(run, Phase.ENDED, 0, List.of(), List.of(), List.of(), false, null, null, null))
                        .toList(),
                runs.isHistoryCut(),
                others,
                launches.current().stream()
                        .map(launch -> ofLaunch(launch, null, sessions, runs.joins()))
                        .toList(),
                mistakes.all());
    }

    private StoreView.Run ofLive(Run run) {
        List<Connection> its = members.getOrDefault(run, List.of());
        Phase phase = phaseOf(run, its);
        Ending ending = run.ending();
        Worker cause = ending == null ? null : ending.cause();
        Keyspace defaultStore = run.defaultStore();
        Lineage.Successor rival = StaleRule.rivalOf(run, runs);
        return of(
                run.summary(null),
                phase,
                run.keys().valueCount() + (defaultStore == null ? 0L : defaultStore.valueCount()),
                its,
                run.emptySeats(),
                phase == Phase.FORMING ? run.duplicates() : List.of(),
                cause != null && hasReturned(cause, run),
                rival == null ? null : rival.number(),
                hasUnreadId(run) ? run.exchanges().progressAtMillis() : null,
                null);
    }

    /** Without gloo, only an id shows who rank 0 is. */
    private static boolean hasUnreadId(Run run) {
        return !run.exchanges().hasMet()
                && !run.exchanges().hasOpening(KeyShape.GLOO_OPENINGS)
                && run.members().stream().anyMatch(member -> Objects.equals(member.rank(), 0));
    }

    /** It has re-initialised, or has only destroyed its group. Another rank that shares its pid does not count. */
    private boolean hasReturned(Worker cause, Run run) {
        return sessions.newestOf(cause.process(), session -> {
                    Member member = session.member(run.prefix());
                    return member == null || member.runId() > run.id();
                })
                != null;
    }

    static StoreView.Run of(
            RunSummary run,
            Phase phase,
            long keys,
            List<Connection> members,
            List<Departure> emptySeats,
            List<Duplicate> duplicates,
            boolean causeReturned,
            @Nullable Long rival,
            @Nullable Long idUnreadSinceMillis,
            @Nullable Roster roster) {
        return new StoreView.Run(
                run.number(),
                run.prefix(),
                phase,
                run.openedAtMillis(),
                run.formedAtMillis(),
                run.ending(),
                run.goneAtMillis(),
                run.ending() != null
                        ? run.peakMembers()
                        : Math.max(run.peakMembers(), (int) members.stream()
                                .filter(one -> one.role() == StoreView.Role.MEMBER)
                                .count()),
                run.fenced(),
                keys,
                members,
                emptySeats,
                duplicates,
                causeReturned,
                rival,
                idUnreadSinceMillis,
                roster);
    }

    private Phase phaseOf(Run run, List<Connection> its) {
        if (!run.isOpen()) {
            return its.stream().anyMatch(member -> member.standing() == StoreView.Standing.STALE)
                    ? Phase.STALE
                    : Phase.DRAINING;
        }
        // The usual state of a big run, told without another walk through all its members.
        boolean quiet = run.state() == RunState.FORMED
                && its.stream()
                        .map(Connection::waiting)
                        .allMatch(wait -> wait == null || wait.kind() == StoreView.WaitKind.OTHER);
        return quiet || runs.looksWhole(run) ? Phase.RUNNING : Phase.FORMING;
    }

    static StoreView.Launch ofLaunch(Launch launch, @Nullable String endpoint, Sessions sessions, long joins) {
        Map<Worker, Integer> ranks = new LinkedHashMap<>();
        for (long agent : launch.agents()) {
            Integer rank = launch.nodes().rankOf(agent);
            if (rank != null) {
                ranks.put(sessions.get(agent).worker(), rank);
            }
        }
        return new StoreView.Launch(
                LauncherKeys.idOf(launch.prefix()),
                LauncherKeys.isElastic(launch.prefix()),
                launch.agents().stream()
                        .map(agent -> sessions.get(agent).worker())
                        .toList(),
                launch.announcedAtMillis(),
                joins > launch.joinsWhenAnnounced(),
                launch.adoption() == Launch.Adoption.PASSED_OVER,
                new StoreView.Nodes(
                        endpoint,
                        ranks,
                        launch.nodes().counted(),
                        launch.nodes().shortSinceMillis()));
    }
}
