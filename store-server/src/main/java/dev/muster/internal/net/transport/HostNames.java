package dev.muster.internal.net.transport;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.security.Security;
import java.util.Arrays;
import java.util.List;

/** Looks up the names of servers and members. */
public final class HostNames {
    private static final String CACHE_SECONDS = "networkaddress.cache.ttl";

    private HostNames() {}

    /** A host that comes back may have another address under the same name. Call it before the first lookup. */
    public static void forgetSoon() {
        Security.setProperty(CACHE_SECONDS, "1");
        Security.setProperty("networkaddress.cache.negative.ttl", "1");
        // gRPC has a cache of its own, and reads the setting here.
        System.setProperty(CACHE_SECONDS, "1");
    }

    /** It blocks. A name that does not resolve is returned as it is. */
    public static List<InetSocketAddress> resolve(InetSocketAddress name) {
        try {
            return Arrays.stream(InetAddress.getAllByName(name.getHostString()))
                    .map(address -> new InetSocketAddress(address, name.getPort()))
                    .toList();
        } catch (UnknownHostException e) {
            return List.of(name);
        }
    }
}
