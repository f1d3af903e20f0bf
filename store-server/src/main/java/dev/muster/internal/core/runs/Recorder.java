package dev.muster.internal.core.runs;

import dev.muster.internal.core.keyspace.ParkedRequests;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyClassifier;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.internal.core.torch.KeyShape.Kind;
import dev.muster.protocol.Blob;
import java.util.List;
import java.util.function.Consumer;

/** Keeps the record of what members do with their runs' keys. It decides nothing. */
public final class Recorder {
    private final Runs runs;
    private final Sessions sessions;
    private final ParkedRequests parked;
    private final KeyClassifier classifier;
    private final Timers timers;
    private final Consumer<FollowUp> later;

    public Recorder(
            Runs runs,
            Sessions sessions,
            ParkedRequests parked,
            KeyClassifier classifier,
            Timers timers,
            Consumer<FollowUp> later) {
        this.runs = runs;
        this.sessions = sessions;
        this.parked = parked;
        this.classifier = classifier;
        this.timers = timers;
        this.later = later;
    }

    /** The member takes a step towards forming a group, in the run where it now is. */
    public void forms(Member member, Run run, KeyUse use) {
        use.session().mark(Session.Trait.USED_FORMATION_KEY);
        if (!member.hasFormed()
                || run.number() == 0
                || (use.shape().isGloo() && use.shape().isWorld())) {
            run.exchanges().opened(use.shape());
        }
        if (!member.hasFormed()) {
            firstForms(member, run);
        }
        member.formed(use.session().id(), use.shape().isWorld());
        if (use.shape().isWorld()) {
            run.exchanges().usedWorldKey(timers.nowMillis());
        }
        if (run.number() == 0) {
            runs.show(run, use.session().worker(member).withRank(use.claimedRank()));
        }
    }

    /** Call it when a key of a run is set. */
    public void wrote(KeyUse use) {
        KeyShape shape = use.shape();
        Member member = use.session().member(shape.prefix());
        if (member == null) {
            return;
        }
        Run run = runs.of(member);
        run.exchanges().progressed(timers.nowMillis());
        if (shape.kind() == Kind.BARRIER_PASSED && shape.isWorld()) {
            run.exchanges().passBarrier();
        } else if (shape.kind() == Kind.GLOO_HOST) {
            use.session().setGlooHostKey(use.key());
        }
        if (shape.isPublished() && (shape.isWorld() || member.tracksOwnKeys())) {
            publish(member, run, use.key());
        }
        Integer rank = use.claimedRank();
        if (rank != null && member.rank() == null) {
            claimRank(member, run, rank, use.key());
        }
    }

    /** Call it before an address or id is set. A latecomer's is left out, as it may belong to the next run. */
    public void publishing(KeyUse use, Blob value) {
        Member member = use.session().member(use.shape().prefix());
        if (member == null || (member.isLatecomer() && !use.shape().isWorld())) {
            return;
        }
        Run run = runs.of(member);
        Mistake mistake = run.publishers()
                .note(new Publishers.Publication(
                        run.number(),
                        use,
                        value,
                        member.id(),
                        runs.workerOf(member),
                        run.keys().isPresent(use.key()),
                        timers.nowMillis()));
        if (mistake != null) {
            later.accept(new FollowUp.Noted(mistake));
        }
    }

    /** Call it when a key that is present has been waited for or fetched. */
    public void read(KeyUse use) {
        KeyShape shape = use.shape();
        Member reader = shape.isPublished() ? use.session().member(shape.prefix()) : null;
        if (reader == null || !reader.hasFormed()) {
            return;
        }
        Run run = runs.of(reader);
        Member writer = run.writerOf(use.key());
        if (writer != reader) {
            boolean readerIsLate = reader.isLatecomer();
            reader.exchanged(writer != null && writer.isLatecomer());
            if (writer != null) {
                writer.exchanged(readerIsLate);
            }
            met(reader, run, shape.involvesAllRanks());
        }
        if (use.action() == Action.FETCH && shape.kind() == Kind.GROUP_ID && shape.isWorld()) {
            reader.readId(use.key(), use.session().id());
        }
    }

    /** Call it after an arrival at an init barrier. */
    public void arrived(Session session, KeyShape shape) {
        Member member = session.member(shape.prefix());
        if (member == null) {
            return;
        }
        Run run = runs.of(member);
        member.exchanged(false);
        run.exchanges().progressed(timers.nowMillis());
        if (shape.isWorld()) {
            member.arrivedAtWorldBarrier(session.id());
            if (run.exchanges().arriveAtBarrier() > 1) {
                met(member, run, true);
            }
        }
    }

    /** Before 2.1 nothing marks an init barrier as passed, but a member that goes on to other keys has passed it. */
    public void wentOn(Session session, KeyShape shape) {
        Member member =
                session.member(shape.lifetime() == KeyShape.Lifetime.RUN ? shape.prefix() : KeyShape.DEFAULT_PREFIX);
        boolean aside = shape.kind() == Kind.FAILURE_SIGNAL || (shape.isBarrier() && shape.isWorld());
        if (member != null && member.atWorldBarrier() == session.id() && !aside) {
            runs.of(member).exchanges().passBarrier();
        }
    }

    /** Call it when a key is deleted. */
    public void deleted(KeyUse use) {
        Member member =
                use.shape().isPublished() ? use.session().member(use.shape().prefix()) : null;
        if (member != null) {
            forgetWriter(runs.of(member), use.key());
        }
    }

    private void forgetWriter(Run run, String key) {
        Member writer = run.writerOf(key);
        if (writer != null) {
            writer.unpublished(key);
        }
        run.exchanges().withdrawn(key);
    }

    /** Frees the place of a member that has not exchanged. Its addresses and ids go with it. */
    public void withdraw(Member member, Session leaving) {
        Run run = runs.of(member);
        if (member.hasFormed() && member.withdraw()) {
            run.countFormed(-1);
            run.lostAPlace(sessions.newestId());
        }
        // Forget the member's process, unless it may have exchanged in this run as another member.
        Exchanges seen = run.exchanges();
        if (!member.isPresent()
                && (!seen.hasMet()
                        || (member.isLatecomer() && !seen.isReturning(member.founder(), member.process())))) {
            seen.forget(member.process());
        }
        for (String key : member.ownKeys()) {
            // A BACKEND key is kept, because the program itself may have written it.
            if (classifier.shapeOf(key, leaving).kind() != Kind.BACKEND) {
                forgetWriter(run, key);
                run.keys().delete(key);
            }
        }
    }

    /** Credits the new member with what the old one did in a run where it never belonged, and moves its keys over. */
    public void carryOver(Member from, Member to) {
        Run source = runs.of(from);
        Run target = runs.of(to);
        Integer rank = from.rank();
        String rankKey = from.rankKey();
        if (!from.hasFormed()) {
            return;
        }
        if (from.withdraw()) {
            source.countFormed(-1);
        }
        firstForms(to, target);
        to.formed(from.firstToForm(), false);
        for (String key : from.ownKeys()) {
            if (!target.keys().isPresent(key)) {
                target.keys().setUnchecked(key, source.keys().get(key));
                publish(to, target, key);
                parked.written(target.keys(), key);
            }
            forgetWriter(source, key);
            source.keys().delete(key);
        }

        if (rank != null && rankKey != null) {
            claimRank(to, target, rank, rankKey);
        }
    }

    private void firstForms(Member member, Run run) {
        run.countFormed(1);
        run.exchanges().memberFormed(member.process(), sessions.newestId());
        Run previous = runs.lineage(run).before(run);
        if (previous != null && previous.exchanges().hasFormed(member.process())) {
            runs.continues(run, previous, false);
        }
        later.accept(new FollowUp.Formed(member, run));
    }

    private void publish(Member member, Run run, String key) {
        forgetWriter(run, key);
        run.exchanges().written(key, member.id());
        if (member.tracksOwnKeys()) {
            member.published(key);
        }
    }

    private void claimRank(Member member, Run run, int rank, String key) {
        member.claimRank(rank, key);
        run.rankClaimed(rank);
        if (rank == 0) {
            later.accept(new FollowUp.RankZeroShown(member, run));
        }
    }

    private void met(Member member, Run run, boolean byWorldKey) {
        boolean first = !run.exchanges().hasMet();
        run.exchanges().met(byWorldKey, sessions.newestId());
        if (first) {
            runs.lineage(run).met(run, timers.nowMillis());
            later.accept(new FollowUp.Met(run));
            noteTwin(member, run);
        }
    }

    private void noteTwin(Member member, Run run) {
        Run older = runs.lineage(run).before(run);
        if (older == null
                || older.series() == run.series()
                || older.isBroken()
                || !older.exchanges().hasMet()
                || run.openedAtMillis() - older.openedAtMillis() > Mistake.TwinGroups.TOGETHER_MILLIS) {
            return;
        }
        List<Member> twins = older.members().stream().filter(Member::hasFormed).toList();
        // Without pids, a re-init that keeps the old group looks the same on the same hosts.
        boolean mayBeTheSame = !member.process().isKnown()
                && twins.stream()
                        .anyMatch(twin ->
                                twin.process().address().equals(member.process().address()));
        if (!twins.isEmpty() && !mayBeTheSame) {
            later.accept(new FollowUp.Noted(new Mistake.TwinGroups(
                    older.number(),
                    run.number(),
                    runs.workerOf(twins.get(0)),
                    runs.workerOf(member),
                    timers.nowMillis())));
        }
    }
}
