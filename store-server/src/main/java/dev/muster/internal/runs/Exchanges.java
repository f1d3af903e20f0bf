package dev.muster.internal.runs;

import static dev.muster.internal.runs.KeyShape.DEFAULT_SCOPE;

import dev.muster.internal.keyspace.Timers;
import dev.muster.internal.runs.KeyShape.Kind;

/** Records who has written and read a run's formation keys, which is the evidence that the rules go by. */
final class Exchanges {
    private final Job job;
    private final Timers timers;

    Exchanges(Parts parts, Job job) {
        this.job = job;
        this.timers = parts.timers();
    }

    /** Before 2.1 nothing marks an init barrier as passed, but a member that goes on to other keys has passed it. */
    static void wentOn(Session session, KeyShape shape) {
        boolean aside = shape.kind() == Kind.DUMP_SIGNAL || (shape.isBarrier() && shape.isWorld());
        Member member = session.seat(shape.kind().lifetime == KeyShape.Lifetime.RUN ? shape.scope() : DEFAULT_SCOPE);
        if (member != null && member.atWorldBarrier == session && !aside) {
            member.run.barrierPassed = true;
        }
    }

    /** Call when a formation key that is present has been waited for or fetched. */
    void read(Session session, String key, KeyShape shape, Access access) {
        Member reader = session.seat(shape.scope());
        if (reader == null || !shape.isPublished()) {
            return;
        }
        Run run = reader.run;
        Member writer = run.publications.writerOf(key);
        if (writer != reader) {
            reader.markExchanged();
            if (writer != null) {
                writer.markExchanged();
            }
            met(run);
        }
        if (access == Access.FETCH && shape.isNcclId() && shape.isWorld()) {
            run.publications.idRead(key, session);
        }
    }

    /** Call when a formation key is written, before its waiters wake. */
    void wrote(Session session, String key, KeyShape shape) {
        Member member = session.seat(shape.scope());
        if (member == null) {
            return;
        }
        Run run = member.run;
        run.progressAtMillis = timers.nowMillis();
        run.barrierPassed |= shape.kind() == Kind.BARRIER_PASSED && shape.isWorld();
        member.setGlooHost |= shape.kind() == Kind.GLOO_HOST;
        if (shape.isPublished() && (shape.isWorld() || !member.exchanged)) {
            run.publications.written(key, member);
        }
        if (shape.isWorld() && member.rank == null && (shape.isGloo() || shape.kind() == Kind.NCCL_ID)) {
            claimsRank(member, session, key, shape);
        }
    }

    /** Call after an arrival at an init barrier. */
    void arrived(Session session, KeyShape shape) {
        Member member = session.seat(shape.scope());
        if (member != null) {
            member.markExchanged();
            member.run.progressAtMillis = timers.nowMillis();
            if (shape.isWorld()) {
                member.atWorldBarrier = session;
                if (++member.run.barrierArrivals > 1) {
                    met(member.run);
                }
            }
        }
    }

    private void claimsRank(Member member, Session session, String key, KeyShape shape) {
        Run run = member.run;
        int rank = shape.isGloo() ? shape.index() : 0;
        member.rank = rank;
        run.usesGloo |= shape.isGloo();
        run.emptySeats.rankClaimed(rank);
        if (rank == 0) {
            run.rankZero = session;
            job.ledBy(run);
        }
        if (!run.duplicates.isEmpty() && run.previous != null && shape.isGloo()) {
            Duplicates.add(run.previous, run, session, key, rank, timers.nowMillis());
        }
    }

    private void met(Run run) {
        if (run.metAtMillis == null) {
            run.metAtMillis = timers.nowMillis();
            if (run.lineage.newestMet == null || run.lineage.newestMet.serial < run.serial) {
                run.lineage.newestMet = run;
            }
        }
    }
}
