package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.RunState;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.torch.KeyShape;
import org.jspecify.annotations.Nullable;

/** What a connection's closing means for its run. The wire has no goodbye, so a clean end looks like a crash. */
final class LeaveRule {
    enum Decision {
        /** The member goes on through another connection. */
        NOTHING,
        /** Its peers have its keys, so nobody can take its place. */
        CLOSE_THE_RUN,
        /** Nobody has its keys yet, so a restarted rank can take its place. */
        FREE_ITS_PLACE
    }

    private LeaveRule() {}

    /** Call it once the connection is no longer the member's, and any heir has become so. */
    static Decision decide(Member member, Sessions sessions) {
        if (goesOn(member, sessions)) {
            return Decision.NOTHING;
        }
        return member.hasExchanged() ? Decision.CLOSE_THE_RUN : Decision.FREE_ITS_PLACE;
    }

    /** A clone that has not spoken yet, and keeps the member in its run when its other connections have closed. */
    static @Nullable Session heirOf(Member member, Run run, Sessions sessions) {
        if (goesOn(member, sessions)) {
            return null;
        }
        return sessions.newestOf(
                member.process(),
                other -> other.id() > member.founder()
                        && other.member(run.prefix()) == null
                        && !other.has(Trait.COUNTED)
                        && !other.has(Trait.STEPPED_ASIDE)
                        && !other.has(Trait.USED_APPLICATION_KEY));
    }

    /** A watchdog's clone may be slow to close, and must not stand in for a dead rank meanwhile. */
    private static boolean goesOn(Member member, Sessions sessions) {
        for (long id : member.sessions()) {
            Session session = sessions.get(id);
            if (id == member.founder() || session.hasUsedGroupKeys() || !session.has(Trait.POLLED_FAILURE_SIGNAL)) {
                return true;
            }
        }
        return false;
    }

    /**
     * Whether the member leaves a seat that a replacement should fill. Monitors and a process's extra stores do not.
     */
    static boolean leavesSeatEmpty(Session last, Member member, Run run, Sessions sessions) {
        if (!run.isOpen() || member.hasFormed()) {
            return run.isOpen();
        }
        return run.number() > 0
                && last.has(Trait.COUNTED)
                && !last.has(Trait.USED_APPLICATION_KEY)
                && sessions.newestMemberOf(member.process(), run.prefix(), other -> true) == null
                && !(run.state() == RunState.FORMED && run.exchanges().hasOpening(KeyShape.GLOO_OPENINGS));
    }
}
