package dev.muster.internal.diagnosis;

import dev.muster.internal.runs.Worker;
import java.util.List;
import java.util.stream.Collectors;

/** Pieces of sentences, each of bounded length. */
public final class Phrases {
    private static final int MOST_NAMED = 3;

    private Phrases() {}

    /** For example {@code 1 worker} or {@code 3 workers}. */
    public static String count(long count, String noun) {
        return count + " " + noun + (count == 1 ? "" : "s");
    }

    /** For example {@code 45s}, {@code 3m20s} or {@code 2h5m}. */
    public static String duration(long millis) {
        long seconds = Math.max(0, millis) / 1000;
        if (seconds == 0) {
            return Math.max(0, millis) + "ms";
        } else if (seconds < 60) {
            return seconds + "s";
        } else if (seconds < 3600) {
            return seconds / 60 + "m" + seconds % 60 + "s";
        } else if (seconds < 86_400) {
            return seconds / 3600 + "h" + seconds / 60 % 60 + "m";
        }
        return seconds / 86_400 + "d" + seconds / 3600 % 24 + "h";
    }

    static String verb(long count, String forOne, String forMany) {
        return count == 1 ? forOne : forMany;
    }

    static String capitalised(String text) {
        return Character.toUpperCase(text.charAt(0)) + text.substring(1);
    }

    /** One worker in full; of several, their number, ranks and hosts. */
    static String workers(List<Worker> workers) {
        if (workers.size() == 1) {
            return workers.get(0).describe();
        }
        Ranks ranks = Ranks.of(workers);
        return workers.size() + " workers " + (ranks.isEmpty() ? "" : "(" + ranks + ") ") + "on " + hosts(workers);
    }

    static String hosts(List<Worker> workers) {
        List<String> hosts = workers.stream().map(Worker::address).distinct().toList();
        String named = hosts.stream().limit(MOST_NAMED).sorted().collect(Collectors.joining(", "));
        return hosts.size() > MOST_NAMED ? named + " and " + count(hosts.size() - MOST_NAMED, "other host") : named;
    }
}
