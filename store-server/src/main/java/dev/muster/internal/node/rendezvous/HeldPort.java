package dev.muster.internal.node.rendezvous;

import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.link.Place;
import dev.muster.internal.node.link.Registration;
import dev.muster.internal.node.link.Registrations;
import io.netty.channel.Channel;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A port that the agent has bound in a host's place, for as long as PyTorch's server would have lived. */
public final class HeldPort {
    /** How long a {@linkplain #reserve reserved} port turns away ranks that its launcher call did not start. */
    private static final long RESERVED_MILLIS = 10_000;

    /**
     * Clients stay connected this long after the port closes, so that they can read the host's last key. PyTorch's own
     * server also takes a while to close.
     */
    private static final long LINGER_MILLIS = 500;

    private final Registrations registrations;
    private final HookedProcess host;
    private final StoreRequest request;
    private final long boundAtMillis = Clock.nowMillis();
    private final CompletableFuture<@Nullable Place> place = new CompletableFuture<>();
    private final CompletableFuture<Void> closed = new CompletableFuture<>();
    private final CompletableFuture<HomeChoice> choice = new CompletableFuture<>();
    private final Set<Channel> clients = new HashSet<>();
    private final Map<InetAddress, Registration> plainClients = new HashMap<>();
    private @Nullable Channel listener;
    private @Nullable Place expected;
    private boolean isReserved;
    private int stores;

    HeldPort(Registrations registrations, StoreAttempt first) {
        this.registrations = registrations;
        this.host = first.process();
        this.request = first.request();
    }

    void listening(Channel channel) {
        listener = channel;
    }

    int number() {
        return ((InetSocketAddress) Objects.requireNonNull(listener).localAddress()).getPort();
    }

    HookedProcess host() {
        return host;
    }

    /** What its first host asked for. */
    StoreRequest request() {
        return request;
    }

    /** Completes once its host has been declared, or with null if the port is closed first. */
    public CompletableFuture<@Nullable Place> place() {
        return place;
    }

    CompletableFuture<Void> closed() {
        return closed;
    }

    /** The pending choice of where to keep the rendezvous, or null if it has not begun or is already made. */
    @Nullable
    HomeChoice choice() {
        HomeChoice known = choice.getNow(null);
        return known == null || known.isMade() ? null : known;
    }

    void await(HomeChoice open) {
        choice.complete(open);
    }

    /**
     * Forces the choice of home for a caller that is about to wait for {@link #place}. The port is bound before the
     * choice exists, so the action may run later.
     */
    void forceChoice(Consumer<HomeChoice> how) {
        if (!place.isDone()) {
            choice.thenAccept(how);
        }
    }

    /** Where its host is being declared, or null if that is not known yet. */
    @Nullable
    Place expected() {
        return expected;
    }

    void expect(Place where) {
        expected = where;
    }

    void leadsTo(Place where) {
        place.complete(where);
    }

    /** Keeps the port for the ranks of its host's launcher call, which starts every rank of the group. */
    void reserve() {
        isReserved = true;
    }

    /** A rank of another job must not take the seat of one that the call is still starting. */
    boolean admitsOtherRanks() {
        return !isReserved || Clock.nowMillis() - boundAtMillis > RESERVED_MILLIS || hasFormed();
    }

    boolean hasFormed() {
        Place known = place.getNow(null);
        return known != null && registrations.hasFormedAt(known);
    }

    /** PyTorch's server lives while any of its process's stores on that port does. */
    void keepFor(StoreAttempt store) {
        stores++;
        store.storeClosed().thenRun(() -> {
            if (--stores == 0) {
                close();
            }
        });
    }

    int clientCount() {
        return clients.size();
    }

    void add(Channel client) {
        clients.add(client);
        client.closeFuture().addListener(gone -> clients.remove(client));
    }

    /** The connection is a link now, and outlives the port. */
    void letGo(Channel client) {
        clients.remove(client);
    }

    /** Completes with the registration of the plain clients at that address, or with null if the store is gone. */
    CompletableFuture<@Nullable Registration> registrationFor(InetAddress peer) {
        forceChoice(HomeChoice::cannotWait);
        return place.thenCompose(where -> where == null
                ? CompletableFuture.<@Nullable Registration>completedFuture(null)
                : registrations
                        .linkTo(where)
                        .<@Nullable Registration>handle((link, failure) -> failure != null || closed.isDone()
                                ? null
                                : plainClients.computeIfAbsent(
                                        peer,
                                        unused -> registrations.issue(
                                                link, where, request.ofPlainClients(where.address(), peer)))));
    }

    private void close() {
        Channel channel = Objects.requireNonNull(listener);
        channel.close();
        closed.complete(null);
        place.complete(null);
        plainClients.values().forEach(Registration::release);
        if (!clients.isEmpty()) {
            channel.eventLoop()
                    .schedule(() -> List.copyOf(clients).forEach(Channel::close), LINGER_MILLIS, TimeUnit.MILLISECONDS);
        }
    }
}
