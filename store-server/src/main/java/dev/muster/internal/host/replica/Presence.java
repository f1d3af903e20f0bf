package dev.muster.internal.host.replica;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** Which of a job's agents are out of touch, and the outage that lasts until all are back. */
final class Presence {
    private final Set<Integer> dropped = new TreeSet<>();
    private Outage outage = Outage.NONE;
    private int absentLinks;

    Outage outage() {
        return outage;
    }

    /** The agents whose connections to a live leader have ended. Most likely they were killed. */
    List<Integer> dropped() {
        return List.copyOf(dropped);
    }

    Absences absences(Collection<LinkState> links) {
        return absentLinks == 0 ? Absences.NONE : Absences.among(links);
    }

    void leaderChanged(long servedUntilMillis, long nowMillis) {
        outage = outage.followedBy(servedUntilMillis, nowMillis);
    }

    void drop(LinkState link) {
        dropped.add(link.agent().id());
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
        dropped.remove(link.agent().id());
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
        out.each(dropped, out::integer);
    }

    void readOutage(StateReader in) {
        outage = new Outage(in.number(), in.number(), in.number());
    }

    /** Call it once the links have been read, as each of them says whether it is absent. */
    void readDropped(StateReader in, Collection<LinkState> links) {
        absentLinks = (int) links.stream().filter(LinkState::isAbsent).count();
        in.each(() -> dropped.add(in.integer()));
    }
}
