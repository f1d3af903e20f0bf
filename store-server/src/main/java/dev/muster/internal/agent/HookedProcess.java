package dev.muster.internal.agent;

import dev.muster.internal.declared.Declaration;
import dev.muster.internal.declared.Exit;
import dev.muster.internal.declared.Incident;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A process of the command that has asked for a store. It turns what the process reports into how it left its runs. */
final class HookedProcess {
    /** Hears each departure that is not a goodbye. */
    interface Mishaps {
        void left(Ticket ticket, Exit how, String error);
    }

    private final long number;
    private final List<Long> ancestry;
    private final BooleanSupplier commandIsStopping;
    private final Mishaps mishaps;
    private final Map<Integer, Ticket> tickets = new LinkedHashMap<>();
    private @Nullable Destination launchersDestination;
    private int anyPort;
    private boolean wasRank;
    private boolean stopped;
    private boolean ended;

    /** @param ancestry its pid, its parent's, and so on */
    HookedProcess(long number, List<Long> ancestry, BooleanSupplier commandIsStopping, Mishaps mishaps) {
        this.number = number;
        this.ancestry = ancestry;
        this.commandIsStopping = commandIsStopping;
        this.mishaps = mishaps;
    }

    long number() {
        return number;
    }

    long pid() {
        return ancestry.get(0);
    }

    List<Long> ancestry() {
        return ancestry;
    }

    boolean isTheCommand() {
        return ancestry.size() == 1;
    }

    boolean hasEnded() {
        return ended;
    }

    boolean wasRank() {
        return wasRank;
    }

    /** Null unless it is a launcher. */
    @Nullable
    Destination launchersDestination() {
        return launchersDestination;
    }

    void launchesAt(Destination destination) {
        launchersDestination = destination;
    }

    /** A name for its "any port". It stays the same, so that keys outlive a launcher's restarts as they would have. */
    int anyPort() throws IOException {
        if (anyPort == 0) {
            try (ServerSocket probe = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
                anyPort = probe.getLocalPort();
            }
        }
        return anyPort;
    }

    @Nullable
    Ticket ticket(int id) {
        return tickets.get(id);
    }

    /** The id under which it is in a run on Muster's store as this rank, or null. */
    @Nullable
    Integer declarationAs(int rank, int worldSize) {
        return tickets.entrySet().stream()
                .filter(entry -> entry.getValue().isInRun()
                        && !entry.getValue().isSpent()
                        && !entry.getValue().hasOwnStore())
                .filter(entry -> entry.getValue().declaration().rank() == rank
                        && entry.getValue().declaration().worldSize() == worldSize)
                .map(Map.Entry::getKey)
                .reduce((earlier, later) -> later)
                .orElse(null);
    }

    List<Ticket> ticketsInRuns() {
        return tickets.values().stream().filter(Ticket::isInRun).toList();
    }

    void add(int id, Ticket ticket) {
        if (ticket.declaration().role() == Declaration.Role.RANK) {
            wasRank = true;
            // It has lived on, so it handled the error.
            tickets.values().stream().filter(Ticket::hasRaised).forEach(earlier -> earlier.leave(Exit.GOODBYE, ""));
        }
        tickets.values().stream().filter(Ticket::isSpent).forEach(Ticket::release);
        tickets.values().removeIf(Ticket::isSpent);
        tickets.put(id, ticket);
    }

    /** Its end is no failure if it, or a process above it, is among these. */
    void markStopped(Collection<Long> pids) {
        stopped |= !Collections.disjoint(ancestry, pids);
    }

    boolean isAtWorkIn(Uplink link, long run) {
        return tickets.values().stream()
                .anyMatch(ticket -> ticket.link().equals(link)
                        && ticket.run() == run
                        && ticket.isInRun()
                        // Which ranks share a store of their own is only inferred, and that is too little to end one
                        // on.
                        && !ticket.hasOwnStore()
                        && !ticket.hasRaised());
    }

    void restartWorkers() {
        tickets.values().forEach(Ticket::restartWorkers);
    }

    void initFailed(Ticket ticket, String error, boolean timedOut) {
        leave(ticket, timedOut ? Exit.INIT_FAILED : Exit.CRASHED, error);
    }

    /** @param error empty unless one was in flight */
    void destroyed(Ticket ticket, String error) {
        if (error.isEmpty() || isStop(error)) {
            leave(ticket, error.isEmpty() ? Exit.GOODBYE : Exit.STOPPED, error);
        } else if (ticket.isInRun()) {
            ticket.raise(error);
        }
    }

    /** @param error empty for a clean end */
    void exiting(String error) {
        if (!error.isEmpty() && !isStop(error)) {
            // The store holds this against a rank that has left only if its peers fail for lack of it.
            tickets.values().stream().filter(ticket -> !ticket.isInRun()).forEach(ticket -> ticket.raise(error));
        }
        leaveAll(error.isEmpty() ? Exit.GOODBYE : Exit.CRASHED, error);
    }

    /** Its parent is ending it because its work is done. */
    void dismiss() {
        if (!commandIsStopping.getAsBoolean()) {
            exiting("");
        }
    }

    void ended() {
        ended = true;
        boolean wasWaiting = tickets.values().stream().anyMatch(Ticket::wasLastSeenStalled);
        leaveAll(Exit.CRASHED, wasWaiting ? Incident.SILENT_END_IN_A_WAIT : Incident.SILENT_END);
        tickets.values().forEach(Ticket::release);
    }

    private void leaveAll(Exit how, String error) {
        tickets.values().forEach(ticket -> leave(ticket, how, error));
    }

    private void leave(Ticket ticket, Exit how, String error) {
        // An error that came before the stop is still the cause.
        Exit verdict = how != Exit.GOODBYE && !ticket.hasRaised() && isStop(error) ? Exit.STOPPED : how;
        if (ticket.leave(verdict, error) && verdict != Exit.GOODBYE) {
            mishaps.left(ticket, verdict, error);
        }
    }

    boolean isStop(String error) {
        return stopped || error.startsWith("KeyboardInterrupt") || commandIsStopping.getAsBoolean();
    }
}
