package dev.muster.internal.cli.reap;

import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.reap.Reported.Role;
import dev.muster.internal.cli.reap.Reported.Standing;
import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** The server's stores and connections. It holds every store's, as a process may belong to more than one. */
final class ServerReport {
    private static final int MOST_NAMED = 8;

    private final List<Reported> connections = new ArrayList<>();
    /** They reach the server through an agent, so no socket of theirs can prove which process is which. */
    private final List<Reported> declared = new ArrayList<>();

    private final Set<Integer> ports = new HashSet<>();
    /** Each store's highest run number, or 0. */
    private final Map<String, Long> newestRuns = new LinkedHashMap<>();

    /** Reads the answer to {@code GET /api/v1/stores}. */
    ServerReport(JsonNode answer) throws ClientException {
        if (List.of("storesCut", "runsCut", "membersCut", "othersCut").stream()
                .anyMatch(flag -> answer.findValues(flag).stream().anyMatch(JsonNode::asBoolean))) {
            throw new ClientException(ClientCommand.TROUBLE, "The server cut its list of connections short.");
        }
        for (JsonNode store : answer.path("stores")) {
            boolean isDeclared = store.path("declared").asBoolean(false);
            List<Reported> its = isDeclared ? declared : connections;
            if (!isDeclared) {
                ports.add(store.path("port").asInt());
            }
            for (JsonNode other : store.path("others")) {
                its.add(read(store, null, other));
            }
            long newest = 0;
            for (JsonNode ended : store.path("timeline")) {
                newest = Math.max(newest, ended.path("number").asLong());
            }
            for (JsonNode json : store.path("runs")) {
                Reported.Run run = new Reported.Run(
                        json.path("number").asLong(),
                        JsonText.text(json, "prefix"),
                        json.hasNonNull("ending")
                                ? json.path("ending").path("atMillis").asLong()
                                : null);
                newest = Math.max(newest, run.number());
                for (JsonNode member : json.path("members")) {
                    its.add(read(store, run, member));
                }
            }
            newestRuns.put(JsonText.text(store, "name"), newest);
        }
    }

    List<Reported> connections() {
        return connections;
    }

    List<Reported> declared() {
        return declared;
    }

    Set<Integer> ports() {
        return ports;
    }

    /** A run that has ended is no mistake: when every node reaps at once, it may end before the last one asks. */
    Selection select(@Nullable String store, @Nullable Long run) throws ClientException {
        if (store != null && !newestRuns.containsKey(store)) {
            throw new ClientException(
                    ClientCommand.USAGE, "No job is named \"" + store + "\". The server has: " + storeNames() + ".");
        } else if (run == null) {
            return new Selection(store, null);
        } else if (store == null && newestRuns.size() != 1) {
            throw new ClientException(
                    ClientCommand.USAGE,
                    "Each job numbers its own runs, so name one, as in `muster reap JOB --run " + run
                            + "`. The server has: " + storeNames() + ".");
        }
        String name = store != null ? store : newestRuns.keySet().iterator().next();
        long newest = newestRuns.getOrDefault(name, 0L);
        if (run < 1 || run > newest) {
            throw new ClientException(
                    ClientCommand.USAGE,
                    "Job " + name + " has no run " + run + ". "
                            + (newest == 0 ? "It has had none yet." : "Its newest is run " + newest + "."));
        }
        return new Selection(name, run);
    }

    private String storeNames() {
        int more = newestRuns.size() - MOST_NAMED;
        return newestRuns.keySet().stream().limit(MOST_NAMED).collect(Collectors.joining(", "))
                + (more > 0 ? " and " + more + " more" : "");
    }

    private static Reported read(JsonNode store, Reported.@Nullable Run run, JsonNode connection)
            throws ClientException {
        String text = JsonText.text(connection, "address");
        InetAddress address = NetUtil.createInetAddressFromIpAddressString(text.replaceFirst("%.*", ""));
        if (address == null) {
            throw new ClientException(ClientCommand.TROUBLE, "The server reported \"" + text + "\" as an address.");
        }
        return new Reported(
                JsonText.text(store, "name"),
                new Reported.Ends(
                        new InetSocketAddress(address, connection.path("port").asInt()),
                        store.path("port").asInt()),
                run,
                connection.hasNonNull("rank") ? connection.path("rank").asInt() : null,
                connection.hasNonNull("pid"),
                switch (JsonText.text(connection, "role")) {
                    case "member", "clone" -> Role.WORKER;
                    case "launcher" -> Role.LAUNCHER;
                    default -> Role.CLIENT;
                },
                switch (JsonText.text(connection, "standing")) {
                    case "stale" -> Standing.STALE;
                    case "moved-on" -> Standing.MOVED_ON;
                    default -> Standing.OTHER;
                },
                connection.path("connectedAtMillis").asLong());
    }
}
