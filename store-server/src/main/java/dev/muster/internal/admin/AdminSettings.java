package dev.muster.internal.admin;

import dev.muster.internal.server.AllowList;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How the admin port is served.
 *
 * @param bind null for all addresses
 * @param token null if changes are taken from loopback only
 * @param browserHosts names by which browsers may reach the port, besides IP addresses and localhost
 */
public record AdminSettings(
        @Nullable InetAddress bind,
        int port,
        AllowList allow,
        @Nullable AdminToken token,
        List<String> browserHosts,
        Duration stallAfter,
        String version) {}
