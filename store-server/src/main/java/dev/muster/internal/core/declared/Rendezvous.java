package dev.muster.internal.core.declared;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.lifetimes.Launches;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * What stands in for the server at one address that a script asked for. Its application keys start afresh whenever
 * PyTorch's own server would have: when the last process that would host it lets go, or another takes its place.
 */
public final class Rendezvous {
    private final Declaration.Address address;
    private final Launches launches;
    private final Keyspaces spaces;
    private final List<DeclaredRun> runs = new ArrayList<>();
    private final Set<Participant.Id> launchers = new LinkedHashSet<>();
    /** The stores that one process holds open as their host. */
    private final Set<Participant.Id> hosts = new LinkedHashSet<>();

    private final PlainClients plainClients = new PlainClients();
    private Keyspace applicationKeys;
    private long hostProcess;
    private int participants;
    private int hostedElsewhere;
    private long newestFullRun;

    Rendezvous(Declaration.Address address, Launches launches, Keyspaces spaces, Keyspace applicationKeys) {
        this.address = address;
        this.launches = launches;
        this.spaces = spaces;
        this.applicationKeys = applicationKeys;
    }

    public Launches launches() {
        return launches;
    }

    /** Those that have not ended, oldest first. */
    public List<DeclaredRun> runs() {
        return Collections.unmodifiableList(runs);
    }

    /** The number of the newest run to which every rank came, or zero. */
    public long newestFullRun() {
        return newestFullRun;
    }

    public Declaration.Address address() {
        return address;
    }

    Keyspace applicationKeys() {
        return applicationKeys;
    }

    PlainClients plainClients() {
        return plainClients;
    }

    /** Whether a newcomer would find others at work here, and not what an earlier attempt has left. */
    boolean isUnderWay() {
        return takesGuests() && !launches.anyIsClosed();
    }

    /**
     * Starts afresh if a torchrun rendezvous here was closed. On PyTorch's store the new host's server would be empty,
     * even while a frozen node is still connected to the old one.
     */
    void retireClosedLaunches() {
        if (launches.anyIsClosed()) {
            launches.retireClosed();
            renewApplicationKeys();
        }
    }

    boolean hasLauncher() {
        return !launchers.isEmpty();
    }

    boolean hasHost() {
        return hasLauncher() || !hosts.isEmpty();
    }

    /** Whether a client that dialled this address would have found a server. */
    boolean takesGuests() {
        return hasHost() || hostedElsewhere > 0;
    }

    boolean isUnused() {
        return participants == 0 && runs.isEmpty();
    }

    /** Returns whether the newcomer would have started a new server. */
    boolean add(Participant newcomer) {
        participants++;
        Declaration declaration = newcomer.declaration();
        if (declaration.role() == Declaration.Role.LAUNCHER) {
            launchers.add(newcomer.id());
            return false;
        } else if (!declaration.hosting().hosts()) {
            hostedElsewhere += declaration.hosting() == Declaration.Hosting.HOSTED_ELSEWHERE ? 1 : 0;
            return false;
        }
        boolean sameProcess = !hosts.isEmpty()
                && new Participant.Origin(hosts.iterator().next().agent(), hostProcess).equals(newcomer.process());
        if (!sameProcess && declaration.role() == Declaration.Role.GUEST) {
            // On PyTorch's store this guest would have found the port taken, or bound it on another machine and
            // connected here as a client. Either way it does not become the host.
            return false;
        } else if (!sameProcess && !hosts.isEmpty()) {
            hosts.clear();
            renewUnlessHosted();
        }
        hosts.add(newcomer.id());
        hostProcess = declaration.process();
        return !sameProcess && !hasLauncher();
    }

    /** It has closed its last connection, or its process has ended. */
    void letGo(Participant participant) {
        if (hosts.remove(participant.id()) || launchers.remove(participant.id())) {
            renewUnlessHosted();
        }
    }

    void remove(Participant participant) {
        participants--;
        Declaration declaration = participant.declaration();
        if (declaration.role() != Declaration.Role.LAUNCHER
                && declaration.hosting() == Declaration.Hosting.HOSTED_ELSEWHERE) {
            hostedElsewhere--;
        }
    }

    void opened(DeclaredRun run) {
        runs.add(run);
    }

    void filled(DeclaredRun run) {
        newestFullRun = Math.max(newestFullRun, run.number());
    }

    void ended(DeclaredRun run) {
        runs.remove(run);
    }

    void useApplicationKeys(Keyspace keys) {
        Keyspace old = applicationKeys;
        applicationKeys = spaces.retain(keys);
        spaces.release(old);
    }

    void renewApplicationKeys() {
        spaces.release(applicationKeys);
        applicationKeys = spaces.create();
    }

    private void renewUnlessHosted() {
        if (!hasHost()) {
            renewApplicationKeys();
        }
    }

    /** Its runs are written apart. */
    void writeTo(StateWriter out) {
        address.writeTo(out);
        out.number(applicationKeys.id()).each(launchers, id -> id.writeTo(out)).each(hosts, id -> id.writeTo(out));
        out.number(hostProcess).number(participants).number(hostedElsewhere).number(newestFullRun);
        launches.writeTo(out);
    }

    Rendezvous(StateReader in, Launches launches, Keyspaces spaces) {
        this(Declaration.Address.read(in), launches, spaces, spaces.get(in.number()));
        in.each(() -> launchers.add(Participant.Id.read(in)));
        in.each(() -> hosts.add(Participant.Id.read(in)));
        hostProcess = in.number();
        participants = in.integer();
        hostedElsewhere = in.integer();
        newestFullRun = in.number();
        launches.readFrom(in);
    }
}
