package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Position;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Works out which ranks of one run wait in collectives, and for which others. */
public final class CollectiveWaits {
    /**
     * Ranks that wait in one place.
     *
     * @param call null if only their counts show that they wait
     */
    record Cluster(
            @Nullable String call, String group, @Nullable CodeLine site, List<Position> ranks) {
        long longestMillis() {
            return stillness().getMax();
        }

        LongSummaryStatistics stillness() {
            return ranks.stream()
                    .mapToLong(rank -> rank.stillness().stillMillis())
                    .summaryStatistics();
        }

        Position.@Nullable Call firstCall() {
            return ranks.get(0).call();
        }

        boolean isPointToPoint() {
            Position.Call first = firstCall();
            return first != null && first.isPointToPoint();
        }

        Set<Integer> peers() {
            return ranks.stream()
                    .flatMap(rank -> Stream.ofNullable(rank.call()))
                    .flatMap(its -> its.peers().stream())
                    .collect(Collectors.toSet());
        }
    }

    /**
     * A rank that is waited for.
     *
     * @param position null if nothing is known of it
     * @param behind by how many collectives, as far as its counts show
     */
    public record Holdout(int rank, @Nullable Position position, long behind) {
        /** Whether its own state shows that it holds the others up. */
        public boolean isLate() {
            return behind > 0 || (position != null && position.isUnresponsive());
        }
    }

    /** Each costs a pass over its group's ranks. Further ones are counted, but not followed. */
    private static final int MOST_CLUSTERS = 256;

    private record Place(
            @Nullable String call, String group, @Nullable CodeLine site) {}

    private final Map<Integer, Position> positions;
    private final Set<Integer> everyRank;
    private final Set<Integer> silent;
    private final long stallAfterMillis;

    /** For each group, its ranks' counts. */
    private final Map<String, Map<Integer, Long>> counts = new HashMap<>();

    private final Map<String, Long> lowestCounts = new HashMap<>();
    private final List<Cluster> waiting = new ArrayList<>();
    private final Map<Integer, Holdout> holdouts = new TreeMap<>();
    private boolean awaitsOnlyProgress;

    /**
     * @param positions by rank
     * @param everyRank those that ever came, and any other that is known to exist
     * @param onStore ranks that wait for a key, which another finding explains
     * @param silent ranks whose nodes do not answer
     */
    public CollectiveWaits(
            Map<Integer, Position> positions,
            Set<Integer> everyRank,
            Set<Integer> onStore,
            Set<Integer> silent,
            long stallAfterMillis) {
        this.silent = silent;
        this.positions = positions;
        this.everyRank = everyRank;
        this.stallAfterMillis = stallAfterMillis;
        positions.forEach((rank, position) -> position.counts().byGroup().forEach((group, count) -> {
            counts.computeIfAbsent(group, unused -> new HashMap<>()).put(rank, count);
            lowestCounts.merge(group, count, Math::min);
        }));
        List<Position> free = positions.values().stream()
                .filter(one -> !onStore.contains(one.rank()))
                .toList();
        List<Cluster> stalled = cluster(free.stream()
                        .filter(one -> one.state() == Position.State.IN_CALL
                                || isAhead(one)
                                || waitsWhateverItsCounts(one)
                                || waitsUncounted(one)))
                .stream()
                .filter(cluster -> cluster.ranks.stream().anyMatch(one -> one.hasStalledFor(stallAfterMillis / 2)))
                .toList();
        Set<Integer> inClusters = stalled.stream()
                .flatMap(cluster -> cluster.ranks.stream())
                .map(Position::rank)
                .collect(Collectors.toSet());
        stalled.stream().limit(MOST_CLUSTERS).forEach(cluster -> follow(cluster, inClusters));
        waiting.addAll(stalled.subList(Math.min(MOST_CLUSTERS, stalled.size()), stalled.size()));
        // These have begun as many collectives as the rest, so they wait too, though in a call that does not say so.
        List<Position> level = holdouts.values().stream()
                .filter(holdout -> holdout.behind <= 0 && !onStore.contains(holdout.rank))
                .flatMap(holdout -> Stream.ofNullable(holdout.position))
                .filter(one -> one.mayWait() && one.hasStalledFor(stallAfterMillis / 2))
                .filter(one -> waiting.stream().noneMatch(Cluster::isPointToPoint))
                .toList();
        level.forEach(one -> holdouts.remove(one.rank()));
        waiting.addAll(cluster(level.stream()));
        awaitsOnlyProgress = holdouts.isEmpty() && awaitsOnlyProgress;
    }

    /** Largest first. */
    List<Cluster> waiting() {
        return waiting;
    }

    public List<Position> waiters() {
        return waiting.stream().flatMap(cluster -> cluster.ranks.stream()).toList();
    }

    public Collection<Holdout> holdouts() {
        return holdouts.values();
    }

    Set<Integer> silent() {
        return silent;
    }

    public boolean isStuck() {
        List<Position> waiters = waiters();
        // With nobody missing, a rank that has only just come is about to let the others go.
        return waiters.stream().anyMatch(one -> one.hasStalledFor(stallAfterMillis))
                && !awaitsOnlyProgress
                && (!holdouts.isEmpty() || waiters.stream().allMatch(one -> one.hasStalledFor(stallAfterMillis / 2)));
    }

    private void follow(Cluster cluster, Set<Integer> inClusters) {
        Position.Call call = cluster.firstCall();
        Set<Integer> peers = cluster.peers();
        Set<String> ahead = cluster.ranks.stream().flatMap(this::groupsAhead).collect(Collectors.toSet());
        boolean isCollective = call != null && !call.isPointToPoint() && !call.isBareWait();
        // Sends and receives may have raised this rank's count, so a peer's lower count does not show that it is
        // behind.
        boolean mayBePointToPoint = cluster.isPointToPoint()
                || (call != null && !cluster.ranks.get(0).counts().exact());
        Map<Integer, Long> behind =
                behind(cluster, isCollective ? Set.of(cluster.group) : mayBePointToPoint ? Set.of() : ahead);
        boolean onlyCountsTell = call == null && !waitsWhateverItsCounts(cluster.ranks.get(0));
        Set<Integer> awaited = onlyCountsTell
                ? Stream.concat(behind.keySet().stream(), silent.stream()).collect(Collectors.toSet())
                : peers.isEmpty() ? membersOf(cluster.group) : peers;
        List<Integer> others =
                awaited.stream().filter(rank -> !inClusters.contains(rank)).toList();
        List<Integer> stuck =
                others.stream().filter(rank -> !makesProgress(rank)).toList();
        if (stuck.size() < others.size()) {
            awaitsOnlyProgress = true;
            // Any one rank may be the one to end a wait that names no peer.
            if (call != null && !isCollective && peers.isEmpty()) {
                return;
            }
        }
        waiting.add(cluster);
        stuck.forEach(rank ->
                holdouts.putIfAbsent(rank, new Holdout(rank, positions.get(rank), behind.getOrDefault(rank, 0L))));
    }

    private Set<Integer> membersOf(String group) {
        return group.isEmpty()
                ? everyRank
                : counts.getOrDefault(group, Map.of()).keySet();
    }

    /**
     * Whether the rank counts as waiting even though it is not ahead. When counts include sends and receives, a
     * waiting rank can have a lower count than the rank that it waits for.
     */
    private static boolean waitsWhateverItsCounts(Position position) {
        return position.state() == Position.State.IN_BACKWARD
                && !position.counts().exact();
    }

    /** No count shows that it is ahead, but the recorder has its unfinished collective, or a peer's counts cannot be had. */
    private boolean waitsUncounted(Position position) {
        return position.mayWait()
                && (!silent.isEmpty() || !position.clues().operations().isEmpty());
    }

    /** The ranks that have begun fewer collectives than the cluster in these groups, and by how many. */
    private Map<Integer, Long> behind(Cluster cluster, Set<String> groups) {
        Map<Integer, Long> behind = new HashMap<>();
        for (String group : groups) {
            Map<Integer, Long> all = counts.getOrDefault(group, Map.of());
            long lowest = lowestCounts.getOrDefault(group, 0L);
            long reached = cluster.ranks.stream()
                    .mapToLong(one -> all.getOrDefault(one.rank(), lowest))
                    .filter(count -> count > lowest)
                    .min()
                    .orElse(lowest);
            all.forEach((rank, count) -> {
                if (count < reached) {
                    behind.merge(rank, reached - count, Math::max);
                }
            });
        }
        return behind;
    }

    /** A rank that goes on with collectives of its own is at work, however long others wait for it. */
    private boolean makesProgress(int rank) {
        Position position = positions.get(rank);
        return position != null
                && position.state() != Position.State.LEFT
                && position.stillness().countedMillisAgo() < stallAfterMillis / 2;
    }

    private boolean isAhead(Position position) {
        return position.mayWait() && groupsAhead(position).findAny().isPresent();
    }

    private Stream<String> groupsAhead(Position position) {
        return position.counts().byGroup().entrySet().stream()
                .filter(count -> count.getValue() > lowestCounts.getOrDefault(count.getKey(), Long.MAX_VALUE))
                .map(Map.Entry::getKey);
    }

    private List<Cluster> cluster(Stream<Position> ranks) {
        return ranks
                .collect(Collectors.groupingBy(this::placeOf, LinkedHashMap::new, Collectors.toList()))
                .entrySet()
                .stream()
                .map(place ->
                        new Cluster(place.getKey().call, place.getKey().group, place.getKey().site, place.getValue()))
                .sorted(Comparator.comparingInt(cluster -> -cluster.ranks.size()))
                .toList();
    }

    /**
     * Guesses the group that the rank waits in. If counts are not exact a subgroup is preferred, because sends and
     * receives can make a rank look ahead in the default group.
     */
    private String groupAwaitedBy(Position position) {
        Comparator<String> order = Comparator.naturalOrder();
        return groupsAhead(position)
                .min(position.counts().exact() ? order : order.reversed())
                .orElse("");
    }

    private Place placeOf(Position position) {
        Position.Call call = position.call();
        return call == null
                ? new Place(null, groupAwaitedBy(position), position.code().site())
                : new Place(call.name(), call.group(), position.code().site());
    }
}
