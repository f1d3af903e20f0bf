package dev.muster.internal.node.link;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.net.link.PortAnswer;
import dev.muster.internal.net.link.PortAnswer.Keeper;
import dev.muster.internal.net.link.PortAnswer.Referral;
import dev.muster.internal.net.transport.LocalAddresses;
import dev.muster.internal.net.transport.PeerAddress;
import dev.muster.internal.node.common.Endpoint;
import io.netty.channel.EventLoop;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The homes that this command knows: its own, its server, and those to which it has been referred. */
public final class Homes {
    private static final int MOST_REMEMBERED = 1024;

    private final EventLoop loop;
    private final Home embedded;
    private final @Nullable Home server;
    private final boolean isGuarded;

    /** Peers by their id, and other servers by their addresses. */
    private final Map<Object, Home> others = Recent.map(MOST_REMEMBERED);

    public Homes(EventLoop loop, Home embedded, @Nullable Home server, boolean isGuarded) {
        this.loop = loop;
        this.embedded = embedded;
        this.server = server;
        this.isGuarded = isGuarded;
    }

    public Home embedded() {
        return embedded;
    }

    /** The one of {@code --server}. */
    @Nullable
    public Home server() {
        return server;
    }

    /** Whether that asks for TLS or a token. The job then trusts nobody who merely reaches a port. */
    public boolean isGuarded() {
        return isGuarded;
    }

    /** Null if this command cannot link there. */
    public @Nullable Home of(Referral referral, InetSocketAddress probed) {
        Keeper keeper = referral.keeper();
        boolean isServer = keeper.agent().isEmpty();
        if (keeper.agent().equals(embedded.directions().agent())) {
            return embedded;
        } else if (isGuarded || referral.isGuarded()) {
            return isServer ? server : null;
        }
        List<InetSocketAddress> routes;
        try {
            routes = keeper.routes().isEmpty()
                    ? List.of(unresolved(probed, probed.getPort()))
                    : keeper.routes().stream()
                            .map(route -> asSeenFromHere(route, probed))
                            .toList();
        } catch (IllegalArgumentException noAddress) {
            return null;
        }
        if (isServer
                && server != null
                && !Collections.disjoint(routes, server.dialer().servers())) {
            return server;
        }
        Dialer dialer = new Dialer(loop, routes, LinkCredentials.NONE);
        Home home = others.computeIfAbsent(
                isServer ? routes : keeper.agent(),
                unused -> isServer ? Home.server(dialer, LinkCredentials.NONE) : Home.peer(keeper, dialer));
        home.reachBy(dialer);
        return home;
    }

    /** The server whose store has answered a probe. */
    public Home of(PortAnswer.Server sidecar, InetSocketAddress probed) {
        List<InetSocketAddress> routes = List.of(unresolved(probed, sidecar.adminPort()));
        return others.computeIfAbsent(
                routes, unused -> Home.server(new Dialer(loop, routes, LinkCredentials.NONE), LinkCredentials.NONE));
    }

    /** The holder's loopback is its own host, which may not be this one. */
    private static InetSocketAddress asSeenFromHere(String route, InetSocketAddress probed) {
        PeerAddress parsed = PeerAddress.parse(route);
        return new Endpoint(parsed.host(), parsed.port()).isLoopback() && !LocalAddresses.contains(probed.getAddress())
                ? unresolved(probed, parsed.port())
                : InetSocketAddress.createUnresolved(parsed.host(), parsed.port());
    }

    private static InetSocketAddress unresolved(InetSocketAddress host, int port) {
        return InetSocketAddress.createUnresolved(NetUtil.toAddressString(host.getAddress()), port);
    }
}
