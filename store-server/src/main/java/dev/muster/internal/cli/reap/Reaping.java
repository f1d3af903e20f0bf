package dev.muster.internal.cli.reap;

import static dev.muster.internal.explain.diagnosis.Phrases.count;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.Table;
import dev.muster.internal.cli.reap.ProcFs.Life;
import dev.muster.internal.cli.reap.ProcFs.LocalProcess;
import dev.muster.internal.cli.reap.ReapPlan.Target;
import dev.muster.internal.cli.reap.Reaper.Outcome;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.net.transport.LocalAddresses;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** One run of {@code muster reap}: the server's connections set against this host's processes, and what came of it. */
final class Reaping {
    private final Selection selection;
    private final Reaper reaper;
    private final List<Target> targets;
    private final List<ClosedRun> closedRuns;
    private final long unprovenHere;
    private final long elsewhere;
    private final long declared;
    private Map<Life, Outcome> outcomes = Map.of();

    private Reaping(ServerReport report, Selection selection, List<InetAddress> server, ProcFs proc)
            throws IOException {
        boolean serverIsHere = server.stream().anyMatch(LocalAddresses::contains);
        Map<InetAddress, Boolean> known = new HashMap<>();
        Predicate<InetAddress> isLocal = address -> known.computeIfAbsent(address, LocalAddresses::contains);
        Ownership ownership = new Ownership(
                report.connections(),
                report.ports(),
                address -> server.contains(address) || (serverIsHere && isLocal.test(address)));
        List<LocalProcess> processes = proc.processes();
        ReapPlan plan = new ReapPlan(ownership, processes, selection);
        this.selection = selection;
        this.reaper = new Reaper(proc, plan);
        this.targets = plan.targets();
        this.closedRuns = ClosedRun.find(ownership, processes, selection, targets);

        Set<InetSocketAddress> proven = targets.stream()
                .flatMap(target -> target.process().sockets().stream())
                .map(ProcFs.Socket::local)
                .collect(Collectors.toSet());
        List<InetAddress> unproven = report.connections().stream()
                .filter(selection::wants)
                .map(Reported::ends)
                .distinct()
                .filter(ends -> !proven.contains(ends.client()))
                .map(ends -> ends.client().getAddress())
                .toList();
        this.unprovenHere = unproven.stream()
                .filter(address -> address.isLoopbackAddress() ? serverIsHere : isLocal.test(address))
                .count();
        this.elsewhere = unproven.size() - unprovenHere;
        this.declared = report.declared().stream().filter(selection::wants).count();
    }

    static Reaping survey(AdminClient admin, ProcFs proc, @Nullable String store, @Nullable Long run)
            throws ClientException {
        try {
            if (!proc.exists() || !proc.isOwn()) {
                throw new ClientException(ClientCommand.TROUBLE, "This needs Linux, with its own /proc mounted.");
            }
            ServerReport report = new ServerReport(admin.get("/api/v1/stores?limit=1000000"));
            List<InetAddress> server =
                    List.of(InetAddress.getAllByName(admin.server().host()));
            return new Reaping(report, report.select(store, run), server, proc);
        } catch (IOException e) {
            throw new ClientException(ClientCommand.TROUBLE, "Cannot read this host's processes: " + e.getMessage());
        }
    }

    void end(Duration killAfter) throws InterruptedException {
        outcomes = reaper.end(
                targets.stream().filter(one -> one.sparedBecause() == null).toList(), killAfter);
    }

    boolean isClear() {
        return unprovenHere == 0 && countOf(Outcome.STALE) + countOf(Outcome.SURVIVED) == 0;
    }

    String toJson() {
        ObjectNode result = JsonText.object();
        ArrayNode processes = result.putArray("processes");
        for (Target target : targets) {
            Reported connection = target.connection();
            processes
                    .addObject()
                    .put("pid", target.process().life().pid())
                    .put("store", connection.store())
                    .put("run", connection.runNumber())
                    .put("rank", connection.rank())
                    .put(
                            "address",
                            NetUtil.toAddressString(connection.ends().client().getAddress()))
                    .put("port", connection.ends().client().getPort())
                    .put("command", Text.printable(target.process().command()))
                    .put("reason", target.reason().label())
                    .put("outcome", outcome(target).label())
                    .put("sparedBecause", target.sparedBecause());
        }
        ArrayNode closed = result.putArray("closedRuns");
        for (ClosedRun run : closedRuns) {
            ArrayNode pids = closed.addObject()
                    .put("store", run.store())
                    .put("run", run.number())
                    .putArray("pids");
            run.pids().forEach(pids::add);
        }
        return result.put("unprovenHere", unprovenHere)
                        .put("elsewhere", elsewhere)
                        .put("declared", declared)
                        .toPrettyString()
                + "\n";
    }

    /** @param serverFlag what a suggested command needs to reach the same server */
    String toText(String serverFlag) {
        List<String> lines = new ArrayList<>();
        if (!targets.isEmpty()) {
            List<List<String>> rows = new ArrayList<>();
            rows.add(List.of("PID", "STORE", "RUN", "RANK", "STATE", "COMMAND"));
            targets.forEach(target -> rows.add(row(target)));
            lines.addAll(Table.format(rows));
        } else if (unprovenHere == 0 && declared == 0) {
            lines.add(
                    selection.run() == null
                            ? "No stale worker is on this host."
                            : "No process of run " + selection.run() + " is on this host.");
        }
        targets.stream()
                .filter(target -> target.sparedBecause() != null)
                .forEach(one ->
                        lines.add("Pid " + one.process().life().pid() + " is spared: " + one.sparedBecause() + "."));
        if (countOf(Outcome.STALE) > 0) {
            lines.add("Run this again with --yes to end " + (countOf(Outcome.STALE) == 1 ? "it." : "them."));
        }
        if (countOf(Outcome.SURVIVED) > 0) {
            lines.add("A process that survived is another user's, or is stuck in the kernel, as in a GPU driver.");
        }
        if (unprovenHere > 0) {
            lines.add("No process could be proven to own " + connections(unprovenHere)
                    + " from this host's address. Run this as the workers' user or as root, where they run, and give"
                    + " --server the address that they use as MASTER_ADDR.");
        }
        if (elsewhere > 0) {
            lines.add("Other hosts have " + connections(elsewhere) + "; `muster status` names them.");
        }
        if (declared > 0) {
            lines.add("Left alone: " + count(declared, "worker") + " under `muster run`, which ends its command's"
                    + " processes when it is stopped. `muster status` names the hosts.");
        }
        for (ClosedRun run : closedRuns) {
            lines.add("Run " + run.number() + " of job " + run.store() + " is closed, but this host still has "
                    + run.pids().size() + " of its processes, which may be healthy. To list them: muster reap "
                    + run.store() + " --run " + run.number() + serverFlag);
        }
        return String.join("\n", lines) + "\n";
    }

    private String connections(long number) {
        return selection.run() == null
                ? count(number, "stale connection")
                : count(number, "connection") + " of run " + selection.run();
    }

    private List<String> row(Target target) {
        Reported connection = target.connection();
        return List.of(
                Long.toString(target.process().life().pid()),
                connection.store(),
                Objects.toString(connection.runNumber(), "?"),
                Objects.toString(connection.rank(), "?"),
                outcome(target) == Outcome.STALE
                        ? target.reason().label()
                        : outcome(target).label(),
                Text.printable(target.process().command()));
    }

    private Outcome outcome(Target target) {
        return outcomes.getOrDefault(
                target.process().life(), target.sparedBecause() == null ? Outcome.STALE : Outcome.SPARED);
    }

    private long countOf(Outcome outcome) {
        return targets.stream().filter(target -> outcome(target) == outcome).count();
    }
}
