package dev.muster.internal.agent;

import dev.muster.internal.agent.Destination.Taken;
import dev.muster.internal.limits.Recent;
import java.util.Map;

/** The command's ranks that wait for their groups to form. */
final class WaitingRanks {
    private static final int MOST_SEATS = 16_384;

    private record Seat(Taken rendezvous, int size, int rank) {}

    private final Map<Seat, Ticket> latest = Recent.map(MOST_SEATS);

    /** Returns whether another waits as the same rank of the same rendezvous. */
    boolean add(Taken rendezvous, StoreRequest request, Ticket ticket) {
        Ticket earlier = latest.put(new Seat(rendezvous, request.size(), request.rank()), ticket);
        latest.values().removeIf(other -> !other.isWaiting());
        return earlier != null && earlier.isWaiting();
    }

    boolean anyAt(Destination rendezvous, int size) {
        return latest.entrySet().stream()
                .anyMatch(entry -> entry.getKey().rendezvous().equals(rendezvous)
                        && entry.getKey().size() == size
                        && entry.getValue().isWaiting());
    }
}
