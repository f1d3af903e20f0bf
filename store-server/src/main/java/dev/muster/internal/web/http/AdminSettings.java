package dev.muster.internal.web.http;

import dev.muster.internal.explain.history.History;
import dev.muster.internal.host.cluster.Member;
import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.tls.ServerTls;
import dev.muster.internal.web.monitor.Notifications;
import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How the admin port is served.
 *
 * @param bind null for all addresses
 * @param token null if only the server's own user and root may change things
 * @param browserHosts names by which browsers may reach the port, besides IP addresses and localhost
 * @param stacks whether agents may send files, lines and functions
 * @param jobLabels how many jobs in trouble get series of their own
 * @param tls null for plain HTTP alone
 * @param linkToken null if no token opens a link
 * @param member null without a data folder
 */
public record AdminSettings(
        @Nullable InetAddress bind,
        int port,
        AllowList allow,
        @Nullable Token token,
        List<String> browserHosts,
        Duration stallAfter,
        String version,
        History history,
        Notifications notifications,
        boolean stacks,
        int jobLabels,
        @Nullable ServerTls tls,
        @Nullable Token linkToken,
        @Nullable Member member) {
    public static final int USUAL_PORT = 29580;

    /** With an empty history, and every default. */
    public static AdminSettings local(AllowList allow, Duration stallAfter, String version) {
        return new AdminSettings(
                NetUtil.LOCALHOST4,
                0,
                allow,
                null,
                List.of(),
                stallAfter,
                version,
                new History(),
                Notifications.OFF,
                true,
                0,
                null,
                null,
                null);
    }
}
