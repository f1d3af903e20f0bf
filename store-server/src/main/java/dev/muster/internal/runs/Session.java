package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Keyspace;
import dev.muster.internal.keyspace.Keyspaces;
import dev.muster.internal.keyspace.Timers;
import dev.muster.internal.keyspace.Waiter;
import dev.muster.protocol.Reply;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** What a store knows of one connection that has spoken. Only the store's thread may touch it. */
public final class Session implements KeyShapes.Speaker {
    final Link link;
    final long serial;
    final int port;
    final long connectedAtMillis;
    final Waiter waiter;
    final Blockage blockage = new Blockage();
    private final boolean before22;

    ProcessId process;
    Job.Keys applicationKeys;
    boolean usedApplicationKeys;
    /** Whether it has used a group key itself, and not only shares a seat with one that has. */
    boolean usedGroupKeys;
    /** Whether it added itself to {@code init/}. */
    boolean counted;

    boolean closed;

    /** The keys of its unanswered WAIT, whether parked in a keyspace or held by a rule. */
    @Nullable
    List<String> awaited;

    @Nullable
    Run heldIn;

    Timers.@Nullable Timer holdTimer;
    boolean heldAsLookalike;
    /** Its wait looked like a re-init, but the run stayed open. */
    boolean sharesItsPid;

    Map<String, Launchers.Launch> launches = Map.of();

    @Nullable
    Keyspace privateKeys;

    private @Nullable Member defaultSeat;
    private Map<String, Member> foreignSeats = Map.of();

    /**
     * Where a connection comes from. Releases before 2.2 speak another dialect, and name some keys differently.
     *
     * @param silentMillis how long ago it was accepted; those releases send no greeting
     */
    public record Origin(String address, int port, boolean before22, long silentMillis) {
        public Origin(String address, int port, boolean before22) {
            this(address, port, before22, 0);
        }
    }

    Session(
            Link link,
            Origin origin,
            long serial,
            long connectedAtMillis,
            Job.Keys applicationKeys,
            Keyspaces keyspaces,
            BiConsumer<Session, Reply> whenAnswered) {
        this.link = link;
        this.serial = serial;
        this.port = origin.port();
        this.before22 = origin.before22();
        this.connectedAtMillis = connectedAtMillis;
        this.process = new ProcessId(origin.address(), null);
        this.applicationKeys = applicationKeys;
        this.waiter = new Waiter(keyspaces, reply -> whenAnswered.accept(this, reply));
    }

    public Worker worker() {
        return worker(defaultSeat);
    }

    Worker worker(@Nullable Member seat) {
        return new Worker(process.address(), port, process.pid(), seat == null ? null : seat.rank);
    }

    void send(Reply reply) {
        if (!closed) {
            link.send(reply);
        }
    }

    boolean isLauncher() {
        return !launches.isEmpty();
    }

    @Nullable
    Member seat(String scope) {
        return scope.isEmpty() ? defaultSeat : foreignSeats.get(scope);
    }

    void setSeat(String scope, @Nullable Member seat) {
        if (scope.isEmpty()) {
            defaultSeat = seat;
            return;
        }
        if (foreignSeats.isEmpty()) {
            foreignSeats = new HashMap<>();
        }
        foreignSeats.compute(scope, (unused, old) -> seat);
    }

    List<Member> seats() {
        List<Member> seats = new ArrayList<>(foreignSeats.values());
        if (defaultSeat != null) {
            seats.add(defaultSeat);
        }
        return seats;
    }

    boolean isInNumberedRun() {
        return (defaultSeat != null && defaultSeat.run.isNumbered())
                || (!foreignSeats.isEmpty() && foreignSeats.values().stream().anyMatch(seat -> seat.run.isNumbered()));
    }

    @Override
    public boolean isBefore22() {
        return before22;
    }

    @Override
    public boolean hasSetGlooHost(String scope) {
        Member seat = seat(scope);
        return seat != null && seat.setGlooHost;
    }

    @Override
    public boolean hasActed() {
        return defaultSeat != null && defaultSeat.acted;
    }
}
