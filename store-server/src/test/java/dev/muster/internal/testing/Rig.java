package dev.muster.internal.testing;

import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.RunEvent;
import dev.muster.internal.core.store.StoreView;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** A store on a clock that moves only when a test says so. */
public final class Rig {
    public static final long STALE_GRACE_MILLIS = Driver.STALL_MILLIS;
    public static final String NCCL_ID = "/default_pg/0//cuda//0";

    public final List<RunEvent> events = new ArrayList<>();
    public final Driver driver;
    private int ports;

    public Rig() {
        this(null, 0, false);
    }

    public Rig(Integer worldSize, long rejoinGraceMillis, boolean adoptWorkers, String... keepPrefixes) {
        driver = new Driver(Driver.settings(worldSize, rejoinGraceMillis, adoptWorkers, keepPrefixes), events::add);
    }

    public static String address(int rank) {
        return "/default_pg/0//cpu//0/" + rank;
    }

    public void pass(long millis) {
        driver.advanceTo(driver.nowMillis() + millis);
    }

    /** A client with a pid of its own that does not count itself. */
    public Client client() {
        return client(10_000 + ports);
    }

    /** With no pid, it is of a release from 2.2 to 2.4. */
    public Client client(Integer pid) {
        return new Client(driver, "10.0.0.2", ++ports).greeted(pid);
    }

    /** Of a release before 2.2, which says nothing until it needs a key. */
    public Client oldClient() {
        return new Client(driver, "10.0.0.2", ++ports);
    }

    public Client worker() {
        return client().counted();
    }

    public List<Client> workers(int count) {
        return IntStream.range(0, count).mapToObj(rank -> worker()).toList();
    }

    /** Every rank sets its address and reads the others', which must be this job's. */
    public static List<Client> formGloo(String job, List<Client> ranks) {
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

    public static List<Client> formNccl(String job, List<Client> ranks) {
        ranks.get(0).set(NCCL_ID, job);
        ranks.subList(1, ranks.size()).forEach(reader -> reader.expect(NCCL_ID, job));
        return ranks;
    }

    public List<StoreView.Run> runs() {
        return driver.view().runs();
    }

    public List<StoreView.Phase> states() {
        return runs().stream().map(StoreView.Run::state).toList();
    }

    public List<Ending.Reason> endings() {
        return events.stream()
                .filter(RunEvent.Closed.class::isInstance)
                .map(event -> ((RunEvent.Closed) event).ending().reason())
                .toList();
    }
}
