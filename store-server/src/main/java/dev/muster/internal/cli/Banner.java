package dev.muster.internal.cli;

import dev.muster.internal.net.transport.LocalAddresses;
import dev.muster.internal.web.http.ShellLines;
import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What the server prints once it is ready. A shell can source it. */
final class Banner {
    private Banner() {}

    /** @param port zero if no store port is open */
    static String of(
            @Nullable InetAddress bind, int port, @Nullable InetAddress adminBind, int adminPort, boolean tls) {
        // Loopback needs no TLS, and few certificates name it.
        boolean plain = !tls || adminBind == null || adminBind.isAnyLocalAddress() || adminBind.isLoopbackAddress();
        String admin = NetUtil.toSocketAddressString(local(adminBind), adminPort);
        String run = "muster run --server " + (tls ? "https://" : "") + "HOST:" + adminPort + " -- COMMAND\n";
        String jobs = port == 0
                ? "# Muster " + Main.version() + " is ready, with no store port. Start jobs with: " + run
                        + ShellLines.adminPort(adminPort)
                : exports(bind, port, adminPort) + (tls ? "# That port has no TLS. For jobs with it: " + run : "");
        return jobs + "# Status page and metrics: " + (plain ? "http://" : "https://") + admin + "/\n";
    }

    /** The status page's URL for a browser on another host, which may use only an IP address or a name of --admin-hosts. */
    static String pageForOthers(List<String> names, @Nullable InetAddress adminBind, int adminPort, boolean tls) {
        String host = names.stream()
                .map(String::strip)
                .filter(name -> !name.isEmpty())
                .findFirst()
                .or(() -> isEveryAddress(adminBind)
                        ? LocalAddresses.outward().map(NetUtil::toAddressString)
                        : Optional.empty())
                .orElse(local(adminBind));
        return (tls ? "https://" : "http://") + NetUtil.toSocketAddressString(host, adminPort) + "/";
    }

    private static String exports(@Nullable InetAddress bind, int port, int adminPort) {
        String remote = isEveryAddress(bind)
                ? LocalAddresses.outward().map(InetAddress::getHostAddress).orElse(null)
                : null;
        return "# Muster " + Main.version() + " is ready. For workers on this host:\n"
                + "export MASTER_ADDR=" + local(bind) + "\n"
                + "export MASTER_PORT=" + port + "\n"
                + "export TORCHELASTIC_USE_AGENT_STORE=True\n"
                + "export TORCHELASTIC_RESTART_COUNT=0\n"
                + ShellLines.adminPort(adminPort)
                + (remote == null
                        ? ""
                        : "# If rank 0 is on another host, MASTER_ADDR=" + remote + " and the port are enough.\n");
    }

    private static boolean isEveryAddress(@Nullable InetAddress bind) {
        return bind == null || bind.isAnyLocalAddress();
    }

    private static String local(@Nullable InetAddress bind) {
        return bind == null || bind.isAnyLocalAddress() ? "127.0.0.1" : NetUtil.toAddressString(bind);
    }
}
