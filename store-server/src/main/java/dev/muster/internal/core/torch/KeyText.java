package dev.muster.internal.core.torch;

/** Looks at parts of a key without copying them, as this runs on every request. */
final class KeyText {
    private static final int MOST_DIGITS = 9;
    private static final int SHORTEST_HASHED_NAME = 32;

    private KeyText() {}

    /** The decimal number that fills the range, or -1. */
    static int number(String key, int from, int to) {
        if (to <= from || to - from > MOST_DIGITS) {
            return -1;
        }
        int value = 0;
        for (int at = from; at < to; at++) {
            if (!isDigit(key.charAt(at))) {
                return -1;
            }
            value = value * 10 + key.charAt(at) - '0';
        }
        return value;
    }

    /** PyTorch names a group by a counter or a hash. */
    static boolean isGroupName(String key, int from, int to) {
        if (to - from < SHORTEST_HASHED_NAME) {
            return number(key, from, to) >= 0;
        }
        return key.substring(from, to).chars().allMatch(c -> isDigit((char) c) || (c >= 'a' && c <= 'f'));
    }

    /** Whether the key ends in two ranks, as {@code 2:3}. */
    static boolean isPair(String key, int from) {
        int colon = key.indexOf(':', from);
        return number(key, from, colon) >= 0 && number(key, colon + 1, key.length()) >= 0;
    }

    static boolean isHashedName(String name) {
        return name.length() >= SHORTEST_HASHED_NAME && isGroupName(name, 0, name.length());
    }

    static boolean isDigit(char character) {
        return character >= '0' && character <= '9';
    }

    static boolean isRest(String key, int from, String rest) {
        return key.length() - from == rest.length() && key.startsWith(rest, from);
    }

    static int skip(String key, int at, String optional) {
        return key.startsWith(optional, at) ? at + optional.length() : at;
    }
}
