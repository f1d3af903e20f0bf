package dev.muster.it.cluster;

import java.util.HashSet;
import java.util.Optional;
import java.util.Set;

/**
 * A state of one key in a store that takes calls one at a time.
 *
 * @param value null while the key is missing
 * @param performed the calls that have taken effect, but have not ended yet
 */
record KeyState(String value, Set<Call> performed) {
    static final KeyState MISSING = new KeyState(null, Set.of());

    /** Empty if the call would not give its recorded answer. A call without one accepts any. */
    Optional<KeyState> perform(Call call) {
        String next = valueAfter(call);
        if (call.showsTheValue() && !call.answer().equals(next)) {
            return Optional.empty();
        }
        Set<Call> more = new HashSet<>(performed);
        more.add(call);
        return Optional.of(new KeyState(next, more));
    }

    boolean hasPerformed(Call call) {
        return performed.contains(call);
    }

    KeyState forget(Call ended) {
        Set<Call> rest = new HashSet<>(performed);
        rest.remove(ended);
        return new KeyState(value, rest);
    }

    private String valueAfter(Call call) {
        return switch (call.method()) {
            case "get" -> value;
            case "set" -> call.arguments().get(0);
            case "add" -> {
                long before = value == null ? 0 : Long.parseLong(value);
                yield Long.toString(before + Long.parseLong(call.arguments().get(0)));
            }
            case "compare_set" ->
                call.arguments().get(0).equals(value) ? call.arguments().get(1) : value;
            default -> throw new IllegalArgumentException(call.method());
        };
    }
}
