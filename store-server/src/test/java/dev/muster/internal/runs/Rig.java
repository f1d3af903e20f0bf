package dev.muster.internal.runs;

import dev.muster.internal.limits.Budget;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** A store on a clock that moves only when a test says so. */
final class Rig {
    static final long STALE_GRACE_MILLIS = 30_000;
    static final String NCCL_ID = "/default_pg/0//cuda//0";

    final List<RunEvent> events = new ArrayList<>();
    final Budget budget = Budget.forServer(1 << 30);
    final Store store;
    private long nowMillis = 1_000_000;
    private int ports;

    Rig() {
        this(null, 0, false);
    }

    Rig(Integer worldSize, long rejoinGraceMillis, boolean adoptWorkers, String... keepPrefixes) {
        StoreSettings settings = new StoreSettings(
                true,
                worldSize,
                rejoinGraceMillis,
                STALE_GRACE_MILLIS,
                List.of(keepPrefixes),
                adoptWorkers,
                1 << 20,
                100,
                100);
        store = new Store(settings, budget, nowMillis, events::add);
    }

    static String address(int rank) {
        return "/default_pg/0//cpu//0/" + rank;
    }

    void pass(long millis) {
        nowMillis += millis;
        store.advanceTo(nowMillis);
    }

    /** A client with a pid of its own that does not count itself. */
    Client client() {
        return client(10_000 + ports);
    }

    /** With no pid, it is of a release from 2.2 to 2.4. */
    Client client(Integer pid) {
        return new Client(store, new Session.Origin("10.0.0.2", ++ports, false), pid);
    }

    Client oldClient(long silentMillis) {
        return new Client(store, new Session.Origin("10.0.0.2", ++ports, true, silentMillis), null);
    }

    Client worker() {
        return client().counted();
    }

    List<Client> workers(int count) {
        return IntStream.range(0, count).mapToObj(rank -> worker()).toList();
    }

    /** Every rank sets its address and reads the others', which must be this job's. */
    static List<Client> formGloo(String job, List<Client> ranks) {
        for (int rank = 0; rank < ranks.size(); rank++) {
            ranks.get(rank).set(address(rank), job);
        }
        for (Client reader : ranks) {
            for (int rank = 0; rank < ranks.size(); rank++) {
                reader.expect(address(rank), job);
            }
        }
        return ranks;
    }

    static List<Client> formNccl(String job, List<Client> ranks) {
        ranks.get(0).set(NCCL_ID, job);
        ranks.subList(1, ranks.size()).forEach(reader -> reader.expect(NCCL_ID, job));
        return ranks;
    }

    List<StoreView.Run> runs() {
        return store.snapshot().runs();
    }

    List<StoreView.RunState> states() {
        return runs().stream().map(StoreView.Run::state).toList();
    }

    List<Ending.Reason> endings() {
        return events.stream()
                .filter(RunEvent.Closed.class::isInstance)
                .map(event -> ((RunEvent.Closed) event).ending().reason())
                .toList();
    }
}
