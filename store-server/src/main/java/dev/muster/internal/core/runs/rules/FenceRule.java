package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.runs.WaitTracker;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Members of a closed run that wait for a formation key which can no longer come are cut off, so that they fail fast. */
final class FenceRule {
    static final long AFTER_MILLIS = 2000;

    record Decision(List<Member> doomed, String why) {}

    private FenceRule() {}

    static @Nullable Decision decide(Run run, Runs runs, Sessions sessions, long nowMillis) {
        Run previous = runs.lineage(run).before(run);
        if (run.isFedByPrevious() && previous != null && previous.series() == run.series()) {
            return null;
        }
        Predicate<WaitTracker> isStuck = waiting -> waiting.isOnFormationKey(run, nowMillis)
                && waiting.stuckForMillis(run.exchanges().progressAtMillis(), nowMillis) >= AFTER_MILLIS;
        List<Member> stuck = thoseWho(isStuck, run.members(), sessions);
        if (stuck.isEmpty()) {
            return null;
        } else if (stuck.size() == run.members().size()) {
            return new Decision(stuck, "every worker waited for a key that nobody is left to write");
        }
        // Once every member has shown its rank, no other rank's address can come, whatever the members are busy with.
        Set<@Nullable Integer> present = new HashSet<>();
        run.members().forEach(member -> present.add(member.rank()));
        Predicate<WaitTracker> awaitsAbsentRank = waiting -> waiting.isParked()
                && waiting.shape().isGloo()
                && waiting.shape().isWorld()
                && !present.contains(waiting.shape().rank());
        List<Member> orphans =
                present.contains(null) ? List.of() : thoseWho(isStuck.and(awaitsAbsentRank), stuck, sessions);
        return orphans.isEmpty()
                ? null
                : new Decision(orphans, "they waited for the address of a rank that can no longer join");
    }

    static boolean anyoneWaits(Run run, Sessions sessions, long nowMillis) {
        return run.members().stream()
                .anyMatch(member -> does(waiting -> waiting.isOnFormationKey(run, nowMillis), member, sessions));
    }

    private static List<Member> thoseWho(Predicate<WaitTracker> test, Collection<Member> members, Sessions sessions) {
        return members.stream().filter(member -> does(test, member, sessions)).toList();
    }

    private static boolean does(Predicate<WaitTracker> test, Member member, Sessions sessions) {
        for (long id : member.sessions()) {
            if (test.test(sessions.get(id).waiting())) {
                return true;
            }
        }
        return false;
    }
}
