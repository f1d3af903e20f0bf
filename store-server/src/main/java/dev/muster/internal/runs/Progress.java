package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Timers;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Watches a run until it has formed, and fences the members of a closed run that never can. */
final class Progress {
    static final long FENCE_AFTER_MILLIS = 2000;

    private static final long REVIEW_EVERY_MILLIS = 250;
    /** A review looks at every member, so a huge run has them less often. */
    private static final long MEMBERS_PER_MILLI_BETWEEN_REVIEWS = 32;
    /** A poll this long after the last arrival was not answered with success, or it would have been the last. */
    private static final long POLL_SLACK_MILLIS = 200;
    /** The wire never says that a group is whole, so it counts as formed once it has been quiet for this long. */
    private static final long SETTLED_AFTER_MILLIS = 1000;

    private final Parts parts;
    private final Timers timers;

    Progress(Parts parts) {
        this.parts = parts;
        this.timers = parts.timers();
    }

    /** Call whenever a member blocks or leaves. */
    void watch(Run run) {
        if (run.reviewTimer == null && run.isNumbered() && !(run.isOpen() && run.formedAtMillis != null)) {
            long delay = Math.max(REVIEW_EVERY_MILLIS, run.members.size() / MEMBERS_PER_MILLI_BETWEEN_REVIEWS);
            run.reviewTimer = timers.after(delay, () -> review(run));
        }
    }

    void forget(Run run) {
        cancel(run.reviewTimer);
        cancel(run.graceTimer);
    }

    void closing(Run run) {
        if (run.metAtMillis != null) {
            noteIfFormed(run);
        }
    }

    /** Whether, as far as the wire shows, the default group lacks nobody. */
    boolean looksWhole(Run run) {
        Integer size = worldSize(run);
        boolean evidence = size != null
                ? run.worldKeyUsers >= size
                : run.metAtMillis != null
                        || run.formedAtMillis != null
                        || (run.usesGloo && run.peakMembers == 1 && run.notActed.isEmpty());
        return evidence && !waitsForWorld(run);
    }

    boolean waitsForWorld(Run run) {
        long now = timers.nowMillis();
        for (Member member : run.members) {
            for (Session session : member.sessions) {
                Blockage blockage = session.blockage;
                if (run.blocks(session, now)
                        && blockage.shape().isWorld()
                        && (blockage.isParked()
                                || blockage.stuckForMillis(run.progressAtMillis, now) > POLL_SLACK_MILLIS)) {
                    return true;
                }
            }
        }
        return false;
    }

    @Nullable
    Integer worldSize(Run run) {
        return run.lineage.scope.isEmpty() ? parts.settings().worldSize() : null;
    }

    void fence(Run run, List<Member> doomed, String why) {
        Worker first = doomed.get(0).worker();
        for (Member member : doomed) {
            member.sessions.forEach(parts.backlog()::fence);
        }
        run.fenced += doomed.size();
        parts.events().accept(new RunEvent.Fenced(run.number, run.lineage.scope, doomed.size(), first, why));
    }

    private void review(Run run) {
        run.reviewTimer = null;
        if (run.isOpen()) {
            if (timers.nowMillis() - run.worldKeyUsedAtMillis >= SETTLED_AFTER_MILLIS) {
                noteIfFormed(run);
            }
            watch(run);
        } else if (fenceTheHopeless(run)) {
            watch(run);
        }
    }

    private void noteIfFormed(Run run) {
        if (run.formedAtMillis == null && run.isNumbered() && looksWhole(run)) {
            long at = Math.max(run.openedAtMillis, run.worldKeyUsedAtMillis);
            run.formedAtMillis = at;
            run.duplicates.clear();
            parts.events().accept(new RunEvent.Formed(run.number, run.lineage.scope, at - run.openedAtMillis));
        }
    }

    /** Returns whether anyone is blocked, and so whether to look again. */
    private boolean fenceTheHopeless(Run run) {
        long now = timers.nowMillis();
        boolean anyBlocked = false;
        List<Member> stuck = new ArrayList<>();
        for (Member member : run.members) {
            long longest = -1;
            for (Session session : member.sessions) {
                if (run.blocks(session, now)) {
                    anyBlocked = true;
                    longest = Math.max(longest, session.blockage.stuckForMillis(run.progressAtMillis, now));
                }
            }
            if (longest >= FENCE_AFTER_MILLIS) {
                stuck.add(member);
            }
        }
        if (stuck.isEmpty() || mayBeJoinedFromPrevious(run)) {
            return anyBlocked;
        }
        if (stuck.size() == run.members.size()) {
            fence(run, stuck, "every member waited for a key that nobody is left to write");
            return true;
        }
        List<Member> orphans = waitingForAbsentRanks(run, stuck);
        if (!orphans.isEmpty()) {
            fence(run, orphans, "they waited for the address of a rank that can no longer join");
        }
        return true;
    }

    private static boolean mayBeJoinedFromPrevious(Run run) {
        return run.fedByPrevious && run.previous != null && run.previous.job == run.job;
    }

    /** Once every member has shown its rank, no other rank's address can come, whatever the members are busy with. */
    private List<Member> waitingForAbsentRanks(Run run, List<Member> stuck) {
        Set<Integer> present = new HashSet<>();
        for (Member member : run.members) {
            if (member.rank == null) {
                return List.of();
            }
            present.add(member.rank);
        }
        return stuck.stream()
                .filter(member -> member.sessions.stream().anyMatch(session -> {
                    KeyShape awaited = session.blockage.shape();
                    return session.blockage.isParked()
                            && run.blocks(session, timers.nowMillis())
                            && awaited.isGloo()
                            && awaited.isWorld()
                            && !present.contains(awaited.index());
                }))
                .toList();
    }

    private static void cancel(Timers.@Nullable Timer timer) {
        if (timer != null) {
            timer.cancel();
        }
    }
}
