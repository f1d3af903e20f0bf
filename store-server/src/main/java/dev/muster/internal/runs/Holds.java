package dev.muster.internal.runs;

/** Delays the waits that might be answered from the wrong run: rules 4 and 5 of docs/runs.md. */
final class Holds {
    static final long REINIT_HOLD_MILLIS = 10_000;

    private final Parts parts;
    private final Progress progress;

    Holds(Parts parts, Progress progress) {
        this.parts = parts;
        this.progress = progress;
    }

    /** A new connection asks for an id that its process has read: a re-init, or two containers that share a pid. */
    static boolean looksLikeReinit(Member member, Session session, String id) {
        return !session.sharesItsPid
                && member.firstToUseWorldKey != session
                && member.run.publications.wasReadBy(id, session.process);
    }

    boolean holdAsReinit(Member member, Session session, String key, KeyShape shape) {
        if (!shape.isNcclId() || !shape.isWorld() || !looksLikeReinit(member, session, key)) {
            return false;
        }
        hold(member.run, session);
        if (session.holdTimer == null) {
            session.holdTimer = parts.timers().after(REINIT_HOLD_MILLIS, () -> {
                session.sharesItsPid = true;
                parts.backlog().rewait(session);
            });
        }
        return true;
    }

    void holdUntilGathered(Member member, Session session) {
        Run run = member.run;
        if (!run.gathered && progress.worldSize(run) != null && hold(run, session)) {
            session.heldAsLookalike = member.firstToUseWorldKey != session;
            run.heldLookalikes += session.heldAsLookalike ? 1 : 0;
            releaseIfGathered(run);
        }
    }

    void releaseIfGathered(Run run) {
        Integer size = progress.worldSize(run);
        if (!run.gathered && size != null && run.members.size() + run.heldLookalikes >= size) {
            run.gathered = true;
            run.held.forEach(parts.backlog()::rewait);
        }
    }

    void release(Session session) {
        Run run = session.heldIn;
        if (run == null) {
            return;
        }
        run.held.remove(session);
        run.heldLookalikes -= session.heldAsLookalike ? 1 : 0;
        session.heldAsLookalike = false;
        session.heldIn = null;
        if (session.holdTimer != null) {
            session.holdTimer.cancel();
            session.holdTimer = null;
        }
    }

    private static boolean hold(Run run, Session session) {
        if (session.heldIn != null) {
            return false;
        }
        session.heldIn = run;
        return run.held.add(session);
    }
}
