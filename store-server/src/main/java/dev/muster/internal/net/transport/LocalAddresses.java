package dev.muster.internal.net.transport;

import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;

/** Tells this host's addresses from others'. */
public final class LocalAddresses {
    private LocalAddresses() {}

    public static boolean contains(InetAddress address) {
        try {
            return address.isLoopbackAddress()
                    || address.isAnyLocalAddress()
                    || NetworkInterface.getByInetAddress(address) != null;
        } catch (SocketException e) {
            return false;
        }
    }
}
