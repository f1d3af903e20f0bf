package dev.muster.internal.cli.reap;

import static dev.muster.internal.diagnosis.Phrases.count;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.LocalAddresses;
import dev.muster.internal.cli.client.Table;
import dev.muster.internal.cli.reap.ProcFs.Life;
import dev.muster.internal.cli.reap.ReapPlan.Reported;
import dev.muster.internal.cli.reap.ReapPlan.Target;
import dev.muster.internal.cli.reap.Reaper.Outcome;
import dev.muster.internal.diagnosis.Text;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** One run of {@code muster reap}: the server's connections set against this host's processes, and what came of it. */
final class Reaping {
    private final Reaper reaper;
    private final List<Target> targets;
    private final long unprovenHere;
    private final long elsewhere;
    private Map<Life, Outcome> outcomes = Map.of();

    private Reaping(Reaper reaper, List<Target> targets, long unprovenHere, long elsewhere) {
        this.reaper = reaper;
        this.targets = targets;
        this.unprovenHere = unprovenHere;
        this.elsewhere = elsewhere;
    }

    static Reaping survey(AdminClient admin, ProcFs proc) throws ClientException {
        try {
            if (!proc.exists() || !proc.isOwn()) {
                throw new ClientException(ClientCommand.TROUBLE, "This needs Linux, with its own /proc mounted.");
            }
            List<Reported> connections = new ArrayList<>();
            Set<Integer> ports = new HashSet<>();
            readStores(admin.get("/api/v1/stores?limit=1000000"), connections, ports);
            List<InetAddress> server =
                    List.of(InetAddress.getAllByName(admin.server().host()));
            boolean serverIsHere = server.stream().anyMatch(LocalAddresses::contains);
            Map<InetAddress, Boolean> known = new HashMap<>();
            Predicate<InetAddress> isLocal = address -> known.computeIfAbsent(address, LocalAddresses::contains);
            ReapPlan plan = new ReapPlan(
                    connections, ports, address -> server.contains(address) || (serverIsHere && isLocal.test(address)));

            List<Target> targets = plan.targets(proc.processes());
            Set<InetSocketAddress> proven = targets.stream()
                    .flatMap(target -> target.process().sockets().stream())
                    .map(ProcFs.Socket::local)
                    .collect(Collectors.toSet());
            List<InetAddress> unproven = connections.stream()
                    .filter(one -> one.stale() && !proven.contains(one.client()))
                    .map(one -> one.client().getAddress())
                    .toList();
            long here = unproven.stream()
                    .filter(address -> address.isLoopbackAddress() ? serverIsHere : isLocal.test(address))
                    .count();
            return new Reaping(new Reaper(proc, plan), targets, here, unproven.size() - here);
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
                    .put("run", connection.run())
                    .put("rank", connection.rank())
                    .put("address", NetUtil.toAddressString(connection.client().getAddress()))
                    .put("port", connection.client().getPort())
                    .put("command", Text.printable(target.process().command()))
                    .put("outcome", outcome(target).label())
                    .put("sparedBecause", target.sparedBecause());
        }
        return result.put("unprovenHere", unprovenHere)
                        .put("elsewhere", elsewhere)
                        .toPrettyString() + "\n";
    }

    String toText() {
        List<String> lines = new ArrayList<>();
        if (!targets.isEmpty()) {
            List<List<String>> rows = new ArrayList<>();
            rows.add(List.of("PID", "STORE", "RUN", "RANK", "STATE", "COMMAND"));
            targets.forEach(target -> rows.add(row(target)));
            lines.addAll(Table.format(rows));
        } else if (unprovenHere == 0) {
            lines.add("No stale worker is on this host.");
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
            lines.add("No process could be proven to own " + count(unprovenHere, "stale connection")
                    + " from this host's address. Run this as the workers' user or as root, where they run, and give"
                    + " --server the address that they use as MASTER_ADDR.");
        }
        if (elsewhere > 0) {
            lines.add("Other hosts have " + count(elsewhere, "stale connection") + "; `muster status` names them.");
        }
        return String.join("\n", lines) + "\n";
    }

    private List<String> row(Target target) {
        Reported connection = target.connection();
        return List.of(
                Long.toString(target.process().life().pid()),
                connection.store(),
                Objects.toString(connection.run(), "?"),
                Objects.toString(connection.rank(), "?"),
                outcome(target).label(),
                Text.printable(target.process().command()));
    }

    private Outcome outcome(Target target) {
        return outcomes.getOrDefault(
                target.process().life(), target.sparedBecause() == null ? Outcome.STALE : Outcome.SPARED);
    }

    private long countOf(Outcome outcome) {
        return targets.stream().filter(target -> outcome(target) == outcome).count();
    }

    private static void readStores(JsonNode answer, List<Reported> connections, Set<Integer> ports)
            throws ClientException {
        if (List.of("storesCut", "runsCut", "membersCut", "othersCut").stream()
                .anyMatch(flag -> answer.findValues(flag).stream().anyMatch(JsonNode::asBoolean))) {
            throw new ClientException(ClientCommand.TROUBLE, "The server cut its list of connections short.");
        }
        for (JsonNode store : answer.path("stores")) {
            ports.add(store.path("port").asInt());
            for (JsonNode other : store.path("others")) {
                connections.add(read(store, null, other));
            }
            for (JsonNode run : store.path("runs")) {
                for (JsonNode member : run.path("members")) {
                    connections.add(read(store, run.path("number").asLong(), member));
                }
            }
        }
    }

    private static Reported read(JsonNode store, @Nullable Long run, JsonNode connection) throws ClientException {
        String text = JsonText.text(connection, "address");
        InetAddress address = NetUtil.createInetAddressFromIpAddressString(text.replaceFirst("%.*", ""));
        if (address == null) {
            throw new ClientException(ClientCommand.TROUBLE, "The server reported \"" + text + "\" as an address.");
        }
        return new Reported(
                JsonText.text(store, "name"),
                store.path("port").asInt(),
                run,
                new InetSocketAddress(address, connection.path("port").asInt()),
                connection.hasNonNull("rank") ? connection.path("rank").asInt() : null,
                connection.hasNonNull("pid"),
                List.of("member", "clone").contains(JsonText.text(connection, "role")),
                JsonText.text(connection, "standing").equals("stale"));
    }
}
