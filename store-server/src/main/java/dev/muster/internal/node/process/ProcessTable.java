package dev.muster.internal.node.process;

import java.io.File;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;

/** Who is whose child, from one pass over /proc. */
final class ProcessTable {
    private final List<Proc> all = new ArrayList<>();
    private final Map<Long, List<Proc>> byParent = new HashMap<>();

    ProcessTable() {
        for (String name : Objects.requireNonNullElse(new File("/proc").list(), new String[0])) {
            Proc process = Character.isDigit(name.charAt(0)) ? Proc.of(Long.parseLong(name)) : null;
            if (process != null) {
                all.add(process);
                byParent.computeIfAbsent(process.parent(), parent -> new ArrayList<>())
                        .add(process);
            }
        }
    }

    List<Proc> childrenOf(long pid) {
        return byParent.getOrDefault(pid, List.of());
    }

    List<Proc> find(Predicate<Proc> wanted) {
        return all.stream().filter(wanted).toList();
    }

    /** The roots first, zombies included. */
    List<Proc> withDescendants(List<Proc> roots) {
        List<Proc> found = new ArrayList<>(roots);
        Set<Long> seen = new HashSet<>();
        roots.forEach(root -> seen.add(root.pid()));
        for (int i = 0; i < found.size(); i++) {
            Proc parent = found.get(i);
            for (Proc child : childrenOf(parent.pid())) {
                // An older "child" had another parent, whose pid was reused during the pass.
                if (child.startTicks() >= parent.startTicks() && seen.add(child.pid())) {
                    found.add(child);
                }
            }
        }
        return found;
    }
}
