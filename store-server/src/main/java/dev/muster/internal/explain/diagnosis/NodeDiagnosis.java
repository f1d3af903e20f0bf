package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.explain.diagnosis.Phrases.capitalised;
import static dev.muster.internal.explain.diagnosis.Phrases.count;
import static dev.muster.internal.explain.diagnosis.Phrases.verb;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Launch;
import dev.muster.internal.core.store.StoreView.Wait;
import dev.muster.internal.core.store.StoreView.WaitKind;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.core.torch.LauncherKeys;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Says what one launch's torchrun agents wait for, in nodes and node ranks. No finding lists those as ranks. */
final class NodeDiagnosis {
    private static final String EACH_ITS_OWN = "Give each node its own --node-rank, from 0 to one less than --nnodes.";

    private final String store;
    private final StoreView view;
    private final Launch launch;
    private final Map<Worker, Integer> ranks;
    /** Agents that cannot start their workers yet. */
    private final Map<Worker, Wait> starting = new LinkedHashMap<>();
    /** Agents whose workers have finished. */
    private final Map<Worker, Wait> leaving = new LinkedHashMap<>();

    private NodeDiagnosis(String store, StoreView view, Launch launch, Map<Worker, Wait> waits) {
        this.store = store;
        this.view = view;
        this.launch = launch;
        this.ranks = new LinkedHashMap<>(launch.nodes().ranks());
        for (Worker agent : launch.agents()) {
            Wait wait = waits.get(agent);
            if (wait != null && LauncherKeys.isExitBarrier(wait.key())) {
                leaving.put(agent, wait);
            } else if (wait != null && LauncherKeys.awaitedNode(wait.key()) >= 0) {
                starting.put(agent, wait);
            }
        }
    }

    /** One for each launch in the store. */
    static List<NodeDiagnosis> of(String store, StoreView view) {
        if (view.launches().isEmpty()) {
            return List.of();
        }
        Map<Worker, Wait> waits = new LinkedHashMap<>();
        for (Connection other : view.others()) {
            if (other.waiting() != null) {
                waits.put(other.worker(), other.waiting());
            }
        }
        List<NodeDiagnosis> all = view.launches().stream()
                .map(launch -> new NodeDiagnosis(store, view, launch, waits))
                .toList();
        all.stream().filter(NodeDiagnosis::awaitsNodeZero).findFirst().ifPresent(one -> one.takeAsNodeZero(waits));
        return all;
    }

    private boolean awaitsNodeZero() {
        return !view.declared() && !launch.elastic() && !starting.isEmpty() && !ranks.containsValue(0);
    }

    /** Where node rank 0 can bind the port, it counts the other nodes before it uses any key that shows what it is. */
    private void takeAsNodeZero(Map<Worker, Wait> waits) {
        waits.forEach((worker, wait) -> {
            if (wait.kind() == WaitKind.WORKER_COUNT) {
                ranks.put(worker, 0);
                starting.put(worker, wait);
            }
        });
    }

    String store() {
        return store;
    }

    Launch launch() {
        return launch;
    }

    Collection<Integer> nodeRanks() {
        return ranks.values();
    }

    /** Those whose waits are told of here, and so not by their keys. */
    Stream<Worker> waiters() {
        return Stream.concat(starting.keySet().stream(), leaving.keySet().stream());
    }

    /** Whether its workers are yet to be started. */
    boolean isGathering() {
        return !starting.isEmpty() || launch.nodes().shortSinceMillis() != null;
    }

    /** Whether it has long lacked a node that it has never had. */
    boolean isShort(long stallAfterMillis) {
        boolean lacks = launch.elastic()
                ? launch.nodes().shortSinceMillis() != null
                : !starting.isEmpty() && !isBeyondTheCount() && !missing().isEmpty();
        return lacks && hasLasted(sinceMillis(), stallAfterMillis);
    }

    /** Call it only while it is gathering. */
    long sinceMillis() {
        Long shortSince = launch.nodes().shortSinceMillis();
        return shortSince != null ? shortSince : oldest(starting);
    }

    @Nullable
    Finding finding(long stallAfterMillis) {
        if (!isGathering()) {
            if (leaving.isEmpty() || !hasLasted(oldest(leaving), stallAfterMillis)) {
                return null;
            }
            // Under muster run, a node that failed has been named already.
            return haveAllFinished() ? unlikeCounts() : view.declared() ? null : goneBeforeTheEnd();
        }
        boolean overdue = hasLasted(sinceMillis(), stallAfterMillis);
        Finding duplicate = launch.elastic() ? null : duplicate(overdue);
        if (duplicate != null || !overdue) {
            return duplicate;
        } else if (launch.nodes().shortSinceMillis() != null) {
            return shortOfNodes();
        } else if (launch.elastic()) {
            return unansweredRound();
        }
        return isBeyondTheCount() ? beyondTheCount() : missing().isEmpty() ? unanswered() : missingNodes();
    }

    /** For example {@code rendezvous "job-a" at node0:29500}. */
    String name() {
        String endpoint = launch.nodes().endpoint();
        return Phrases.rendezvous(Text.key(launch.id())) + (endpoint == null ? "" : " at " + Text.printable(endpoint));
    }

    /** For example {@code node ranks 0,2 on 10.0.0.1, 10.0.0.3}. */
    String present() {
        return nodes(launch.elastic() ? launch.agents() : List.copyOf(ranks.keySet()));
    }

    private @Nullable Finding duplicate(boolean overdue) {
        Map<Integer, List<Worker>> byRank = new TreeMap<>();
        ranks.forEach((agent, rank) ->
                byRank.computeIfAbsent(rank, unused -> new ArrayList<>()).add(agent));
        // An agent that is not waiting may have died with its host and been rightly replaced. So until the launch is
        // overdue, a clash is reported only if every claimant is waiting.
        byRank.values()
                .removeIf(claimants ->
                        claimants.size() < 2 || !(overdue || starting.keySet().containsAll(claimants)));
        if (byRank.isEmpty()) {
            return null;
        }
        List<Worker> claimants = byRank.values().stream().flatMap(List::stream).toList();
        Ranks twice = ranksOf(byRank.keySet());
        Ranks missing = missing();
        String message = "Two torchrun agents of " + name() + " claim node rank " + ranks.get(claimants.get(0)) + ": "
                + Phrases.process(claimants.get(0)) + " and " + Phrases.process(claimants.get(1)) + "."
                + (twice.count() > 1 ? " In all, node " + twice + " are claimed twice." : "")
                + (missing.isEmpty()
                        ? ""
                        : " Node " + missing + ofAll() + verb(missing.count(), " is", " are") + " missing.");
        String advice =
                EACH_ITS_OWN + " It is 0 unless given. Otherwise one of the two is left over from an earlier attempt.";
        return finding(Kind.DUPLICATE_RANK, message, advice, claimants, sinceMillis());
    }

    private Finding missingNodes() {
        Ranks missing = missing();
        String message = "Node " + missing + ofAll() + verb(missing.count(), " has", " have") + " not joined " + name()
                + ". " + haveWaited(starting) + ".";
        String advice = "Check that torchrun was started on every node, with the same --nnodes and address. "
                + EACH_ITS_OWN + whatElseMustAgree();
        return finding(Kind.MISSING_RANK, message, advice, List.copyOf(starting.keySet()), sinceMillis());
    }

    private Finding shortOfNodes() {
        String message = capitalised(name()) + " has been short of nodes for "
                + Phrases.duration(view.atMillis() - sinceMillis()) + ". It has " + present() + ".";
        String advice = "Check that torchrun was started on as many nodes as --nnodes asks for, with the same --rdzv-id"
                + " and --rdzv-endpoint." + whatElseMustAgree();
        return finding(Kind.MISSING_RANK, message, advice, launch.agents(), sinceMillis());
    }

    private Finding unansweredRound() {
        // The others wait for node rank 0, which waits for whoever is really absent.
        Ranks others = Ranks.of(awaited().filter(rank -> rank > 0));
        Ranks silent = others.isEmpty() ? Ranks.of(awaited()) : others;
        String message = "Node " + silent + " joined the latest round of " + name() + ", but"
                + verb(silent.count(), " has", " have") + " not gone on. " + haveWaited(starting) + ".";
        String advice =
                "That node's torchrun has ended, is stuck, or kept an earlier round's address: read its log. c10d"
                        + " gives out node ranks in the order of the hosts' names.";
        return finding(Kind.MISSING_RANK, message, advice, List.copyOf(starting.keySet()), sinceMillis());
    }

    private Finding beyondTheCount() {
        String message = haveWaited(starting) + " in " + name() + ", but node rank 0 has gone on with "
                + count(launch.nodes().counted(), "node") + ".";
        String advice = "Give every node the same --nnodes. " + EACH_ITS_OWN;
        return finding(Kind.LAUNCH_MISMATCH, message, advice, List.copyOf(starting.keySet()), sinceMillis());
    }

    private Finding unanswered() {
        List<Worker> silent = ranks.keySet().stream()
                .filter(agent -> !starting.containsKey(agent))
                .toList();
        String message = haveWaited(starting) + " in " + name() + "."
                + (silent.isEmpty() ? "" : " Connected but not waiting: " + nodes(silent) + ".");
        String advice = "Give every node the same --nnodes. If they have it, read torchrun's log on the other nodes.";
        return finding(Kind.STALLED_WAIT, message, advice, List.copyOf(starting.keySet()), sinceMillis());
    }

    /**
     * Whether every node waits at the exit barrier. The last to arrive should have opened it, so the nodes must
     * disagree on how many they are.
     */
    private boolean haveAllFinished() {
        return !launch.elastic()
                && launch.nodes().counted() > 0
                && leaving.size() >= launch.nodes().counted()
                && leaving.size() == launch.agents().size();
    }

    private Finding unlikeCounts() {
        String message =
                haveWaited(leaving) + " at torchrun's exit barrier, though every node of " + name() + " has finished.";
        String advice = "Give every node the same --nnodes. The nodes give up by themselves.";
        return finding(Kind.LAUNCH_MISMATCH, message, advice, List.copyOf(leaving.keySet()), oldest(leaving));
    }

    /** Nodes that are still connected may rightly take long, as when rank 0 saves the model. */
    private @Nullable Finding goneBeforeTheEnd() {
        Ranks gone = ranksOf(ranks.values()).gapsUpTo(launch.nodes().counted() - 1);
        if (gone.isEmpty()) {
            return null;
        }
        String message = "Node " + gone + " left " + name() + " without finishing. " + haveWaited(leaving)
                + " at torchrun's exit barrier.";
        String advice =
                "Read torchrun's log on that node. The nodes that wait have finished, and give up by themselves.";
        return finding(Kind.MISSING_RANK, message, advice, List.copyOf(leaving.keySet()), oldest(leaving));
    }

    /** Node rank 0 has started its workers, and had no place for those who wait. */
    private boolean isBeyondTheCount() {
        return ranks.containsValue(0)
                && starting.keySet().stream()
                        .allMatch(agent -> ranks.getOrDefault(agent, 0)
                                >= Math.max(1, launch.nodes().counted()));
    }

    private Ranks missing() {
        Ranks present = ranksOf(ranks.values());
        int total = total();
        Ranks gaps = present.gapsUpTo(
                total > 0
                        ? total - 1
                        : Math.max(present.highest(), awaited().max().orElse(0)));
        boolean counting = starting.values().stream().anyMatch(wait -> wait.kind() == WaitKind.WORKER_COUNT);
        return gaps.isEmpty() && counting ? present.gapsUpTo(present.highest() + 1) : gaps;
    }

    /** From 2.4 node rank 0 waits for all nodes in one request, which shows their number. Else zero. */
    private int total() {
        return starting.values().stream()
                .mapToInt(Wait::keyCount)
                .filter(keys -> keys > 1)
                .max()
                .orElse(0);
    }

    private String ofAll() {
        return total() > 0 ? " of " + total() : "";
    }

    private IntStream awaited() {
        return starting.values().stream().mapToInt(wait -> LauncherKeys.awaitedNode(wait.key()));
    }

    private String whatElseMustAgree() {
        return view.declared() && SplitLaunches.isLoopback(launch)
                ? " Other nodes must name this one by its address, and not as localhost."
                : "";
    }

    private String haveWaited(Map<Worker, Wait> waits) {
        return capitalised(nodes(List.copyOf(waits.keySet())))
                + verb(waits.size(), " has waited ", " have waited up to ")
                + Phrases.duration(view.atMillis() - oldest(waits));
    }

    /** A c10d agent's node rank may be that of an earlier round. */
    private String nodes(List<Worker> agents) {
        boolean ranked = !launch.elastic() && ranks.keySet().containsAll(agents);
        String which = ranked
                ? "node " + Ranks.of(agents.stream().mapToInt(agent -> Objects.requireNonNull(ranks.get(agent))))
                : count(agents.size(), "node");
        return which + " on " + Phrases.hosts(agents);
    }

    private Finding finding(Kind kind, String message, String advice, List<Worker> agents, long sinceMillis) {
        return new Finding(
                kind, new Finding.Place(store, null, null), name(), message, advice, Ranks.NONE, agents, sinceMillis);
    }

    private boolean hasLasted(long sinceMillis, long stallAfterMillis) {
        return view.atMillis() - sinceMillis >= stallAfterMillis;
    }

    private static long oldest(Map<Worker, Wait> waits) {
        return waits.values().stream().mapToLong(Wait::sinceMillis).min().orElseThrow();
    }

    private static Ranks ranksOf(Collection<Integer> numbers) {
        return Ranks.of(numbers.stream().mapToInt(Integer::intValue));
    }
}
