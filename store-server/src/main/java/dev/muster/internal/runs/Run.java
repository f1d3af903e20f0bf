package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Keyspace;
import dev.muster.internal.keyspace.Timers;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One life of a process group. It is open until it has an {@link Ending}; only a lineage's newest run can be open. */
final class Run {
    final Lineage lineage;
    final long serial;
    final Keyspace keys;
    final Publications publications;
    final Set<Member> members = new LinkedHashSet<>();
    final Set<Member> notActed = new LinkedHashSet<>();
    final Set<ProcessId> actedProcesses = new HashSet<>();
    final Set<Session> held = new LinkedHashSet<>();
    final EmptySeats emptySeats = new EmptySeats();
    final List<StoreView.Duplicate> duplicates = new ArrayList<>();

    @Nullable
    Run previous;

    @Nullable
    Run next;

    /** Zero until its first formation key. */
    long number;
    /** Runs that the same processes make one after another, by re-initialising, share this. */
    long job;
    /** Members came from the previous run on their own connections, so more may follow. */
    boolean fedByPrevious;

    boolean lastMemberMovedOn;
    int attempt = -1;
    int peakMembers;
    int worldKeyUsers;
    /** Held connections that pass for clones, but may be ranks that share a pid. */
    int heldLookalikes;

    int fenced;
    /** With a known world size: that many members have joined. */
    boolean gathered;

    boolean usesGloo;
    boolean barrierPassed;
    int barrierArrivals;

    long closedAtSerial;
    long openedAtMillis;
    /** When a formation key was last written, or the run closed. */
    long progressAtMillis;

    long worldKeyUsedAtMillis;
    /** When two members first exchanged with each other. */
    @Nullable
    Long metAtMillis;

    @Nullable
    Long formedAtMillis;

    @Nullable
    Ending ending;

    @Nullable
    Session rankZero;

    Timers.@Nullable Timer reviewTimer;
    Timers.@Nullable Timer graceTimer;

    Run(Lineage lineage, long serial, Keyspace keys, Publications publications) {
        this.lineage = lineage;
        this.serial = serial;
        this.job = serial;
        this.keys = keys;
        this.publications = publications;
    }

    boolean isOpen() {
        return ending == null;
    }

    boolean isNumbered() {
        return number > 0;
    }

    /** Whether the connection is stuck on one of this run's formation keys. */
    boolean blocks(Session session, long nowMillis) {
        KeyShape shape = session.blockage.shape();
        return session.blockage.isActive(nowMillis)
                && shape.isFormation()
                && shape.scope().equals(lineage.scope);
    }
}
