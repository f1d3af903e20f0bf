package dev.muster.internal.agent;

import dev.muster.internal.admin.AdminServer;
import dev.muster.internal.admin.AdminSettings;
import dev.muster.internal.server.ServerSettings;
import dev.muster.internal.server.Stores;
import dev.muster.internal.transport.PortException;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.time.Duration;

/** The server inside an agent that has no {@code --server}. It has no store port, and ends with the JVM. */
final class EmbeddedServer {
    /** As the server's default. The link says if the flag gives another. */
    private static final Duration STALL_AFTER = Duration.ofSeconds(30);

    private EmbeddedServer() {}

    /** Returns its admin port, which is on loopback. */
    static InetSocketAddress start(ServerSettings settings, String version) throws AgentException {
        try {
            AdminServer admin = AdminServer.bind(
                    new Stores(settings), AdminSettings.local(settings.allowed(), STALL_AFTER, version));
            admin.serve();
            return InetSocketAddress.createUnresolved(NetUtil.LOCALHOST4.getHostAddress(), admin.port());
        } catch (PortException e) {
            throw new AgentException("cannot start the embedded store on 127.0.0.1: " + e.getMessage());
        }
    }
}
