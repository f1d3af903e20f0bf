package dev.muster.internal.host.cluster;

import dev.muster.internal.host.Stores;
import dev.muster.internal.host.replica.Step;
import dev.muster.internal.host.replica.Tables;
import dev.muster.internal.host.shared.LeaseException;
import dev.muster.internal.net.transport.Clock;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.json.JsonMapper;

/**
 * Makes a lease the same whichever member is asked. Its port is open on the member that granted it, and is opened again
 * when that member restarts. Its keys are not replicated, as its clients could not come back for them. Thread-safe.
 */
public final class SharedLeases {
    private static final Logger log = LoggerFactory.getLogger(SharedLeases.class);

    /**
     * Asking for a lease again renews it, but at most this often, so that a job's thousand nodes do not each write to
     * the log.
     */
    private static final long RENEW_MILLIS = 1000;

    /** A row of the table. It has no host if the server is alone. */
    public record Lease(
            String member,
            @Nullable String host,
            int port,
            @Nullable Integer worldSize,
            long askedAtMillis) {}

    private final Stores stores;
    private final SharedLog shared;
    private final Tables tables;
    private final @Nullable String ownHost;
    private final Supplier<String> ownId;

    /** The rows whose ports this process has opened. */
    private final Map<String, String> opened = new HashMap<>();

    SharedLeases(Stores stores, SharedLog shared, Tables tables, @Nullable String ownHost, Supplier<String> ownId) {
        this.stores = stores;
        this.shared = shared;
        this.tables = tables;
        this.ownHost = ownHost;
        this.ownId = ownId;
    }

    public synchronized Lease lease(String name, @Nullable Integer worldSize) throws LeaseException {
        try {
            shared.catchUp();
            String row = rowOf(name);
            if (row == null || (isOwn(row) && stores.findLease(name) == null)) {
                int port = stores.lease(name, worldSize).port();
                String granted = write(new Lease(ownId.get(), ownHost, port, worldSize, Clock.nowMillis()));
                opened.put(name, granted);
                shared.append(new Step.Put(Tables.Table.LEASES, name, row, granted));
            } else if (Math.abs(Clock.nowMillis() - read(row).askedAtMillis) > RENEW_MILLIS) {
                Lease old = read(row);
                shared.append(new Step.Put(
                        Tables.Table.LEASES,
                        name,
                        row,
                        write(new Lease(old.member, old.host, old.port, old.worldSize, Clock.nowMillis()))));
            }
            settle(name);
        } catch (ClusterException e) {
            throw new LeaseException(LeaseException.Kind.NO_QUORUM, e.explanation());
        }
        String row = rowOf(name);
        if (row == null) {
            throw new LeaseException(LeaseException.Kind.CONFLICT, "job " + name + " was released just now; ask again");
        }
        Lease lease = read(row);
        LeaseException.requireSize(name, lease.worldSize, worldSize);
        return lease;
    }

    /** Returns whether there was such a lease. Another member frees its port a moment later. */
    public synchronized boolean release(String name) throws LeaseException {
        try {
            shared.catchUp();
            if (rowOf(name) == null) {
                return stores.release(name);
            }
            shared.append(new Step.Put(Tables.Table.LEASES, name, Tables.ANY, null));
            settle(name);
            return true;
        } catch (ClusterException e) {
            throw new LeaseException(LeaseException.Kind.NO_QUORUM, e.explanation());
        }
    }

    public boolean has(String name) {
        return rowOf(name) != null;
    }

    /** Those that other members have granted, by name. */
    public Map<String, Lease> elsewhere() {
        Map<String, Lease> others = new TreeMap<>();
        tables.all(Tables.Table.LEASES).forEach((name, row) -> {
            if (!isOwn(row)) {
                others.put(name, read(row));
            }
        });
        return others;
    }

    /** Brings this member's ports and the table into line. Call it only while this member is up to date. */
    synchronized void settleAll() throws ClusterException {
        Set<String> names = new HashSet<>(opened.keySet());
        names.addAll(tables.all(Tables.Table.LEASES).keySet());
        for (String name : names) {
            settle(name);
        }
    }

    /** The rows of a member that has been replaced. */
    List<Step> heldBy(String member) {
        return tables.all(Tables.Table.LEASES).entrySet().stream()
                .filter(row -> read(row.getValue()).member.equals(member))
                .<Step>map(row -> new Step.Put(Tables.Table.LEASES, row.getKey(), row.getValue(), null))
                .toList();
    }

    private void settle(String name) throws ClusterException {
        String row = rowOf(name);
        boolean isOpen = stores.findLease(name) != null;
        try {
            if (row == null || !isOwn(row)) {
                if (opened.remove(name) != null) {
                    stores.release(name);
                }
            } else if (!row.equals(opened.put(name, row))) {
                if (isOpen) {
                    stores.lease(name, null);
                } else {
                    stores.reopenLease(name, read(row).worldSize, read(row).port);
                }
            } else if (!isOpen) {
                // It has expired.
                shared.append(new Step.Put(Tables.Table.LEASES, name, row, null));
            }
        } catch (LeaseException e) {
            log.warn("job {}: its lease ends: {}", name, e.getMessage());
        }
    }

    private @Nullable String rowOf(String name) {
        return tables.get(Tables.Table.LEASES, name);
    }

    /** This is asked of every row, several times a second, so it does not parse. */
    private boolean isOwn(String row) {
        return row.contains("\"member\":\"" + ownId.get() + "\"");
    }

    private static Lease read(String row) {
        return JsonMapper.shared().readValue(row, Lease.class);
    }

    private static String write(Lease lease) {
        return JsonMapper.shared().writeValueAsString(lease);
    }
}
