package dev.muster.internal.node.process;

import dev.muster.internal.node.process.JobProcess.Role;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Sorts the command's processes, at one moment, into the job's members and the rest. The hook reports most members, but
 * not one whose launcher was killed first. A process is taken for a member only on evidence that its own children, such
 * as an upload, would not inherit.
 */
final class ProcessCensus {
    private static final long OWN_SESSION =
            Objects.requireNonNull(Proc.of(ProcessHandle.current().pid())).session();

    private final KnownProcesses knownProcesses;
    /** Parents come before their children. */
    private final Map<Long, Proc> live = new LinkedHashMap<>();

    private final Map<Long, Role> roles = new HashMap<>();

    /** @param processes parents before their children */
    ProcessCensus(KnownProcesses knownProcesses, List<Proc> processes) {
        this.knownProcesses = knownProcesses;
        processes.stream().filter(process -> !process.dead()).forEach(process -> live.put(process.pid(), process));
        live.values().stream().filter(knownProcesses::isRank).forEach(this::addSpawnersOf);
        for (Proc process : live.values()) {
            Role role = roleOf(process);
            if (role != null) {
                roles.put(process.pid(), role);
                // A fork may be about to exec another program, so it is judged afresh each time and not remembered.
                if (!process.isFork()) {
                    knownProcesses.add(process);
                }
            }
        }
    }

    List<JobProcess> members() {
        return live.values().stream()
                .flatMap(process -> Stream.ofNullable(roles.get(process.pid()))
                        .map(role -> new JobProcess(process, role, torchrunOf(process))))
                .toList();
    }

    List<Proc> others() {
        return live.values().stream()
                .filter(process -> !roles.containsKey(process.pid()))
                .toList();
    }

    /** The command, and the shells and the like between it and the members, unless they are members themselves. */
    List<Proc> wrappers() {
        Set<Long> above = new HashSet<>();
        for (JobProcess member : members()) {
            for (Proc parent = parentOf(member.process()); parent != null && above.add(parent.pid()); ) {
                parent = parentOf(parent);
            }
        }
        return others().stream()
                .filter(other -> above.contains(other.pid()) || knownProcesses.isCommand(other))
                .toList();
    }

    /** Whether it has a session of its own, as after {@code setsid}. Those that torchrun gives its workers do not count. */
    boolean isDetached(Proc process) {
        return process.session() != OWN_SESSION && !knownProcesses.isSessionOfMember(process.session());
    }

    List<Proc> all() {
        return List.copyOf(live.values());
    }

    /** Whoever starts ranks with multiprocessing is their launcher, though it never asks for a store. */
    private void addSpawnersOf(Proc rank) {
        Proc child = rank;
        for (Proc parent = parentOf(child); parent != null && isSpawnedBy(child, parent); parent = parentOf(child)) {
            knownProcesses.add(parent);
            roles.put(parent.pid(), Role.LAUNCHER);
            child = parent;
        }
    }

    private @Nullable Role roleOf(Proc process) {
        Proc parent = parentOf(process);
        boolean hasMemberParent = parent != null && roles.containsKey(parent.pid());
        if (knownProcesses.isRank(process)) {
            return Role.RANK;
        } else if (ProcessTraits.isTorchrun(process)
                || (knownProcesses.isMember(process) && !hasMemberParent && hasWorker(process))) {
            // Up to PyTorch 1.9 torchrun has no TERM handler, so it would not pass the signal on to its workers.
            return process.catches(Signals.TERM) && process.state() != Proc.State.STOPPED
                    ? Role.TORCHRUN
                    : Role.LAUNCHER;
        } else if (roles.containsKey(process.pid())) {
            return Role.LAUNCHER;
        } else if (process.isFork() || ProcessTraits.runsMultiprocessing(process)) {
            return roleOfChild(process, parent);
        } else if (knownProcesses.isMember(process)) {
            return ProcessTraits.hasTorchrunsVariables(process) ? Role.RANK : Role.LAUNCHER;
        }
        return isWorker(process, parent) ? Role.RANK : null;
    }

    /** Of a fork, or a child of multiprocessing. */
    private @Nullable Role roleOfChild(Proc child, @Nullable Proc parent) {
        if (parent != null && isFirstParent(parent, child)) {
            // The workers of a program that is left running are left to it.
            boolean belongs =
                    roles.containsKey(parent.pid()) && (knownProcesses.isMember(child) || isSpawnedBy(child, parent));
            return belongs ? Role.HELPER : null;
        }
        boolean belongs = knownProcesses.isMember(child)
                || (ProcessTraits.runsMultiprocessing(child)
                        ? knownProcesses.sharesGroup(child)
                        : knownProcesses.isForkOfMember(child) && ProcessTraits.isPython(child));
        if (!belongs) {
            return null;
        }
        return ProcessTraits.isLoader(child) ? Role.ORPHANED_LOADER : Role.HELPER;
    }

    private boolean isWorker(Proc process, @Nullable Proc parent) {
        if (parent == null) {
            return ProcessTraits.hasTorchrunsVariables(process)
                    && knownProcesses.launches().stream()
                            .anyMatch(launch -> ProcessTraits.runsScriptOf(process, launch));
        }
        Role above = roles.get(parent.pid());
        return (above == Role.TORCHRUN || above == Role.LAUNCHER) && isGivenVariablesBy(process, parent);
    }

    private boolean hasWorker(Proc launcher) {
        return live.values().stream()
                .anyMatch(child -> child.parent() == launcher.pid() && isGivenVariablesBy(child, launcher));
    }

    /**
     * Returns the torchrun that would pass a signal on to this process, or null. torchrun signals each worker, and in
     * newer releases that worker's whole process group.
     */
    private @Nullable Proc torchrunOf(Proc process) {
        for (Proc worker : List.of(process, live.getOrDefault(process.group(), process))) {
            if (roles.get(worker.parent()) == Role.TORCHRUN && roles.get(worker.pid()) == Role.RANK) {
                return parentOf(worker);
            }
        }
        return null;
    }

    private @Nullable Proc parentOf(Proc process) {
        Proc parent = live.get(process.parent());
        return parent != null && parent.startTicks() <= process.startTicks() ? parent : null;
    }

    private static boolean isGivenVariablesBy(Proc child, Proc parent) {
        return ProcessTraits.hasTorchrunsVariables(child) && !ProcessTraits.hasTorchrunsVariables(parent);
    }

    /** A child that has left its parent's process group has detached itself. */
    private static boolean isSpawnedBy(Proc child, Proc parent) {
        return (child.isFork() || ProcessTraits.runsMultiprocessing(child))
                && isFirstParent(parent, child)
                && child.group() == parent.group()
                && ProcessTraits.isPython(parent);
    }

    /** Whether the parent is the process that started the child, and not one that adopted it as an orphan. */
    private static boolean isFirstParent(Proc parent, Proc child) {
        return child.isFork() ? child.image() == parent.image() : ProcessTraits.isPython(parent);
    }
}
