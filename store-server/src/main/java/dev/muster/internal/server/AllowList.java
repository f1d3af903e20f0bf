package dev.muster.internal.server;

import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.net.InterfaceAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;

/** The addresses that may connect. It never looks a name up. */
public final class AllowList {
    private final List<Range> ranges;

    /** An address range in CIDR form. */
    public static final class Range {
        private final byte[] network;
        private final int prefixBits;

        private Range(byte[] network, int prefixBits) {
            this.network = network;
            this.prefixBits = prefixBits;
        }

        /** Accepts {@code 10.0.0.0/8}, {@code fd00::/8} or a single address. */
        public static Range parse(String text) {
            String[] parts = text.strip().split("/", -1);
            byte[] network = parts.length > 2 ? null : NetUtil.createByteArrayFromIpAddressString(parts[0]);
            if (network != null && (parts.length == 1 || parts[1].matches("\\d{1,3}"))) {
                int prefixBits = parts.length == 1 ? network.length * Byte.SIZE : Integer.parseInt(parts[1]);
                if (prefixBits <= network.length * Byte.SIZE) {
                    return new Range(network, prefixBits);
                }
            }
            throw new IllegalArgumentException("not an address range");
        }

        private boolean contains(byte[] address) {
            if (address.length != network.length) {
                return false;
            }
            for (int bit = 0; bit < prefixBits; bit += Byte.SIZE) {
                int mask = 0xFF00 >> Math.min(Byte.SIZE, prefixBits - bit) & 0xFF;
                if (((address[bit / Byte.SIZE] ^ network[bit / Byte.SIZE]) & mask) != 0) {
                    return false;
                }
            }
            return true;
        }
    }

    public AllowList(List<Range> ranges) {
        this.ranges = List.copyOf(ranges);
    }

    /** Loopback, the private, link-local and carrier ranges, and this host's own subnets. */
    public static AllowList ofLocalNetworks() throws SocketException {
        List<Range> ranges = new ArrayList<>();
        Stream.of(
                        "127.0.0.0/8",
                        "10.0.0.0/8",
                        "172.16.0.0/12",
                        "192.168.0.0/16",
                        "169.254.0.0/16",
                        "100.64.0.0/10",
                        "::1",
                        "fc00::/7",
                        "fe80::/10")
                .forEach(range -> ranges.add(Range.parse(range)));
        for (NetworkInterface card : Collections.list(NetworkInterface.getNetworkInterfaces())) {
            for (InterfaceAddress own : card.getInterfaceAddresses()) {
                // Some tunnels report a prefix of zero, which would let the whole world in.
                if (own.getNetworkPrefixLength() > 0) {
                    ranges.add(new Range(own.getAddress().getAddress(), own.getNetworkPrefixLength()));
                }
            }
        }
        return new AllowList(ranges);
    }

    public boolean allows(InetAddress address) {
        byte[] bytes = address.getAddress();
        for (Range range : ranges) {
            if (range.contains(bytes)) {
                return true;
            }
        }
        return false;
    }
}
