package dev.muster.internal.core.text;

import java.util.Collection;
import java.util.Comparator;
import java.util.Optional;
import java.util.stream.IntStream;

/** Measures how far what was typed is from what was meant. */
public final class Typos {
    private static final int MOST_SLIPS = 2;

    private Typos() {}

    /** The one of these that differs from it by a slip or two. */
    public static Optional<String> nearest(String typed, Collection<String> known) {
        return known.stream()
                .min(Comparator.comparingInt(one -> slips(typed, one)))
                .filter(one -> slips(typed, one) <= Math.min(MOST_SLIPS, typed.length() / 3));
    }

    /** How many letters were added, dropped, changed or swapped with the next. */
    public static int slips(String typed, String meant) {
        int[][] table = new int[typed.length() + 1][];
        table[0] = IntStream.rangeClosed(0, meant.length()).toArray();
        for (int i = 1; i <= typed.length(); i++) {
            table[i] = new int[meant.length() + 1];
            table[i][0] = i;
            for (int j = 1; j <= meant.length(); j++) {
                int changed = table[i - 1][j - 1] + (typed.charAt(i - 1) == meant.charAt(j - 1) ? 0 : 1);
                table[i][j] = Math.min(changed, 1 + Math.min(table[i - 1][j], table[i][j - 1]));
                if (i > 1
                        && j > 1
                        && typed.charAt(i - 1) == meant.charAt(j - 2)
                        && typed.charAt(i - 2) == meant.charAt(j - 1)) {
                    table[i][j] = Math.min(table[i][j], table[i - 2][j - 2] + 1);
                }
            }
        }
        return table[typed.length()][meant.length()];
    }
}
