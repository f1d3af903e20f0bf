package dev.muster.internal.core.lifetimes;

import static dev.muster.internal.core.torch.KeyShape.DEFAULT_PREFIX;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.keyspace.ParkedRequests;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.FollowUp;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.torch.KeyClassifier;
import dev.muster.protocol.Blob;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** Gives each connection its job's keys, and ends a job when PyTorch's own store would have gone with its host. */
public final class Jobs {
    /**
     * An ended job's keys, for a connection that has outlived it.
     *
     * @param provisional whether the connection was made after the end, and only shares a survivor's pid
     */
    private record Survivor(Keyspace keys, Keyspace defaultStore, boolean provisional) {}

    private final Sessions sessions;
    private final Runs runs;
    private final Keyspaces spaces;
    private final ParkedRequests parked;
    private final Consumer<FollowUp> later;
    private final StoreHosts hosts;
    private final Map<Long, Survivor> survivors = new LinkedHashMap<>();
    private Keyspace lasting;
    private Job current;
    private long endedThroughRun;
    /** The newest connection when one that had not formed last used the default store. */
    private long newestSessionAtEarlyUse;

    private int speakers;
    private boolean nextJobHasBegun;
    private boolean workerCountIsUsed;

    public Jobs(Sessions sessions, Runs runs, Keyspaces spaces, ParkedRequests parked, Consumer<FollowUp> later) {
        this.sessions = sessions;
        this.runs = runs;
        this.spaces = spaces;
        this.parked = parked;
        this.later = later;
        this.hosts = new StoreHosts(sessions, runs);
        this.lasting = spaces.create();
        this.current = new Job(spaces.create(), spaces.create());
    }

    /** {@code init/} and the keys under a kept prefix. */
    public Keyspace lasting() {
        return lasting;
    }

    /** How many connections have spoken. */
    public int speakers() {
        return speakers;
    }

    public Keyspace keysOf(Session session) {
        Survivor survivor = survivors.isEmpty() ? null : survivors.get(session.id());
        return survivor == null ? current.keys() : survivor.keys();
    }

    public Keyspace defaultStoreOf(Session session) {
        Member member = session.member(DEFAULT_PREFIX);
        Keyspace ofRun = member != null && member.hasFormed() ? runs.of(member).defaultStore() : null;
        Survivor survivor = survivors.get(session.id());
        return ofRun != null ? ofRun : survivor == null ? current.defaultStore() : survivor.defaultStore();
    }

    public void usesDefaultStore(Session session) {
        if (!session.hasFormed() && !session.has(Trait.LISTED_KEYS) && !survivors.containsKey(session.id())) {
            newestSessionAtEarlyUse = sessions.newestId();
        }
    }

    public void connected(Session session) {
        hosts.connected(session, !current.isUsedByAGroup());
    }

    public void spoke(Session session) {
        speakers++;
        hosts.spoke(session);
    }

    /** A survivor's further connections see what it sees, until there is a sign that the next job has begun. */
    public void identified(Session session) {
        Session sibling = nextJobHasBegun ? null : sessions.newestOf(session.process(), other -> other != session);
        Survivor survivor = sibling == null ? null : survivors.get(sibling.id());
        if (survivor == null) {
            nextJobBegins();
        } else if (!survivors.containsKey(session.id())) {
            keepBehind(session, survivor.keys(), survivor.defaultStore(), true);
        }
    }

    public void counted(Session session) {
        if (!session.hasFormed()) {
            admit(session);
        }
        nextJobBegins();
    }

    /** A group, a launcher or RPC uses the connection, so its keys are a job's and go when the job does. */
    public void usedByAGroup(Session session) {
        workerCountIsUsed = true;
        if (!survivors.containsKey(session.id())) {
            current.markUsedByAGroup();
        }
    }

    /** A launcher is about to start workers. Up to 2.5 PyTorch itself gives each attempt a clean default store. */
    public void attemptBegins() {
        Run newest = runs.newest(DEFAULT_PREFIX);
        // An open run may be another launcher's, and is going on.
        if (current.hasHadARun() && (newest == null || !newest.isOpen() || newest.number() == 0)) {
            current.renewDefaultStore(spaces.create(), 0, spaces);
            later.accept(new FollowUp.PlaceVisitorsAgain());
        }
    }

    public void formed(Member member, Run run) {
        boolean ofPresentJob = run.prefix().equals(DEFAULT_PREFIX) && run.id() > endedThroughRun;
        for (Session session : sessions.of(member)) {
            if (ofPresentJob) {
                admit(session);
            }
            usedByAGroup(session);
        }
        hosts.formed(member);
        if (ofPresentJob && run.defaultStore() == null) {
            if (current.isRepeatedBy(run) && !hasUsedDefaultStore(run)) {
                current.renewDefaultStore(spaces.create(), run.id(), spaces);
                later.accept(new FollowUp.PlaceVisitorsAgain());
            }
            current.shareDefaultStoreWith(run, spaces);
        }
    }

    public void met(Run run) {
        current.noteIfMet(run);
    }

    public void rankZeroShown(Member member, Run run) {
        if (run.prefix().equals(DEFAULT_PREFIX) && run.id() > endedThroughRun) {
            hosts.led(member, run);
        }
    }

    /** Call it while the connection is still a member's, and {@link #endIfOver} once it is not. */
    public void leaving(Session session) {
        speakers -= session.has(Trait.SPOKE) ? 1 : 0;
        hosts.left(session);
        admit(session);
    }

    public void endIfOver(boolean launcherIsConnected) {

        if (speakers == 0 && !hosts.hasSilentFirst()) {
            hosts.forgetJob();
            if (current.isUsedByAGroup()) {
                begin(spaces.create());
            }
            if (workerCountIsUsed) {
                workerCountIsUsed = false;
                recountWorkers();
            }
        } else if (!launcherIsConnected && hosts.isRankZeroGone() && !hosts.isDriverLeft()) {
            endWithRankZero();
        }
    }

    /** Drops the application keys of every connection. Members keep their runs' default stores. */
    public void reset() {
        begin(spaces.create());
        for (Session session : sessions.all()) {
            admit(session);
            later.accept(new FollowUp.PlaceAgain(session));
            if (session.hasFormed()) {
                current.markUsedByAGroup();
            }
        }
        recountWorkers();
    }

    /** Ends the job because rank 0 has gone. Older connections keep the old keys, and newer ones start with none. */
    private void endWithRankZero() {
        Worker rankZero = hosts.rankZero();
        long lastRun = hosts.ledRun();
        Run run = runs.find(lastRun);
        boolean renewed = current.hasRenewedDefaultStoreAfter(lastRun);
        hosts.forgetRankZero();
        // Peers that wait for rank 0 can still be served by its replacement.
        if (run != null && run.isOpen() && runs.anyWaits(run, shape -> true)) {
            return;
        } else if (run != null) {
            runs.close(run, Ending.Reason.MEMBER_LEFT, rankZero);
        }
        List<Session> present = sessions.all().stream()
                .filter(session -> !survivors.containsKey(session.id()))
                .toList();
        // Keep the keys if a newer connection has already used them, because stale keys do less harm than lost ones.
        if (present.stream()
                .anyMatch(session ->
                        (session.has(Trait.USED_APPLICATION_KEY) || (!renewed && session.has(Trait.USED_DEFAULT_STORE)))
                                && cameAfter(session, lastRun))) {
            return;
        }
        for (Session session : present) {
            if (cameAfter(session, lastRun)) {
                later.accept(new FollowUp.PlaceAgain(session));
            } else {
                keepBehind(session, current.keys(), current.defaultStore(), false);
            }
        }
        endedThroughRun = lastRun;
        nextJobHasBegun = survivors.size() < sessions.all().size();
        hosts.forgetJob();
        begin(renewed ? spaces.retain(current.defaultStore()) : spaces.create());
        for (Run newer : runs.live()) {
            if (newer.id() > lastRun && newer.defaultStore() != null) {
                current.markUsedByAGroup();
                current.shareDefaultStoreWith(newer, spaces);
            }
        }
        recountWorkers();
    }

    private boolean cameAfter(Session session, long run) {
        Member member = session.member(DEFAULT_PREFIX);
        if (member == null) {
            member = sessions.newestMemberOf(session.process(), DEFAULT_PREFIX, any -> true);
        }
        return member != null ? member.runId() > run : hosts.cameAfterRankZero(session);
    }

    /** Under a lazy backend the default store may be used before the first formation key, and must not be lost then. */
    private boolean hasUsedDefaultStore(Run run) {
        return !run.isFedByPrevious()
                && run.members().stream().anyMatch(member -> member.founder() <= newestSessionAtEarlyUse);
    }

    private void nextJobBegins() {
        if (!nextJobHasBegun) {
            nextJobHasBegun = true;
            List<Long> provisional = survivors.entrySet().stream()
                    .filter(entry -> entry.getValue().provisional())
                    .map(Map.Entry::getKey)
                    .toList();
            provisional.forEach(id -> admit(sessions.get(id)));
        }
    }

    private void begin(Keyspace defaultStore) {
        spaces.release(current.keys());
        spaces.release(current.defaultStore());
        current = new Job(spaces.create(), defaultStore);
    }

    private void keepBehind(Session session, Keyspace keys, Keyspace defaultStore, boolean provisional) {
        survivors.put(session.id(), new Survivor(spaces.retain(keys), spaces.retain(defaultStore), provisional));
    }

    /** Makes it a connection of the present job. */
    private void admit(Session session) {
        Survivor survivor = survivors.isEmpty() ? null : survivors.remove(session.id());
        if (survivor != null) {
            spaces.release(survivor.keys());
            spaces.release(survivor.defaultStore());
            later.accept(new FollowUp.PlaceAgain(session));
        }
    }

    /** Rank 0 waits for at least its world size, so the count must never fall below the connections still here. */
    private void recountWorkers() {
        long counted = sessions.all().stream()
                .filter(session -> session.has(Trait.COUNTED))
                .count();
        if (counted == 0) {
            lasting.delete(KeyClassifier.WORKER_COUNT_KEY);
        } else {
            lasting.setUnchecked(KeyClassifier.WORKER_COUNT_KEY, Blob.of(Long.toString(counted)));
            parked.written(lasting, KeyClassifier.WORKER_COUNT_KEY);
        }
    }

    public void writeTo(StateWriter out) {
        current.writeTo(out.number(lasting.id()));
        hosts.writeTo(out);
        out.each(
                survivors.entrySet(),
                entry -> out.number(entry.getKey())
                        .number(entry.getValue().keys().id())
                        .number(entry.getValue().defaultStore().id())
                        .flag(entry.getValue().provisional()));
        out.number(endedThroughRun)
                .number(newestSessionAtEarlyUse)
                .number(speakers)
                .flag(nextJobHasBegun)
                .flag(workerCountIsUsed);
    }

    public void readFrom(StateReader in) {
        lasting = spaces.get(in.number());
        current = new Job(in, spaces);
        hosts.readFrom(in);
        in.each(() ->
                survivors.put(in.number(), new Survivor(spaces.get(in.number()), spaces.get(in.number()), in.flag())));
        endedThroughRun = in.number();
        newestSessionAtEarlyUse = in.number();
        speakers = in.integer();
        nextJobHasBegun = in.flag();
        workerCountIsUsed = in.flag();
    }
}
