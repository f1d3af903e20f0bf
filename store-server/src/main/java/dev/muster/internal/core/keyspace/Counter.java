package dev.muster.internal.core.keyspace;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.protocol.Blob;

/** Reads a value as PyTorch's server does, with C++'s {@code stoll}: blanks, a sign, digits, and then anything. */
final class Counter {
    private Counter() {}

    static long parse(Blob value) {
        int at = 0;
        while (at < value.length() && isBlank(value.byteAt(at))) {
            at++;
        }
        boolean negative = at < value.length() && value.byteAt(at) == '-';
        if (negative || (at < value.length() && value.byteAt(at) == '+')) {
            at++;
        }
        int firstDigit = at;
        // The digits are summed as a negative number, because Long.MIN_VALUE has no positive counterpart.
        long negated = 0;
        try {
            for (; at < value.length() && value.byteAt(at) >= '0' && value.byteAt(at) <= '9'; at++) {
                negated = Math.subtractExact(Math.multiplyExact(negated, 10), value.byteAt(at) - '0');
            }
            if (at > firstDigit) {
                return negative ? negated : Math.negateExact(negated);
            }
        } catch (ArithmeticException e) {
            throw Refusal.NOT_A_NUMBER.because("it added to a number that does not fit in 64 bits");
        }
        throw Refusal.NOT_A_NUMBER.because("it added to a value that is not a number");
    }

    private static boolean isBlank(byte character) {
        return character == ' ' || (character >= '\t' && character <= '\r');
    }
}
