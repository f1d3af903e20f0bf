package dev.muster.internal.host.jobs;

import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.explain.positions.Survey;
import dev.muster.internal.host.shared.SpareMemory;
import dev.muster.internal.net.link.Frame;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The answers to one round of probes, as they come in. */
final class SurveyRound {
    private final LongSupplier clock;
    private final SpareMemory spare;
    private final Survey before;
    private final Position.Detail detail;
    private final Set<HostedLink> awaited = new HashSet<>();
    private final Map<RankId, Survey.Sighting> ranks = new HashMap<>();
    private final List<Survey.Dated> outsiders = new ArrayList<>();
    private final Set<String> unasked = new HashSet<>();

    /** Thousands of ranks share a few stacks, so each distinct stack is kept once. */
    private final Map<Position.Code, Position.Code> places = new HashMap<>();

    private long bytes;

    SurveyRound(LongSupplier clock, SpareMemory spare, Survey before, Position.Detail detail) {
        this.clock = clock;
        this.spare = spare;
        this.before = before;
        this.detail = detail;
    }

    void probe(HostedLink link) {
        awaited.add(link);
        link.post(new Frame.Probe(detail));
    }

    /** Its agent has yet to answer an earlier round. */
    void skip(HostedLink link) {
        unasked.add(link.agentsHost());
    }

    void located(HostedLink link, Outsider outsider) {
        long cost = outsider.position().bytes()
                + (places.containsKey(outsider.position().code())
                        ? 0
                        : outsider.position().code().bytes());
        if (awaited.contains(link) && spare.take(cost)) {
            bytes += cost;
            Position position = outsider.position();
            Outsider kept = new Outsider(
                    outsider.host(),
                    outsider.pid(),
                    outsider.phase(),
                    position.with(places.computeIfAbsent(position.code(), same -> same)));
            outsiders.add(before.date(kept, clock.getAsLong()));
        }
    }

    /** An answer to an earlier round is too old to use. */
    void located(HostedLink link, Position position) {
        if (awaited.contains(link)) {
            add(position);
        }
    }

    /** A position for which there is no room is left out. */
    private void add(Position position) {
        Position.Code code = position.code().in(detail);
        long cost = position.bytes() + (places.containsKey(code) ? 0 : code.bytes());
        RankId rank = new RankId(position.run(), position.rank());
        if (!ranks.containsKey(rank) && spare.take(cost)) {
            bytes += cost;
            ranks.put(rank, before.date(position.with(places.computeIfAbsent(code, same -> same)), clock.getAsLong()));
        }
    }

    void answered(HostedLink link) {
        awaited.remove(link);
    }

    boolean isComplete() {
        return awaited.isEmpty();
    }

    Survey survey() {
        return new Survey(
                Collections.unmodifiableMap(ranks),
                List.copyOf(outsiders),
                Stream.concat(unasked.stream(), awaited.stream().map(HostedLink::agentsHost))
                        .collect(Collectors.toSet()));
    }

    void release() {
        spare.giveBack(bytes);
        bytes = 0;
    }
}
