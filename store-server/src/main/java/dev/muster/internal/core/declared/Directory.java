package dev.muster.internal.core.declared;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.lifetimes.Launches;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.runs.FollowUp;
import dev.muster.internal.core.runs.RunSummary;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.time.Timers;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Keeps a job's rendezvous, runs and participants, and charges each to the budget. {@link DeclaredPlacement} decides. */
public final class Directory {
    private static final int PARTICIPANT_BYTES = 768;
    private static final int RENDEZVOUS_BYTES = 2048;
    private static final int RUN_BYTES = 1024;

    /** The history is not charged to the budget, so only its newest runs keep their lists of ranks. */
    private static final int MOST_REMEMBERED_RANKS = 256;

    public record EndedRun(RunSummary summary, Roster roster) {}

    private final Sessions sessions;
    private final Keyspaces spaces;
    private final Budget budget;
    private final Timers timers;
    private final Consumer<FollowUp> later;
    private final Consumer<EndedRun> whenEnded;
    private final Map<Declaration.Address, Rendezvous> rendezvous = new LinkedHashMap<>();
    private final Map<Long, DeclaredRun> runs = new LinkedHashMap<>();
    private final Map<Integer, Map<Integer, Participant>> byAgent = new LinkedHashMap<>();
    private final Map<Long, Participant> bySession = new HashMap<>();
    private final List<EndedRun> history = new ArrayList<>();
    private boolean historyCut;
    private long lastRun;
    private long joins;

    public Directory(
            Sessions sessions,
            Keyspaces spaces,
            Budget budget,
            Timers timers,
            Consumer<FollowUp> later,
            Consumer<EndedRun> whenEnded) {
        this.sessions = sessions;
        this.spaces = spaces;
        this.budget = budget;
        this.timers = timers;
        this.later = later;
        this.whenEnded = whenEnded;
    }

    public Collection<Rendezvous> allRendezvous() {
        return Collections.unmodifiableCollection(rendezvous.values());
    }

    /** Oldest first. */
    public Collection<DeclaredRun> runs() {
        return Collections.unmodifiableCollection(runs.values());
    }

    public List<Participant> participants() {
        return byAgent.values().stream().flatMap(its -> its.values().stream()).toList();
    }

    public List<EndedRun> history() {
        return List.copyOf(history);
    }

    public boolean isHistoryCut() {
        return historyCut;
    }

    /** How many ranks have ever been seated. */
    public long joins() {
        return joins;
    }

    public @Nullable DeclaredRun run(long number) {
        return runs.get(number);
    }

    /** Zero if it is in none. */
    public long runOf(Participant.Id id) {
        Participant participant = find(id);
        return participant == null ? 0 : participant.run();
    }

    public List<Long> runsOf(int agent) {
        return ofAgent(agent).stream()
                .map(Participant::run)
                .filter(run -> run != 0)
                .distinct()
                .toList();
    }

    public Rendezvous rendezvousOf(Participant participant) {
        return rendezvousAt(participant.declaration().address());
    }

    Rendezvous rendezvousAt(Declaration.Address address) {
        return Objects.requireNonNull(rendezvous.get(address), "the rendezvous has ended");
    }

    /** Whether every participant has been released. A released one stays listed until its connections close. */
    boolean areAllReleased() {
        return byAgent.values().stream().allMatch(its -> its.values().stream().allMatch(Participant::isReleased));
    }

    boolean takesGuests(Declaration.Address address) {
        Rendezvous found = rendezvous.get(address);
        return found != null && found.takesGuests();
    }

    boolean isUnderWay(Declaration.Address address) {
        Rendezvous found = rendezvous.get(address);
        return found != null && found.isUnderWay();
    }

    /** Those that have not ended, oldest first. */
    List<DeclaredRun> runsAt(Declaration.Address address) {
        Rendezvous found = rendezvous.get(address);
        return found == null ? List.of() : List.copyOf(found.runs());
    }

    @Nullable
    Participant find(Participant.Id id) {
        return byAgent.getOrDefault(id.agent(), Map.of()).get(id.declaration());
    }

    @Nullable
    Participant find(Session session) {
        return bySession.get(session.id());
    }

    List<Participant> ofAgent(int agent) {
        return List.copyOf(byAgent.getOrDefault(agent, Map.of()).values());
    }

    List<Participant> presentIn(DeclaredRun run) {
        return run.present().stream()
                .map(id -> Objects.requireNonNull(find(id)))
                .toList();
    }

    /** The oldest run that has a seat for the rank, or null. */
    @Nullable
    DeclaredRun runFor(Participant rank) {
        Rendezvous its = rendezvous.get(rank.declaration().address());
        return its == null
                ? null
                : its.runs().stream()
                        .filter(run -> run.hasSeatFor(rank))
                        .findFirst()
                        .orElse(null);
    }

    /** Throws unless all that a newcomer may need fits, so that a refusal leaves nothing behind. */
    void requireRoom(Participant newcomer) {
        Declaration declaration = newcomer.declaration();
        budget.require(
                costOf(newcomer) + DeclaredRun.seatBytes(declaration, newcomer.worker()) + RENDEZVOUS_BYTES + RUN_BYTES,
                Budget.Need.ESSENTIAL);
    }

    /** Returns whether the newcomer would have started a new server. */
    boolean add(Participant newcomer) {
        index(newcomer);
        budget.charge(costOf(newcomer));
        Rendezvous its = rendezvous.computeIfAbsent(newcomer.declaration().address(), address -> {
            budget.charge(RENDEZVOUS_BYTES);
            return new Rendezvous(address, newLaunches(), spaces, spaces.create());
        });
        if (newcomer.declaration().hosting() == Declaration.Hosting.HOLDS) {
            its.retireClosedLaunches();
        }
        indexIfPlain(newcomer);
        return its.add(newcomer);
    }

    /** Gives a plain client the keys of the group that it most likely belongs to, until its last connection closes. */
    Keyspace joinGroupKeys(Participant client) {
        Rendezvous its = rendezvousOf(client);
        Keyspace keys = its.plainClients().sharedKeys();
        if (keys == null) {
            keys = its.runs().stream()
                    .filter(DeclaredRun::isOpen)
                    .max(Comparator.comparing((DeclaredRun run) -> !run.isFull())
                            .thenComparing(DeclaredRun::number))
                    .map(DeclaredRun::keys)
                    .orElseGet(() -> applicationKeysOf(client));
        }
        client.shareGroupKeys(spaces.retain(keys));
        return keys;
    }

    void remove(Participant participant) {
        Map<Integer, Participant> its =
                Objects.requireNonNull(byAgent.get(participant.id().agent()));
        its.remove(participant.id().declaration());
        if (its.isEmpty()) {
            byAgent.remove(participant.id().agent());
        }
        budget.charge(-costOf(participant));
        participant.releaseKeys(spaces);
        rendezvousOf(participant).remove(participant);
        dropIfUnused(rendezvousOf(participant));
    }

    void attach(Participant participant, Session session) {
        participant.attach(session.id());
        bySession.put(session.id(), participant);
        session.declare(participant.worker(), participant.declaration().device());
    }

    void detach(Participant participant, Session session) {
        participant.detach(session.id());
        bySession.remove(session.id());
        if (participant.isPlain() && participant.sessions().isEmpty()) {
            participant.dropGroupKeys(spaces);
        }
    }

    DeclaredRun open(Declaration first) {
        budget.charge(RUN_BYTES);
        Keyspace shared = rendezvousAt(first.address()).plainClients().sharedKeys();
        Keyspace keys = shared == null ? spaces.create() : spaces.retain(shared);
        return index(new DeclaredRun(++lastRun, first.address(), first.worldSize(), timers.nowMillis(), keys, budget));
    }

    /** Returns whether this made the run full. */
    boolean seat(Participant rank, DeclaredRun run) {
        joins++;
        rank.sitIn(run.number(), spaces.retain(run.keys()));
        return run.seat(rank, timers.nowMillis());
    }

    /** Returns the participant's application keys. The first call chooses the keyspace, and later calls keep it. */
    Keyspace applicationKeysOf(Participant participant) {
        Keyspace keys = participant.applicationKeys();
        if (keys == null) {
            DeclaredRun run = runs.get(participant.run());
            Keyspace current = rendezvousOf(participant).applicationKeys();
            keys = run == null ? current : run.applicationKeys(current, spaces);
            participant.useApplicationKeys(spaces.retain(keys));
        }
        return keys;
    }

    void end(DeclaredRun run) {
        EndedRun ended = new EndedRun(run.summary(timers.nowMillis()), run.roster());
        remember(ended);
        whenEnded.accept(ended);
        drop(run);
    }

    /** Drops a run without recording it in the history, because its ranks have withdrawn to join a group elsewhere. */
    void discard(DeclaredRun run) {
        lastRun -= run.number() == lastRun ? 1 : 0;
        drop(run);
    }

    private void drop(DeclaredRun run) {
        run.end(spaces);
        budget.charge(-RUN_BYTES);
        runs.remove(run.number());
        rendezvousAt(run.address()).ended(run);
        dropIfUnused(rendezvousAt(run.address()));
    }

    private void remember(EndedRun newest) {
        if (history.size() == Runs.MOST_HISTORY) {
            history.remove(0);
            historyCut = true;
        }
        history.add(newest);
        int room = MOST_REMEMBERED_RANKS;
        for (int i = history.size() - 1; i >= 0; i--) {
            EndedRun ended = history.get(i);
            if (ended.roster.entries().size() <= room) {
                room -= ended.roster.entries().size();
            } else {
                history.set(i, new EndedRun(ended.summary, ended.roster.withoutEntries()));
            }
        }
    }

    private void dropIfUnused(Rendezvous one) {
        if (one.isUnused()) {
            rendezvous.remove(one.address());
            spaces.release(one.applicationKeys());
            budget.charge(-RENDEZVOUS_BYTES);
        }
    }

    private void index(Participant participant) {
        byAgent.computeIfAbsent(participant.id().agent(), unused -> new LinkedHashMap<>())
                .put(participant.id().declaration(), participant);
    }

    private void indexIfPlain(Participant participant) {
        if (participant.isPlain() && !participant.isReleased()) {
            rendezvousOf(participant).plainClients().add(participant);
        }
    }

    private DeclaredRun index(DeclaredRun run) {
        runs.put(run.number(), run);
        rendezvousAt(run.address()).opened(run);
        return run;
    }

    private Launches newLaunches() {
        return new Launches(sessions, this::joins, spaces, budget, timers, later);
    }

    private static long costOf(Participant participant) {
        return PARTICIPANT_BYTES + 2L * participant.declaration().chars();
    }

    public void writeTo(StateWriter out) {
        out.number(lastRun).number(joins).flag(historyCut);
        out.each(history, ended -> {
            ended.summary.writeTo(out);
            ended.roster.writeTo(out);
        });
        out.each(rendezvous.values(), one -> one.writeTo(out));
        out.each(runs.values(), run -> run.writeTo(out));
        out.each(participants(), participant -> participant.writeTo(out));
    }

    public void readFrom(StateReader in) {
        lastRun = in.number();
        joins = in.number();
        historyCut = in.flag();
        in.each(() -> history.add(new EndedRun(RunSummary.read(in), Roster.read(in))));
        in.list(() -> new Rendezvous(in, newLaunches(), spaces)).forEach(one -> rendezvous.put(one.address(), one));
        in.each(() -> index(new DeclaredRun(in, spaces, budget)));
        for (Participant participant : in.list(() -> new Participant(in, spaces))) {
            index(participant);
            indexIfPlain(participant);
            List.copyOf(participant.sessions()).forEach(session -> attach(participant, sessions.get(session)));
        }
    }
}
