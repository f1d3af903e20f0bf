package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The seats of members that left a run before any exchange. */
final class EmptySeats {
    private static final int MOST_SEATS = 4096;

    private final Map<Integer, Departure> byRank = new LinkedHashMap<>();
    private final ArrayDeque<Departure> rankUnknown = new ArrayDeque<>(0);

    void add(Departure departure) {
        Integer rank = departure.worker().rank();
        if (byRank.size() + rankUnknown.size() >= MOST_SEATS) {
            return;
        } else if (rank == null) {
            rankUnknown.add(departure);
        } else {
            byRank.put(rank, departure);
        }
    }

    /** A newcomer's rank is not known yet, so it only fills the seat of a worker whose rank was also unknown. */
    void newcomerJoined() {
        rankUnknown.poll();
    }

    void rankClaimed(int rank) {
        byRank.remove(rank);
    }

    List<Departure> oldestFirst() {
        List<Departure> all = new ArrayList<>(byRank.values());
        all.addAll(rankUnknown);
        all.sort(Comparator.comparingLong(Departure::atMillis));
        return all;
    }

    void writeTo(StateWriter out) {
        List<Departure> all = new ArrayList<>(byRank.values());
        all.addAll(rankUnknown);
        out.each(all, seat -> seat.worker().writeTo(out.number(seat.atMillis())));
    }

    void readFrom(StateReader in) {
        in.each(() -> {
            long atMillis = in.number();
            add(new Departure(Worker.read(in), atMillis));
        });
    }
}
