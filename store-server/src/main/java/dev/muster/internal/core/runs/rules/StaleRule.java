package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.Lineage.Successor;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.ProcessId;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Sessions;
import org.jspecify.annotations.Nullable;

/**
 * A member is stale when its run is known to be broken and another has taken its place. Fences, findings and
 * {@code muster reap} all go by this one definition.
 */
public final class StaleRule {
    private StaleRule() {}

    public static boolean isStale(Member member, Runs runs, Sessions sessions) {
        Run run = runs.of(member);
        Successor successor = runs.lineage(run).successorOf(run);
        if (successor == null || hasMovedOn(member.process(), run, sessions)) {
            return false;
        } else if (successor.series() != run.series()) {
            // Adding to init/ does not make a worker: any client that is given a world size does.
            return run.isBroken() && (member.hasFormed() || run.exchanges().hasFormed(member.process()));
        }
        // The member's peers have re-initialised. It counts as late, not stale, until another process takes its place.
        Run newer = runs.find(successor.runId());
        if (newer == null || !member.hasFormed() || newer.exchanges().hasFormed(member.process())) {
            return false;
        }
        Integer size = runs.worldSize(newer);
        String rankKey = member.rankKey();
        Member holder = rankKey == null ? null : newer.writerOf(rankKey);
        return (size != null && newer.formedMembers() >= size) || (holder != null && isStranger(holder, run, sessions));
    }

    /** A worker that sends no pid may have followed its peers unseen, on a new connection, so it is given time to close its old one. */
    public static boolean isGraceOver(Run run, Runs runs, long nowMillis) {
        Successor successor = runs.lineage(run).successorOf(run);
        if (successor == null
                || nowMillis - successor.metAtMillis() < runs.settings().staleGraceMillis()) {
            return false;
        }
        Run newer = runs.find(successor.runId());
        return newer == null || !newer.isOpen() || runs.looksWhole(newer);
    }

    /**
     * Returns the newer run of other processes that took over the port while this run had lost nobody, or null. This
     * run may then be either frozen or healthy.
     */
    public static @Nullable Successor rivalOf(Run run, Runs runs) {
        Successor successor = runs.lineage(run).successorOf(run);
        return successor != null && successor.series() != run.series() && !run.isBroken() ? successor : null;
    }

    public static boolean hasMovedOn(ProcessId process, Run run, Sessions sessions) {
        return sessions.newestMemberOf(process, run.prefix(), member -> member.runId() > run.id()) != null;
    }

    /**
     * Whether the rank's new holder was never in the old run. A re-init may renumber ranks, so a holder from the old
     * run has not replaced anybody.
     */
    private static boolean isStranger(Member holder, Run run, Sessions sessions) {
        Session founder = sessions.find(holder.founder());
        return holder.process().isKnown()
                ? !run.exchanges().hasFormed(holder.process())
                : founder != null && run.exchanges().cameAfterMeeting(founder);
    }
}
