package dev.muster.internal.runs.rules;

import dev.muster.internal.runs.Member;
import dev.muster.internal.runs.Run;
import dev.muster.internal.runs.RunState;
import dev.muster.internal.runs.Session;
import dev.muster.internal.runs.Session.Trait;
import dev.muster.internal.runs.Sessions;
import dev.muster.internal.torch.KeyShape;
import org.jspecify.annotations.Nullable;

/** What a connection's closing means for its run. The wire has no goodbye, so a clean end looks like a crash. */
final class LeaveRule {
    enum Decision {
        /** A clone or a second store has gone. */
        NOTHING,
        /** Its peers have its keys, so nobody can take its place. */
        CLOSE_THE_RUN,
        /** Nobody has its keys yet, so a restarted rank can take its place. */
        WITHDRAW_ITS_KEYS
    }

    private LeaveRule() {}

    /** Call it once the connection is no longer the member's. */
    static Decision decide(Session session, Member member) {
        boolean formedTheWorld = session.id() == member.firstToUseWorldKey();
        if (!member.hasExchanged()) {
            // Its clones may be slower to close, and must not keep a dead rank's keys meanwhile.
            return formedTheWorld || !member.isPresent() ? Decision.WITHDRAW_ITS_KEYS : Decision.NOTHING;
        }
        // A clone may have followed an idle second store of its process, which is free to go.
        boolean main = formedTheWorld || (session.id() == member.founder() && session.has(Trait.USED_RUN_KEY));
        return main || !member.isPresent() ? Decision.CLOSE_THE_RUN : Decision.NOTHING;
    }

    /** A clone that has not spoken yet, and keeps the member in its run when the last other connection closes. */
    static @Nullable Session heirOf(Member member, Run run, Sessions sessions) {
        if (!member.hasFormed() || member.isPresent()) {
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

    /** Second stores and monitors come and go without being missed. */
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
