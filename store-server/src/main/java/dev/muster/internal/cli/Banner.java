package dev.muster.internal.cli;

import dev.muster.internal.admin.ShellLines;
import io.netty.util.NetUtil;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.Collections;
import org.jspecify.annotations.Nullable;

/** What the server prints once it is ready. A shell can source it. */
final class Banner {
    private Banner() {}

    static String of(@Nullable InetAddress bind, int port, @Nullable InetAddress adminBind, int adminPort) {
        String remote = isEveryAddress(bind) ? outwardAddress() : null;
        String adminHost = local(adminBind);
        return "# Muster " + Main.version() + " is ready. For workers on this host:\n"
                + "export MASTER_ADDR=" + local(bind) + "\n"
                + "export MASTER_PORT=" + port + "\n"
                + "export TORCHELASTIC_USE_AGENT_STORE=True\n"
                + "export TORCHELASTIC_RESTART_COUNT=0\n"
                + ShellLines.adminPort(adminPort)
                + (remote == null
                        ? ""
                        : "# If rank 0 is on another host, MASTER_ADDR=" + remote + " and the port are enough.\n")
                + "# Status page and metrics: http://"
                + (adminHost.indexOf(':') < 0 ? adminHost : "[" + adminHost + "]") + ":" + adminPort + "/\n";
    }

    private static boolean isEveryAddress(@Nullable InetAddress bind) {
        return bind == null || bind.isAnyLocalAddress();
    }

    private static String local(@Nullable InetAddress bind) {
        return bind == null || bind.isAnyLocalAddress() ? "127.0.0.1" : NetUtil.toAddressString(bind);
    }

    private static @Nullable String outwardAddress() {
        try {
            for (NetworkInterface card : Collections.list(NetworkInterface.getNetworkInterfaces())) {
                for (InetAddress address : Collections.list(card.getInetAddresses())) {
                    if (address instanceof Inet4Address && !address.isLoopbackAddress() && card.isUp()) {
                        return address.getHostAddress();
                    }
                }
            }
            return null;
        } catch (SocketException unknown) {
            return null;
        }
    }
}
