package dev.muster.internal.web.monitor;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.positions.GpuUse;
import dev.muster.internal.host.replica.Absences;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** Every store at about one moment, with what is wrong in them, causes first. */
public record Report(long atMillis, List<Store> stores, List<Finding> findings) {
    /** One store. A cluster's job is a copy on every member but the leader. */
    public record Store(
            String name, int port, boolean leased, StoreView view, GpuUse gpus, Absences absences, boolean isCopy) {}

    /** What this server is to log and count, so that a cluster does each once. */
    Report withoutCopies() {
        Set<String> copies =
                stores.stream().filter(Store::isCopy).map(Store::name).collect(Collectors.toSet());
        return new Report(
                atMillis,
                stores.stream().filter(store -> !store.isCopy).toList(),
                findings.stream()
                        .filter(finding -> !copies.contains(finding.place().store()))
                        .toList());
    }

    public List<Finding> findingsIn(String store) {
        return findings.stream()
                .filter(finding -> store.equals(finding.place().store()))
                .toList();
    }

    /** What a report costs grows with its connections and with its runs. */
    long size() {
        return stores.stream()
                .mapToLong(store -> store.view.connections() + store.view.runs().size())
                .sum();
    }
}
