package dev.muster.internal.host.cluster;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.net.transport.HostNames;
import dev.muster.internal.net.transport.PeerAddress;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The hosts of a cluster's members, as far as this one has heard of them. Thread-safe. */
final class MemberHosts {
    private static final int MOST_REMEMBERED = 64;

    private final Set<String> heardOf = Collections.synchronizedSet(Recent.set(MOST_REMEMBERED));
    private final Map<String, List<InetSocketAddress>> lastFound =
            Collections.synchronizedMap(Recent.map(MOST_REMEMBERED));
    private volatile Supplier<Stream<String>> inTheLog = Stream::empty;

    MemberHosts(List<PeerAddress> given) {
        given.forEach(peer -> heardOf.add(peer.toString()));
    }

    /** Another member has named these. One that was down during a replacement learns of the newcomer this way. */
    void add(Collection<String> peerAddresses) {
        heardOf.addAll(peerAddresses);
    }

    void follow(Supplier<Stream<String>> membersAndInvited) {
        inTheLog = membersAndInvited;
    }

    /** It blocks, but looks names up only for an address that it does not know, as a dead member's name may be slow. */
    boolean include(InetAddress peer) {
        List<String> members = Stream.concat(inTheLog.get(), List.copyOf(heardOf).stream())
                .distinct()
                .toList();
        return members.stream().anyMatch(member -> has(lastFound.getOrDefault(member, List.of()), peer))
                || members.stream().anyMatch(member -> has(lookUp(member), peer));
    }

    private List<InetSocketAddress> lookUp(String member) {
        List<InetSocketAddress> found =
                HostNames.resolve(PeerAddress.parse(member).unresolved());
        lastFound.put(member, found);
        return found;
    }

    private static boolean has(List<InetSocketAddress> addresses, InetAddress peer) {
        return addresses.stream().anyMatch(address -> peer.equals(address.getAddress()));
    }
}
