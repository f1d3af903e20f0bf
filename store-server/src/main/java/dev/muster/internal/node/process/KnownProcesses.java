package dev.muster.internal.node.process;

import dev.muster.internal.core.limits.Recent;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * What is remembered of the job's processes, because /proc does not show where an orphan came from. Each change is
 * published as a set of notes, from which {@link #of} rebuilds this object. Thread-safe.
 */
final class KnownProcesses {
    private static final int MOST_PROCESSES = 4096;
    private static final int FEWEST_TO_PRUNE = 64;
    private static final int MOST_ORIGINS = 256;
    private static final int MOST_LAUNCHES = 16;

    private enum Fact {
        COMMAND,
        MEMBER,
        RANK,
        /** Its process group is that of a worker of torchrun's, which is no Python. */
        WRAPPED,
        /** It has had a signal that tells it to end. */
        ASKED
    }

    /** What a member's forks have in common with it, unless they detach. */
    private record Origin(long group, long image) {}

    private static final class Entry {
        final Set<Fact> facts = new HashSet<>();
        long image;
        long askedNanos;
    }

    private final Consumer<Set<String>> publish;
    private final Map<String, Entry> byIdentity = new HashMap<>();
    /** With the start of the first member of each. */
    private final Map<Origin, Long> origins = Recent.map(MOST_ORIGINS);
    /** The arguments of processes that may be torchrun. */
    private final Set<List<String>> launches = Recent.set(MOST_LAUNCHES);

    private int pruneAt = FEWEST_TO_PRUNE;
    private @Nullable String startingCommand;

    KnownProcesses(Consumer<Set<String>> publish) {
        this.publish = publish;
    }

    static KnownProcesses of(Collection<String> notes) {
        KnownProcesses knownProcesses = new KnownProcesses(unused -> {});
        for (String note : notes) {
            String[] parts = note.split("/", -1);
            if (parts[0].equals("ORIGIN")) {
                knownProcesses.origins.put(
                        new Origin(Long.parseLong(parts[1]), Long.parseLong(parts[2])), Long.valueOf(parts[3]));
            } else if (parts[0].equals("STARTING")) {
                knownProcesses.startingCommand = parts[1];
            } else {
                knownProcesses
                        .byIdentity
                        .computeIfAbsent(parts[1], unused -> new Entry())
                        .facts
                        .add(Fact.valueOf(parts[0]));
            }
        }
        return knownProcesses;
    }

    /**
     * Notes that the command is about to start. Until its pid is known, it can be found by this value in its
     * environment.
     */
    synchronized void noteStarting(String uniqueValue) {
        startingCommand = uniqueValue;
        publish();
    }

    /** Null once the command's pid is known. */
    synchronized @Nullable String startingCommand() {
        return startingCommand;
    }

    /** @param command null if it has ended already */
    synchronized void noteCommand(@Nullable Proc command, List<String> arguments) {
        startingCommand = null;
        if (command == null) {
            publish();
            return;
        }
        launches.add(arguments);
        // Record only the command's process group, not its image. Its forks may be a shell's background work, and must
        // not count as members.
        origins.put(new Origin(command.group(), 0), command.startTicks());
        note(command, Fact.COMMAND);
    }

    synchronized void add(Proc member) {
        if (isMember(member)) {
            return;
        }
        origins.merge(new Origin(member.group(), member.image()), member.startTicks(), Math::min);
        if (!member.isFork()
                && !ProcessTraits.runsMultiprocessing(member)
                && !ProcessTraits.hasTorchrunsVariables(member)) {
            launches.add(member.arguments());
        }
        note(member, Fact.MEMBER);
        // This is asked at once, as the wrapper may be gone by the time that the member is known as a rank.
        Proc leader = Proc.of(member.group());
        if (leader != null && !ProcessTraits.isPython(leader) && ProcessTraits.hasTorchrunsVariables(leader)) {
            note(member, Fact.WRAPPED);
        }
    }

    synchronized void addRank(Proc rank) {
        add(rank);
        note(rank, Fact.RANK);
    }

    /** Forgets that a process is a member if it has exec'd another program. One that hangs while exiting stays one. */
    synchronized void review(Proc process) {
        Entry entry = byIdentity.get(process.identity());
        if (entry != null && entry.image != process.image() && entry.facts.removeAll(Set.of(Fact.MEMBER, Fact.RANK))) {
            publish();
        }
    }

    /** Returns whether it had been asked before. */
    synchronized boolean noteAsked(Proc process) {
        boolean wasAsked = wasAsked(process);
        note(process, Fact.ASKED);
        return wasAsked;
    }

    /** Forgets old requests to end. A process that has kept running this long did not take the signal as one. */
    synchronized void forgetAskedBefore(Duration age) {
        byIdentity.values().stream()
                .filter(entry -> System.nanoTime() - entry.askedNanos > age.toNanos())
                .forEach(entry -> entry.facts.remove(Fact.ASKED));
        publish();
    }

    boolean isCommand(Proc process) {
        return has(process, Fact.COMMAND);
    }

    boolean isMember(Proc process) {
        return has(process, Fact.MEMBER);
    }

    boolean isRank(Proc process) {
        return has(process, Fact.RANK);
    }

    boolean wasAsked(Proc process) {
        return has(process, Fact.ASKED);
    }

    /** Whether it is a copy of a member, live or not, and has stayed in that member's process group. */
    synchronized boolean isForkOfMember(Proc process) {
        Long since = origins.get(new Origin(process.group(), process.image()));
        return process.isFork() && since != null && process.startTicks() >= since;
    }

    /** A session has the id of its first process, and so of that process's group. */
    synchronized boolean isSessionOfMember(long session) {
        return origins.keySet().stream().anyMatch(origin -> origin.group == session);
    }

    /** Whether it is in the process group of the command, or of a member. */
    synchronized boolean sharesGroup(Proc process) {
        return origins.keySet().stream().anyMatch(origin -> origin.group == process.group());
    }

    /**
     * Whether torchrun has signalled this rank and gone. It signals a worker's whole group but waits only for the
     * worker, which may be a shell around the rank that dies at once.
     */
    boolean hasOutlivedItsWrapper(Proc rank) {
        Proc wrapper = Proc.of(rank.group());
        return has(rank, Fact.WRAPPED) && (wrapper == null || wrapper.dead());
    }

    synchronized List<List<String>> launches() {
        return List.copyOf(launches);
    }

    private synchronized boolean has(Proc process, Fact fact) {
        Entry entry = byIdentity.get(process.identity());
        return entry != null && entry.facts.contains(fact);
    }

    private void note(Proc process, Fact fact) {
        if (byIdentity.size() >= pruneAt) {
            byIdentity.keySet().removeIf(identity -> !Proc.isAlive(identity));
            pruneAt = Math.min(MOST_PROCESSES, Math.max(FEWEST_TO_PRUNE, 2 * byIdentity.size()));
        }
        if (byIdentity.size() >= MOST_PROCESSES && !byIdentity.containsKey(process.identity())) {
            return;
        }
        Entry entry = byIdentity.computeIfAbsent(process.identity(), unused -> new Entry());
        if (fact == Fact.ASKED) {
            entry.askedNanos = System.nanoTime();
        } else {
            entry.image = process.image();
        }
        if (entry.facts.add(fact)) {
            publish();
        }
    }

    private void publish() {
        Set<String> notes = new HashSet<>();
        byIdentity.forEach((identity, entry) -> entry.facts.forEach(fact -> notes.add(fact + "/" + identity)));
        origins.forEach((origin, since) -> notes.add("ORIGIN/" + origin.group + "/" + origin.image + "/" + since));
        if (startingCommand != null) {
            notes.add("STARTING/" + startingCommand);
        }
        publish.accept(notes);
    }
}
