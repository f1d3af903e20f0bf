package dev.muster.internal.host.replica;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.IntFunction;

/** Which of a job's agents are out of touch, and the outage that lasts until all are back. */
final class Presence {
    /** The agents whose connections to a live leader have ended, each with the runs that its ranks were in. */
    private final Map<Integer, List<Long>> dropped = new TreeMap<>();

    /** By run, those of them that no lost peer in that run has been put down to yet. */
    private final Map<Long, Set<Integer>> suspects = new HashMap<>();

    private Outage outage = Outage.NONE;
    private int absentLinks;

    Outage outage() {
        return outage;
    }

    /**
     * The dropped agents with ranks in this run, which were most likely killed. Each is returned once, so that a thousand
     * survivors' errors do not each go through a thousand dead nodes.
     */
    Set<Integer> takeSuspects(long run) {
        return Objects.requireNonNullElse(suspects.remove(run), Set.of());
    }

    Absences absences(Collection<LinkState> links) {
        return absentLinks == 0 ? Absences.NONE : Absences.among(links);
    }

    void leaderChanged(long servedUntilMillis, long nowMillis) {
        outage = outage.followedBy(servedUntilMillis, nowMillis);
    }

    void drop(int agent, List<Long> runs) {
        clear(agent);
        dropped.put(agent, runs);
        runs.forEach(
                run -> suspects.computeIfAbsent(run, none -> new TreeSet<>()).add(agent));
    }

    private void clear(int agent) {
        for (long run : Objects.requireNonNullElse(dropped.remove(agent), List.<Long>of())) {
            suspects.computeIfPresent(
                    run, (unused, agents) -> agents.remove(agent) && agents.isEmpty() ? null : agents);
        }
    }

    /** Returns false if it was absent already. */
    boolean leave(LinkState link) {
        if (link.isAbsent()) {
            return false;
        }
        link.setAbsent(true);
        absentLinks++;
        return true;
    }

    /** It is back, or has ended. Returns true if it was the last that the job waited for. */
    boolean settle(LinkState link, long nowMillis) {
        clear(link.agent().id());
        if (!link.isAbsent()) {
            return false;
        }
        link.setAbsent(false);
        if (--absentLinks > 0) {
            return false;
        }
        outage = outage.overAt(nowMillis);
        return true;
    }

    void writeOutage(StateWriter out) {
        out.number(outage.fromMillis()).number(outage.toMillis()).number(outage.earlierMillis());
    }

    void writeDropped(StateWriter out) {
        out.each(dropped.keySet(), out::integer);
    }

    void readOutage(StateReader in) {
        outage = new Outage(in.number(), in.number(), in.number());
    }

    /** Call it once the links have been read, as each of them says whether it is absent. */
    void readDropped(StateReader in, Collection<LinkState> links, IntFunction<List<Long>> runsOf) {
        absentLinks = (int) links.stream().filter(LinkState::isAbsent).count();
        in.list(in::integer).forEach(agent -> drop(agent, runsOf.apply(agent)));
    }
}
