package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.PATIENCE;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.jetbrains.kotlinx.lincheck.Actor;
import org.jetbrains.kotlinx.lincheck.Result;
import org.jetbrains.kotlinx.lincheck.ValueResult;
import org.jetbrains.kotlinx.lincheck.execution.ExecutionResult;
import org.jetbrains.kotlinx.lincheck.execution.ExecutionScenario;
import org.jetbrains.kotlinx.lincheck.execution.HBClock;
import org.jetbrains.kotlinx.lincheck.execution.ResultWithClock;
import org.jetbrains.kotlinx.lincheck.verifier.linearizability.LinearizabilityVerifier;
import org.junit.platform.commons.support.ReflectionSupport;

/**
 * Has Lincheck decide whether a history could have come from {@link OneKey}s. Its search suits short histories only, so
 * each key's is cut after every call that overlaps no other and shows the value: all that follows depends on that alone.
 */
final class Linearizability {
    private static final Method AGREES =
            ReflectionSupport.findMethod(OneKey.class, "agreesWith", Call.class).orElseThrow();
    private static final Result YES = new ValueResult(true);

    static {
        // Else the verifier asks Lincheck's Java agent to transform each key, though no agent is installed or needed.
        System.setProperty("lincheck.instrumentAllClasses", "true");
    }

    private Linearizability() {}

    /** A description of each stretch of calls that no order explains. */
    static List<String> violations(History history) {
        return history.calls().stream().collect(groupingBy(Call::key)).values().stream()
                .flatMap(calls -> stretches(calls).stream())
                .filter(stretch -> !assertTimeoutPreemptively(
                        PATIENCE, () -> hasAnOrder(stretch), () -> "Lincheck could not decide on " + describe(stretch)))
                .map(stretch -> "No order explains " + describe(stretch))
                .toList();
    }

    /** Each but the first begins with a made-up {@code set} of the value that the one before ended with. */
    private static List<List<Call>> stretches(List<Call> ofOneKey) {
        List<Call> calls =
                ofOneKey.stream().sorted(Comparator.comparingLong(Call::began)).toList();
        List<List<Call>> stretches = new ArrayList<>();
        List<Call> stretch = new ArrayList<>();
        long busyUntil = Long.MIN_VALUE;
        for (int i = 0; i < calls.size(); i++) {
            Call call = calls.get(i);
            stretch.add(call);
            boolean last = i == calls.size() - 1;
            if (last) {
                stretches.add(stretch);
            } else if (call.showsTheValue()
                    && busyUntil < call.began()
                    && call.ended() < calls.get(i + 1).began()) {
                stretches.add(stretch);
                stretch = new ArrayList<>();
                stretch.add(new Call(
                        "(so far)", "set", call.key(), List.of(call.answer()), call.began(), call.ended(), ""));
            }
            busyUntil = Math.max(busyUntil, call.ended());
        }
        return stretches;
    }

    private static boolean hasAnOrder(List<Call> stretch) {
        List<List<Call>> clients =
                List.copyOf(stretch.stream().collect(groupingBy(Call::client)).values());
        List<List<Actor>> actors = new ArrayList<>();
        List<List<ResultWithClock>> results = new ArrayList<>();
        for (List<Call> calls : clients) {
            actors.add(
                    calls.stream().map(call -> new Actor(AGREES, List.of(call))).toList());
            results.add(calls.stream()
                    .map(call -> new ResultWithClock(YES, endedBefore(call, clients)))
                    .toList());
        }
        return new LinearizabilityVerifier(OneKey.class)
                .verifyResults(
                        new ExecutionScenario(List.of(), actors, List.of(), null),
                        new ExecutionResult(List.of(), results, List.of()));
    }

    /** How many of each client's calls had ended when this one began. */
    private static HBClock endedBefore(Call call, List<List<Call>> clients) {
        return new HBClock(clients.stream()
                .mapToInt(calls -> (int) calls.stream()
                        .filter(other -> other.ended() < call.began())
                        .count())
                .toArray());
    }

    private static String describe(List<Call> stretch) {
        long start = stretch.get(0).began();
        return stretch.stream()
                .map(call -> "  %.3f to %s ms: %s %s%s -> %s"
                        .formatted(
                                (call.began() - start) / 1e6,
                                call.ended() == Call.NEVER ? "never" : "%.3f".formatted((call.ended() - start) / 1e6),
                                call.client(),
                                call.method(),
                                call.arguments(),
                                call.answer()))
                .collect(joining(
                        "\n",
                        "these calls on %s, from %d ns:\n"
                                .formatted(stretch.get(0).key(), start),
                        "\n"));
    }
}
