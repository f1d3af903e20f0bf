package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.explain.diagnosis.Phrases.capitalised;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Launch;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Finds launches that are each short of nodes, and look like parts of one. It is shown the stores of one moment in turn. */
public final class SplitLaunches {
    private static final int MOST_COMPARED = 256;
    private static final int MOST_NAMED = 4;
    private static final String LOOPBACK = "localhost";

    private final List<NodeDiagnosis> ofJobs = new ArrayList<>();

    public void add(String store, StoreView view, long stallAfterMillis) {
        if (view.declared()) {
            NodeDiagnosis.of(store, view).stream()
                    .filter(launch -> launch.isShort(stallAfterMillis))
                    .limit(MOST_COMPARED - ofJobs.size())
                    .forEach(ofJobs::add);
        }
    }

    /** A job that has no name is named by its address, so two spellings make two jobs. Each is told of the other. */
    public List<Finding> acrossJobs() {
        List<Finding> findings = new ArrayList<>();
        for (NodeDiagnosis launch : ofJobs) {
            List<NodeDiagnosis> others = ofJobs.stream()
                    .filter(other -> !other.store().equals(launch.store())
                            && other.launch().id().equals(launch.launch().id())
                            && fitTogether(launch, other)
                            && nameOneNode(launch.launch(), other.launch()))
                    .toList();
            if (!others.isEmpty()) {
                findings.add(finding(
                        Stream.concat(Stream.of(launch), others.stream()).toList()));
            }
        }
        return findings;
    }

    /** The findings of one store's launches. Those that are parts of one share a finding. */
    static List<Finding> within(List<NodeDiagnosis> launches, long stallAfterMillis) {
        List<NodeDiagnosis> lacking = launches.stream()
                .filter(launch -> launch.isShort(stallAfterMillis))
                .limit(MOST_COMPARED)
                .toList();
        List<NodeDiagnosis> parts = lacking.stream()
                .filter(launch -> lacking.stream().anyMatch(other -> other != launch && fitTogether(launch, other)))
                .toList();
        List<Finding> findings = new ArrayList<>(parts.isEmpty() ? List.of() : List.of(finding(parts)));
        for (NodeDiagnosis launch : launches) {
            Finding own = launch.finding(stallAfterMillis);
            if (own != null && !(own.kind() == Kind.MISSING_RANK && parts.contains(launch))) {
                findings.add(own);
            }
        }
        return findings;
    }

    static boolean isLoopback(Launch launch) {
        return hostOf(launch).equals(LOOPBACK);
    }

    private static boolean fitTogether(NodeDiagnosis one, NodeDiagnosis other) {
        return one.launch().elastic() == other.launch().elastic()
                && portOf(one.launch()).equals(portOf(other.launch()))
                && (one.launch().elastic() || Collections.disjoint(one.nodeRanks(), other.nodeRanks()));
    }

    /** Unrelated jobs often share a port and an id, so there must be proof that both addresses lead to one node. */
    private static boolean nameOneNode(Launch one, Launch other) {
        return !endpointOf(one).equals(endpointOf(other))
                && Stream.concat(one.agents().stream(), other.agents().stream())
                        .anyMatch(agent -> leadsTo(one, agent) && leadsTo(other, agent));
    }

    private static boolean leadsTo(Launch launch, Worker agent) {
        if (isLoopback(launch)) {
            return launch.agents().contains(agent);
        }
        String asked = hostOf(launch);
        String name = Objects.requireNonNullElse(agent.host(), "").toLowerCase(Locale.ROOT);
        return asked.equals(agent.address())
                || asked.equals("[" + agent.address() + "]")
                || asked.equals(name)
                || asked.startsWith(name + ".")
                || name.startsWith(asked + ".");
    }

    private static Finding finding(List<NodeDiagnosis> parts) {
        NodeDiagnosis first = parts.get(0);
        boolean idsDiffer = parts.stream()
                .anyMatch(part -> !part.launch().id().equals(first.launch().id()));
        boolean addressesDiffer = !idsDiffer
                || parts.stream().anyMatch(part -> !endpointOf(part.launch()).equals(endpointOf(first.launch())));
        String message = parts.size() + " rendezvous are each short of nodes. "
                + parts.stream()
                        .limit(MOST_NAMED)
                        .map(part -> capitalised(part.name()) + " has " + part.present() + ".")
                        .collect(Collectors.joining(" "));
        String advice = "If these nodes are one job, give them all "
                + (idsDiffer ? "the same --rdzv-id" : "")
                + (idsDiffer && addressesDiffer ? ", and " : "")
                + (addressesDiffer ? "an address that names the first node, and that each can reach" : "") + ".";
        return new Finding(
                Kind.LAUNCH_MISMATCH,
                new Finding.Place(first.store(), null, null),
                "parts of " + first.name(),
                message,
                advice,
                Ranks.NONE,
                parts.stream().flatMap(part -> part.launch().agents().stream()).toList(),
                first.sinceMillis());
    }

    private static String endpointOf(Launch launch) {
        return Objects.requireNonNullElse(launch.nodes().endpoint(), ":");
    }

    private static String hostOf(Launch launch) {
        return endpointOf(launch).substring(0, Math.max(0, endpointOf(launch).lastIndexOf(':')));
    }

    private static String portOf(Launch launch) {
        return endpointOf(launch).substring(endpointOf(launch).lastIndexOf(':') + 1);
    }
}
