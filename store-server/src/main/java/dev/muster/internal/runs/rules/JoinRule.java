package dev.muster.internal.runs.rules;

import dev.muster.internal.runs.KeyUse;
import dev.muster.internal.runs.KeyUse.Action;
import dev.muster.internal.runs.Member;
import dev.muster.internal.runs.ProcessId;
import dev.muster.internal.runs.Run;
import dev.muster.internal.runs.Session;
import dev.muster.internal.runs.Session.Trait;
import dev.muster.internal.runs.Sessions;
import dev.muster.internal.torch.KeyShape;
import org.jspecify.annotations.Nullable;

/** A connection that is in no run is placed by what it does: it joins, follows its process as a clone, or only visits. */
final class JoinRule {
    sealed interface Decision {}

    record Join() implements Decision {}

    record Follow(Member leader) implements Decision {}

    record Visit() implements Decision {}

    private JoinRule() {}

    static Decision decide(KeyUse use, Sessions sessions, boolean anyRun) {
        Session session = use.session();
        KeyShape shape = use.shape();
        if (session.has(Trait.LISTED_KEYS) && !use.isWrite()) {
            return new Visit();
        }
        boolean counted = session.has(Trait.COUNTED);
        Member leader = counted && shape.prefix().isEmpty() ? null : leaderOf(session, shape, sessions);
        if (leader != null) {
            return new Follow(leader);
        }
        // A rendezvous always counts its ranks. On a store that the program made, an uncounted client may be a rank
        // too.
        boolean mayBeRank = counted || !shape.viaRendezvous();
        boolean joins = use.isWrite()
                ? shape.kind() != KeyShape.Kind.BACKEND || mayBeRank || !anyRun
                : mayBeRank && use.action() == Action.WAIT && isFormingStep(use);
        return joins ? new Join() : new Visit();
    }

    /** Whether a worker that has not formed yet begins to with this step, and is not only looking. */
    static boolean isFormingStep(KeyUse use) {
        KeyShape shape = use.shape();
        if (shape.kind() == KeyShape.Kind.FAILURE_SIGNAL) {
            return false;
        }
        // Gloo sets its own address before it reads any, and no group lists keys.
        return use.isWrite()
                || (use.action() != Action.POLL
                        && !shape.isGloo()
                        && !use.session().has(Trait.LISTED_KEYS));
    }

    /** The member of the connection's process that it is most likely a clone of. */
    static @Nullable Member leaderOf(Session session, KeyShape shape, Sessions sessions) {
        ProcessId process = session.process();
        Member leader = shape.isGloo() && shape.isWorld()
                ? sessions.newestMemberOf(process, shape.prefix(), member -> !member.hasFormed())
                : null;
        if (leader == null) {
            leader = sessions.newestMemberOf(process, shape.prefix(), member -> !isSideStore(member, sessions));
        }
        return leader != null ? leader : sessions.newestMemberOf(process, shape.prefix(), member -> true);
    }

    private static boolean isSideStore(Member member, Sessions sessions) {
        Session founder = sessions.find(member.founder());
        return !member.hasFormed() && founder != null && founder.has(Trait.USED_APPLICATION_KEY);
    }

    /** The run that a visitor sees. One that waits for an id may be a rank after all, and must not get a closed run's. */
    static @Nullable Run visited(KeyUse use, @Nullable Run newest) {
        boolean needsOpenRun = use.shape().kind() == KeyShape.Kind.FAILURE_SIGNAL
                || use.shape().isId();
        return newest == null
                        || newest.isOpen()
                        || !needsOpenRun
                        || use.session().has(Trait.LISTED_KEYS)
                ? newest
                : null;
    }
}
