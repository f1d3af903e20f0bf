package dev.muster.internal.net.access;

import io.netty.handler.ipfilter.IpFilterRuleType;
import io.netty.handler.ipfilter.IpSubnetFilterRule;
import io.netty.util.NetUtil;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.InterfaceAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;

/**
 * The addresses that may connect, and those of them that the operator has named. The default list names nobody, as it
 * takes in every neighbour. It never looks a name up.
 */
public final class AllowList {
    private static final String PRIVATE = "private";

    private final List<Range> ranges;
    private final List<Range> named;

    /** An address range in CIDR form. */
    public record Range(IpSubnetFilterRule rule) {
        /** Accepts {@code 10.0.0.0/8}, {@code fd00::/8} or a single address. */
        public static Range parse(String text) {
            String[] parts = text.strip().split("/", -1);
            byte[] network = parts.length > 2 ? null : NetUtil.createByteArrayFromIpAddressString(parts[0]);
            if (network == null || (parts.length == 2 && !parts[1].matches("\\d{1,3}"))) {
                throw new IllegalArgumentException("not an address range");
            }
            return of(network, parts.length == 1 ? network.length * Byte.SIZE : Integer.parseInt(parts[1]));
        }

        private static Range of(byte[] network, int prefixBits) {
            try {
                // Java would turn ::ffff:10.0.0.0 into four bytes, for which its prefix is too long.
                InetAddress address = network.length == Integer.BYTES
                        ? InetAddress.getByAddress(network)
                        : Inet6Address.getByAddress(null, network, -1);
                return new Range(new IpSubnetFilterRule(address, prefixBits, IpFilterRuleType.ACCEPT));
            } catch (UnknownHostException wrongLength) {
                throw new IllegalArgumentException("not an address range", wrongLength);
            }
        }
    }

    /** A list that the operator has given. */
    public AllowList(List<Range> ranges) {
        this(ranges, ranges);
    }

    private AllowList(List<Range> ranges, List<Range> named) {
        this.ranges = List.copyOf(ranges);
        this.named = List.copyOf(named);
    }

    /** The ranges of one item of {@code --allow}: a range, or the word for the default's. */
    public static AllowList parse(String text) throws SocketException {
        return new AllowList(
                text.strip().equalsIgnoreCase(PRIVATE) ? ofLocalNetworks().ranges : List.of(Range.parse(text)));
    }

    /** With no item, the default. */
    public static AllowList of(List<AllowList> items) throws SocketException {
        return items.isEmpty()
                ? ofLocalNetworks()
                : new AllowList(
                        items.stream().flatMap(item -> item.ranges.stream()).toList());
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
                    ranges.add(Range.of(own.getAddress().getAddress(), own.getNetworkPrefixLength()));
                }
            }
        }
        return new AllowList(ranges, List.of());
    }

    public AllowList withLoopback() {
        return new AllowList(
                Stream.concat(ranges.stream(), Stream.of(Range.parse("127.0.0.0/8"), Range.parse("::1")))
                        .toList(),
                named);
    }

    /** The same list, as if the operator had named this address too. It must still be one that may connect. */
    public AllowList naming(InetAddress address) {
        Range one = Range.of(address.getAddress(), address.getAddress().length * Byte.SIZE);
        return new AllowList(
                ranges, Stream.concat(named.stream(), Stream.of(one)).toList());
    }

    public boolean allows(InetAddress address) {
        return isIn(ranges, address);
    }

    public boolean names(InetAddress address) {
        return isIn(named, address);
    }

    private static boolean isIn(List<Range> ranges, InetAddress address) {
        InetSocketAddress peer = new InetSocketAddress(address, 0);
        return ranges.stream().anyMatch(range -> range.rule.matches(peer));
    }
}
