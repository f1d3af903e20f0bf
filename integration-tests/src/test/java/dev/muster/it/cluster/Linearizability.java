package dev.muster.it.cluster;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Decides whether a history could have come from a store that performs each call at one moment while it is under way. It
 * goes through each key's calls once, and keeps every state that the key may be in. A checker that tries one order after
 * another, as Lincheck does, takes exponential time when a partition holds up a write through many other calls.
 */
final class Linearizability {
    private static final int CALLS_SHOWN_BEFORE = 10;

    private record Event(long at, boolean isEnd, Call call) {}

    private Linearizability() {}

    /** For each key whose calls no order explains, a description of the first place where none does. */
    static List<String> violations(History history) {
        return history.calls().stream().collect(groupingBy(Call::key)).values().stream()
                .flatMap(calls -> firstUnexplained(calls).map(call -> describe(call, calls)).stream())
                .toList();
    }

    private static Optional<Call> firstUnexplained(List<Call> ofOneKey) {
        Set<KeyState> states = Set.of(KeyState.MISSING);
        List<Call> underWay = new ArrayList<>();
        for (Event event : events(ofOneKey)) {
            Call call = event.call();
            if (event.isEnd()) {
                states = reachable(states, underWay).stream()
                        .filter(state -> state.hasPerformed(call))
                        .map(state -> state.forget(call))
                        .collect(toSet());
                if (states.isEmpty()) {
                    return Optional.of(call);
                }
                underWay.remove(call);
            } else {
                underWay.add(call);
            }
        }
        return Optional.empty();
    }

    /** A call that begins at the very moment when another ends overlaps it. */
    private static List<Event> events(List<Call> calls) {
        return calls.stream()
                .flatMap(call -> Stream.of(new Event(call.began(), false, call), new Event(call.ended(), true, call)))
                .filter(event -> event.at() != Call.NEVER)
                .sorted(Comparator.comparingLong(Event::at).thenComparing(Event::isEnd))
                .toList();
    }

    /** These states, and all that follow from performing more of the calls. */
    private static Set<KeyState> reachable(Set<KeyState> states, List<Call> underWay) {
        Set<KeyState> found = new HashSet<>(states);
        Queue<KeyState> unexplored = new ArrayDeque<>(states);
        while (!unexplored.isEmpty()) {
            KeyState state = unexplored.remove();
            // A client's calls share a connection, so only its oldest can be next.
            Set<String> clients = new HashSet<>();
            for (Call call : underWay) {
                if (!state.hasPerformed(call) && clients.add(call.client())) {
                    state.perform(call).filter(found::add).ifPresent(unexplored::add);
                }
            }
        }
        return found;
    }

    private static String describe(Call unexplained, List<Call> ofOneKey) {
        List<Call> calls = ofOneKey.stream()
                .filter(call -> call.began() <= unexplained.ended())
                .sorted(Comparator.comparingLong(Call::began))
                .toList();
        long from = calls.get(Math.max(0, calls.indexOf(unexplained) - CALLS_SHOWN_BEFORE))
                .began();
        return calls.stream()
                .filter(call -> call.ended() >= from)
                .map(call -> "%s %.3f to %s ms: %s %s%s -> %s"
                        .formatted(
                                call.equals(unexplained) ? "*" : " ",
                                (call.began() - from) / 1e6,
                                call.ended() == Call.NEVER ? "never" : "%.3f".formatted((call.ended() - from) / 1e6),
                                call.client(),
                                call.method(),
                                call.arguments(),
                                call.answer()))
                .collect(joining(
                        "\n",
                        "No order explains the marked call on %s. Times are from %d ns:\n"
                                .formatted(unexplained.key(), from),
                        "\n"));
    }
}
