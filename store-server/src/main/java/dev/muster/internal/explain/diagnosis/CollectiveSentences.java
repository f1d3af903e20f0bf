package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Position;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Says in words who waits in a collective, and where the others are. */
final class CollectiveSentences {
    private static final int MOST_SENTENCES = 4;

    /** Ranks that came within this of each other have waited equally long. */
    private static final long SAME_WAIT_MILLIS = 2500;

    private final CollectiveWaits waits;
    private final Map<Integer, Roster.Entry> seats;
    private final Set<Integer> silent;
    private final @Nullable OddRanks odd;

    CollectiveSentences(
            CollectiveWaits waits, Map<Integer, Roster.Entry> seats, Set<Integer> silent, @Nullable OddRanks odd) {
        this.silent = silent;
        this.odd = odd;
        this.waits = waits;
        this.seats = seats;
    }

    String message() {
        List<String> sentences = new ArrayList<>();
        List<CollectiveWaits.Cluster> waiting = waits.waiting();
        waiting.stream().limit(MOST_SENTENCES).forEach(cluster -> sentences.add(describe(cluster)));
        elsewhere(waiting.stream().map(cluster -> cluster.ranks().size()), " waits", " wait", sentences);

        Map<String, List<CollectiveWaits.Holdout>> alike = waits.holdouts().stream()
                .sorted(Comparator.comparing(holdout -> !isLate(holdout)))
                .collect(Collectors.groupingBy(
                        holdout -> whereabouts(holdout, 1, false), LinkedHashMap::new, Collectors.toList()));
        alike.values().stream().limit(MOST_SENTENCES).forEach(those -> sentences.add(describe(those)));
        elsewhere(alike.values().stream().map(List::size), " is", " are", sentences);
        if (odd != null) {
            sentences.add(odd.sentences().strip());
        } else if (alike.isEmpty()) {
            sentences.add(isOneCollective() ? "No rank is missing from it." : "They wait for each other.");
        }
        return Text.printable(String.join(" ", sentences));
    }

    String advice(String store) {
        boolean showsCode = waits.waiting().stream().anyMatch(cluster -> cluster.site() != null);
        String stacks = showsCode ? " `muster stacks " + store + "` shows where every rank is." : "";
        if (odd != null && odd.reason() == OddRanks.Reason.EXCEPTION) {
            return "Fix that error. A rank that has failed should make no more collectives, as in a `finally`."
                    + stacks;
        } else if (odd != null && odd.reason() == OddRanks.Reason.GPU_BEHIND) {
            return "An earlier kernel is still running there, or that GPU has failed: look at `nvidia-smi` and `dmesg`."
                    + stacks;
        } else if (waits.holdouts().isEmpty()) {
            return (odd == null && isOneCollective()
                            ? "Unless it is merely large, look for tensors whose shapes differ between ranks, or a fault in the network."
                            : "Every rank of a group must make the same collectives in the same order, and each send needs its receive. Look for a branch that depends on the rank or on its data.")
                    + stacks;
        } else if (waits.holdouts().stream().anyMatch(this::hasLeft)) {
            return "The others cannot go on without it. A rank whose data runs out early leaves before them: give each the same number of steps."
                    + stacks;
        } else if (waits.holdouts().stream().anyMatch(holdout -> holdout.position() == null)) {
            return "A rank sends no word if its `muster run` is frozen or cut off, or if it is not watched. Look at its node."
                    + stacks;
        } else if (waits.holdouts().stream()
                .flatMap(holdout -> Stream.ofNullable(holdout.position()))
                .anyMatch(Position::isUnresponsive)) {
            return "`kill -CONT` resumes a stopped process. One that holds the GIL may only be slow, and may have gone beyond where it was last seen: `py-spy dump` shows where."
                    + stacks;
        }
        return "If it is only slow, as with a checkpoint, this clears by itself. Otherwise look for a branch that skips the call, or for what holds that rank up."
                + stacks;
    }

    /** Whether a rank that is not in the call has also left, fallen behind or stopped responding. */
    boolean isLate(CollectiveWaits.Holdout holdout) {
        return hasLeft(holdout) || holdout.isLate();
    }

    private boolean hasLeft(CollectiveWaits.Holdout holdout) {
        Roster.Entry seat = seats.get(holdout.rank());
        return seat != null && !seat.present();
    }

    private boolean isOneCollective() {
        CollectiveWaits.Cluster first = waits.waiting().get(0);
        return !first.isPointToPoint()
                && !"wait".equals(first.call())
                && waits.waiting().stream()
                        .allMatch(other -> Objects.equals(other.call(), first.call())
                                && other.group().equals(first.group()));
    }

    private static void elsewhere(Stream<Integer> sizes, String forOne, String forMany, List<String> sentences) {
        long more = sizes.skip(MOST_SENTENCES).mapToLong(size -> size).sum();
        if (more > 0) {
            sentences.add(Phrases.count(more, "more rank") + Phrases.verb(more, forOne, forMany) + " elsewhere.");
        }
    }

    private static String describe(CollectiveWaits.Cluster cluster) {
        Ranks ranks = Ranks.of(cluster.ranks().stream().mapToInt(Position::rank));
        LongSummaryStatistics waited = cluster.stillness();
        String call = cluster.call();
        CodeLine site = cluster.site();
        String group = cluster.group().isEmpty() ? "" : " of group " + cluster.group();
        String what = call == null
                ? "for a collective" + group + (site == null ? "" : ", in " + site.function())
                : "in " + call + group + peers(cluster, call);
        return Phrases.capitalised(ranks.toString()) + Phrases.verb(ranks.count(), " has", " have") + " waited "
                + (waited.getMax() - waited.getMin() > SAME_WAIT_MILLIS ? "up to " : "")
                + Phrases.duration(waited.getMax())
                + " " + what + (site == null ? "" : " (" + site.place() + ")") + ".";
    }

    private static String peers(CollectiveWaits.Cluster cluster, String call) {
        Ranks peers = Ranks.of(cluster.peers().stream().mapToInt(peer -> peer));
        return !cluster.isPointToPoint()
                ? ""
                : (call.contains("send") ? " to " : " from ") + (peers.isEmpty() ? "any rank" : peers);
    }

    private String describe(List<CollectiveWaits.Holdout> alike) {
        Position first = alike.get(0).position();
        Ranks ranks = Ranks.of(alike.stream().mapToInt(CollectiveWaits.Holdout::rank));
        List<Worker> workers = alike.stream()
                .flatMap(holdout -> Stream.ofNullable(seats.get(holdout.rank())))
                .map(Roster.Entry::worker)
                .toList();
        return Phrases.capitalised(ranks.toString()) + (workers.isEmpty() ? "" : " on " + Phrases.hosts(workers)) + " "
                + whereabouts(alike.get(0), alike.size(), true) + "."
                + (first == null || alike.size() > 1 ? "" : Whereabouts.clues(first));
    }

    /** Says where the rank is. Without the time, the text serves as a key that groups ranks into one sentence. */
    private String whereabouts(CollectiveWaits.Holdout holdout, int ranks, boolean withTime) {
        Position position = holdout.position();
        Roster.Entry seat = seats.get(holdout.rank());
        String is = Phrases.verb(ranks, "is", "are");
        String has = Phrases.verb(ranks, "has", "have");
        if (seat != null && !seat.present()) {
            // The counts of a rank that was killed are those of its last sample.
            return seat.finished()
                    ? has + " exited or left the group" + (behind(holdout).isEmpty() ? "" : ", " + behind(holdout))
                    : has + " failed or been stopped";
        } else if (position == null) {
            return has + " sent no word" + (silent.contains(holdout.rank()) ? ": that node is silent" : "");
        }
        String in = Whereabouts.of(position);
        if (position.isUnresponsive()) {
            String time = withTime ? Phrases.duration(position.stillness().stillMillis()) : "";
            return has
                    + (position.state() == Position.State.FROZEN
                            ? " been frozen for " + time + " by a signal or a debugger"
                            : " run no Python for " + time + ", as when a native call holds the GIL")
                    + (in.isEmpty() ? "" : "; last seen " + in);
        }
        String state =
                Stream.of(behind(holdout), in).filter(part -> !part.isEmpty()).collect(Collectors.joining(", "));
        return is + " " + (state.isEmpty() ? "elsewhere" : state);
    }

    private static String behind(CollectiveWaits.Holdout holdout) {
        Position position = holdout.position();
        if (holdout.behind() <= 0 || position == null) {
            return "";
        }
        return holdout.behind() == 1 || position.counts().exact()
                ? Phrases.count(holdout.behind(), "collective") + " behind"
                : "behind";
    }
}
