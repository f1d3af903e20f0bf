package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.ProcessId;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.torch.KeyShape;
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
        if (use.isObserving()) {
            return new Visit();
        }
        boolean counted = session.has(Trait.COUNTED);
        Member leader = counted && shape.prefix().isEmpty()
                ? null
                : leaderOf(session, shape.prefix(), use.claimedRank() != null && shape.isGloo(), sessions);
        if (leader != null) {
            return new Follow(leader);
        }
        // env:// and tcp:// make every rank add itself to init/. On a store that the program built itself, a client
        // that has not done so may still be a rank.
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
        return use.isWrite() || (use.action() != Action.POLL && !shape.isGloo() && !use.isObserving());
    }

    /**
     * The member of the connection's process that it is most likely a clone of.
     *
     * @param beginsAGroup whether the connection takes the step that gloo takes first
     */
    static @Nullable Member leaderOf(Session session, String prefix, boolean beginsAGroup, Sessions sessions) {
        ProcessId process = session.process();
        Member leader = beginsAGroup ? sessions.newestMemberOf(process, prefix, member -> !member.hasFormed()) : null;
        if (leader == null) {
            leader = sessions.newestMemberOf(process, prefix, member -> !isSideStore(member, sessions));
        }
        return leader != null ? leader : sessions.newestMemberOf(process, prefix, member -> true);
    }

    private static boolean isSideStore(Member member, Sessions sessions) {
        Session founder = sessions.find(member.founder());
        return founder != null && founder.isBystander();
    }

    /**
     * Returns the run whose keys a visitor sees, or null. Ids and failure signals are not read from a closed run,
     * because the visitor may turn out to be a rank of the next one.
     */
    static @Nullable Run visited(KeyUse use, @Nullable Run newest) {
        boolean needsOpenRun = use.shape().kind() == KeyShape.Kind.FAILURE_SIGNAL
                || use.shape().isId();
        return newest == null || newest.isOpen() || !needsOpenRun || use.isObserving() ? newest : null;
    }
}
