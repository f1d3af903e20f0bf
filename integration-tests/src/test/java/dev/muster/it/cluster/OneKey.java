package dev.muster.it.cluster;

/** What one key of a store does when calls come one at a time. Lincheck makes and calls it by reflection. */
public final class OneKey {
    /** Null while the key is missing. */
    private String value;

    /** Performs the call, and says whether it gives the recorded answer. A call without one accepts any. */
    public boolean agreesWith(Call call) {
        String answer = perform(call);
        return call.answer() == null || call.answer().equals(answer);
    }

    private String perform(Call call) {
        return switch (call.method()) {
            case "get" -> value;
            case "set" -> {
                value = call.arguments().get(0);
                yield "";
            }
            case "add" -> {
                long before = value == null ? 0 : Long.parseLong(value);
                value = Long.toString(before + Long.parseLong(call.arguments().get(0)));
                yield value;
            }
            case "compare_set" -> {
                if (call.arguments().get(0).equals(value)) {
                    value = call.arguments().get(1);
                }
                yield value;
            }
            default -> throw new IllegalArgumentException(call.method());
        };
    }
}
