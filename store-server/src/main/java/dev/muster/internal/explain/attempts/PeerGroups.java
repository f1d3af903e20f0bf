package dev.muster.internal.explain.attempts;

import dev.muster.internal.explain.attempts.CommandState.Phase;
import dev.muster.internal.explain.attempts.CommandState.Standing;
import dev.muster.internal.explain.attempts.CommandState.Stillness;
import dev.muster.internal.explain.attempts.PeersState.Stage;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Sorts the commands of one job into groups of peers, and sums up each group. All that it knows comes from the commands,
 * which say it again to a new leader, so none of it is in the log.
 */
public final class PeerGroups {
    private static final int MOST_AWAITED = 4;
    private static final int SPEAKERS = 2;

    private static final class Command {
        private final String host;
        private CommandState state;
        private String group;
        private boolean isGone;
        /** How many peers it had under an earlier leader, until they have all been heard here. */
        private int inheritedSize;
        /** Orders the failures of a round. */
        private long failedAt;

        Command(String host, CommandState first) {
            this.host = host;
            this.state = first;
            this.group = first.id();
            this.inheritedSize = first.ties().groupSize();
        }

        Standing standing() {
            return state.standing();
        }

        String describeFlags() {
            return host + " has " + state.flags().describe();
        }

        boolean hasLeft() {
            return isGone || standing().phase() == Phase.QUIT;
        }
    }

    private final Map<String, Command> byId = new LinkedHashMap<>();
    private long news;

    public void heard(String host, CommandState state) {
        Command command = byId.computeIfAbsent(state.id(), unused -> new Command(host, state));
        if (state.ties().newestFormedRun() > command.state.ties().newestFormedRun()) {
            command.inheritedSize = 0;
        }
        if (command.standing().setback() == null || command.failedAt == 0) {
            command.failedAt = ++news;
        }
        command.state = state;
        command.isGone = false;
    }

    /** Its link has ended for good. */
    public void gone(String id) {
        Optional.ofNullable(byId.get(id)).ifPresent(command -> command.isGone = true);
    }

    /**
     * What each command that is still there should be told, by its id.
     *
     * @param wasOutLately whether the commands may stand still only because they could not reach this host
     */
    public Map<String, PeersState> review(boolean wasOutLately) {
        Stillness stillness = byId.values().stream()
                .filter(one -> !one.isGone && one.standing().phase() == Phase.RUNNING)
                .map(one -> wasOutLately ? Stillness.MOVING : one.standing().stillness())
                .min(Comparator.naturalOrder())
                .orElse(Stillness.MOVING);
        Map<String, PeersState> states = new HashMap<>();
        groups().forEach((group, commands) -> {
            forgetLeavers(commands);
            if (!commands.isEmpty()) {
                PeersState state = sumUp(group, commands, stillness);
                commands.stream().filter(one -> !one.isGone).forEach(one -> states.put(one.state.id(), state));
            }
        });
        return states;
    }

    /** By the lowest name that joins them, which their commands keep once their runs are over. */
    private Map<String, List<Command>> groups() {
        Map<String, String> joined = new HashMap<>();
        for (Command command : byId.values()) {
            CommandState.Ties ties = command.state.ties();
            // The prefix sorts a tie after every command's id.
            Stream.concat(
                            Stream.of(command.group, ties.group()),
                            ties.shared().stream().map(tie -> "~" + tie))
                    .filter(name -> !name.isEmpty())
                    .forEach(name -> join(joined, command.state.id(), name));
        }
        byId.values().forEach(command -> command.group = rootOf(joined, command.state.id()));
        return byId.values().stream()
                .collect(Collectors.groupingBy(command -> command.group, Collectors.toCollection(ArrayList::new)));
    }

    private static void join(Map<String, String> joined, String one, String other) {
        List<String> roots =
                Stream.of(rootOf(joined, one), rootOf(joined, other)).sorted().toList();
        if (!roots.get(0).equals(roots.get(1))) {
            joined.put(roots.get(1), roots.get(0));
        }
    }

    private static String rootOf(Map<String, String> joined, String name) {
        String root = name;
        for (String next = joined.get(root); next != null; next = joined.get(root)) {
            root = next;
        }
        if (!root.equals(name)) {
            joined.put(name, root);
        }
        return root;
    }

    /** An elastic job that has formed a new run without a node no longer needs it. */
    private void forgetLeavers(List<Command> group) {
        long formed = group.stream()
                .filter(one -> !one.isGone)
                .mapToLong(one -> one.state.ties().newestFormedRun())
                .max()
                .orElse(Long.MAX_VALUE);
        Predicate<Command> isForgotten = one -> one.isGone && one.state.ties().newestRun() < formed;
        group.stream().filter(isForgotten).forEach(one -> byId.remove(one.state.id()));
        group.removeIf(isForgotten);
    }

    private static PeersState sumUp(String group, List<Command> all, Stillness stillness) {
        all.forEach(one -> one.inheritedSize = one.inheritedSize > all.size() ? one.inheritedSize : 0);
        int size = all.stream()
                .mapToInt(one -> Math.max(all.size(), one.inheritedSize))
                .max()
                .orElseThrow();
        int round = all.stream().mapToInt(one -> one.standing().round()).max().orElseThrow();
        List<Command> present = all.stream().filter(one -> !one.hasLeft()).toList();
        Setback setback = all.stream()
                .filter(one -> one.standing().round() == round && one.standing().setback() != null)
                .min(Comparator.comparingLong(one -> one.failedAt))
                .map(one -> one.standing().setback())
                .orElse(null);
        boolean isOver = setback != null || isCalledOff(present, round);
        List<Command> awaited = present.stream()
                .filter(one -> isOver
                        ? one.standing().phase() != Phase.READY
                                || one.standing().round() < round
                        : one.standing().phase() != Phase.FINISHED)
                .sorted(Comparator.comparing(one -> one.standing().phase()))
                .toList();
        return new PeersState(
                group,
                size,
                round,
                all.stream().mapToInt(one -> one.standing().attempt()).max().orElseThrow(),
                stageOf(isOver, awaited, size > all.size()),
                awaited.stream()
                        .map(one -> one.host)
                        .distinct()
                        .limit(MOST_AWAITED)
                        .toList(),
                setback,
                refusalIn(all),
                stillness,
                speakersIn(all),
                flagWarningOf(all));
    }

    private static String flagWarningOf(List<Command> all) {
        Command first = all.get(0);
        return all.stream()
                .filter(other -> !other.state.flags().equals(first.state.flags()))
                .findFirst()
                .map(other -> "The nodes' flags differ: " + first.describeFlags() + ", but " + other.describeFlags()
                        + ". Each node ends and restarts only its own ranks, so give every node the same.")
                .orElse("");
    }

    /** Nodes that had restarted alone before they met are out of step, and start again together. */
    private static boolean isCalledOff(List<Command> present, int round) {
        return present.stream()
                        .map(Command::standing)
                        .anyMatch(one -> one.isUnderWay() ? one.round() < round : one.round() == round)
                || present.stream()
                                .map(Command::standing)
                                .filter(Standing::isUnderWay)
                                .map(Standing::attempt)
                                .distinct()
                                .count()
                        > 1;
    }

    private static Stage stageOf(boolean isOver, List<Command> awaited, boolean areSomeUnheard) {
        if (awaited.isEmpty() && !areSomeUnheard) {
            return isOver ? Stage.READY : Stage.FINISHED;
        } else if (!isOver) {
            return Stage.RUNNING;
        }
        return areSomeUnheard || awaited.stream().anyMatch(one -> one.standing().isUnderWay())
                ? Stage.CALLED_OFF
                : Stage.ENDING;
    }

    /** The others may have quit only because of the one that failed first. */
    private static String refusalIn(List<Command> all) {
        return all.stream()
                .filter(Command::hasLeft)
                .min(Comparator.comparing((Command one) -> one.standing().phase() == Phase.QUIT)
                        .thenComparingLong(one -> one.failedAt))
                .map(one -> one.standing().phase() == Phase.QUIT
                        ? one.standing().refusal()
                        : "The node " + one.host + " has not returned: its `muster run` has gone.")
                .orElse("");
    }

    /** One that has quit after a failure has posted it, and so keeps its place. */
    private static List<String> speakersIn(List<Command> all) {
        return all.stream()
                .filter(one -> one.state.notifies())
                .filter(one -> !one.hasLeft()
                        || (one.standing().phase() == Phase.QUIT
                                && one.standing().setback() != null))
                .map(one -> one.state.id())
                .sorted()
                .limit(SPEAKERS)
                .toList();
    }
}
