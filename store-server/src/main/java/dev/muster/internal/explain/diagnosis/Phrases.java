package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.runs.Worker;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Pieces of sentences, each of bounded length. */
public final class Phrases {
    private static final int MOST_NAMED = 3;
    private static final int MOST_PIDS = 8;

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

    public static String verb(long count, String forOne, String forMany) {
        return count == 1 ? forOne : forMany;
    }

    public static String capitalised(String text) {
        return Character.toUpperCase(text.charAt(0)) + text.substring(1);
    }

    /** One worker in full; of several, their number, ranks and hosts. */
    public static String workers(List<Worker> workers) {
        if (workers.size() == 1) {
            return workers.get(0).describe();
        }
        return several(workers, "");
    }

    /** As {@link #workers}, with the pids too where they are few and of one host: for workers to go and look at. */
    static String suspects(List<Worker> workers) {
        boolean listable = workers.size() > 1
                && workers.size() <= MOST_PIDS
                && workers.stream().allMatch(one -> one.pid() != null)
                && workers.stream().map(Worker::where).distinct().count() == 1;
        if (!listable) {
            return workers(workers);
        }
        Stream<String> pids = workers.stream().map(Worker::pid).sorted().map(String::valueOf);
        return several(workers, pids.collect(Collectors.joining(", ", "pids ", "")));
    }

    private static String several(List<Worker> workers, String pids) {
        Ranks ranks = Ranks.of(workers);
        long unranked = workers.stream().filter(one -> one.rank() == null).count();
        String known = ranks.isEmpty() ? "" : ranks + (unranked == 0 ? "" : " and " + unranked + " more");
        String details = known + (known.isEmpty() || pids.isEmpty() ? "" : "; ") + pids;
        return count(workers.size(), "worker") + (details.isEmpty() ? "" : " (" + details + ")") + " on "
                + hosts(workers);
    }

    /** For example {@code pid 4242 on 10.0.0.7}. Without a pid, only the port tells two processes apart. */
    static String process(Worker worker) {
        String unnamed = worker.port() == 0 ? "a plain client" : "the one using port " + worker.port();
        return (worker.pid() == null ? unnamed : "pid " + worker.pid()) + " on " + worker.where();
    }

    public static String hosts(List<Worker> workers) {
        List<String> hosts = workers.stream().map(Worker::where).distinct().toList();
        String named = hosts.stream().sorted().limit(MOST_NAMED).collect(Collectors.joining(", "));
        return hosts.size() > MOST_NAMED ? named + " and " + count(hosts.size() - MOST_NAMED, "other host") : named;
    }

    /** Ends the text with a full stop, unless it has one. */
    public static String sentence(String text) {
        return text.endsWith(".") ? text : text + ".";
    }

    /** For example {@code Ranks 2-3 on node-b}. */
    public static String who(List<Worker> workers) {
        Ranks ranks = Ranks.of(workers);
        return (ranks.isEmpty() ? "Pid " + workers.get(0).pid() : capitalised(ranks.toString())) + " on "
                + hosts(workers);
    }

    /** torchrun's id for a rendezvous is "none" unless one is given, and that would read as an error. */
    public static String rendezvous(String id) {
        return id.equals("none") ? "the rendezvous" : "rendezvous \"" + id + "\"";
    }
}
