package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.net.transport.HostNames;
import dev.muster.internal.net.transport.LocalAddresses;
import dev.muster.internal.node.common.Endpoint;
import dev.muster.internal.node.common.Lookups;
import io.netty.channel.EventLoop;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Makes an address fit to name a job on a shared server. A short name such as {@code master} stands for another host in each
 * Kubernetes namespace or Compose project, and their jobs must not meet. The agent's loop owns it.
 */
final class SharedNames {
    private static final int MOST_REMEMBERED = 1024;
    private static final Pattern NAMESPACE = Pattern.compile("(?m)^search\\s+([a-z0-9-]+)\\.svc\\.");

    /** Null outside Kubernetes. */
    private final @Nullable String namespace;

    private final Map<String, String> addresses = Recent.map(MOST_REMEMBERED);

    SharedNames(String resolverSettings) {
        Matcher search = NAMESPACE.matcher(resolverSettings);
        namespace = search.find() ? search.group(1) : null;
    }

    static SharedNames here() {
        try {
            return new SharedNames(Files.readString(Path.of("/etc/resolv.conf"), StandardCharsets.ISO_8859_1));
        } catch (IOException none) {
            return new SharedNames("");
        }
    }

    /** Completes on the loop, once {@link #of} knows what the name stands for now. */
    CompletableFuture<Void> lookUp(Endpoint endpoint, EventLoop loop) {
        if (namespace != null || !isShort(endpoint)) {
            return CompletableFuture.completedFuture(null);
        }
        return Lookups.run(loop, () -> addressOf(endpoint))
                .thenAccept(found -> found.ifPresent(address -> addresses.put(endpoint.host(), address)));
    }

    /** A pod keeps its namespace when it is replaced. Elsewhere only the address tells two hosts of one name apart. */
    String of(Endpoint endpoint) {
        String host = endpoint.host();
        if (namespace != null && isShort(endpoint) && !host.endsWith("." + namespace)) {
            return host + "." + namespace + ":" + endpoint.port();
        }
        return addresses.containsKey(host)
                ? host + "-" + addresses.get(host) + ":" + endpoint.port()
                : endpoint.toString();
    }

    /** Such as {@code master}, or a pod and its Service. */
    private static boolean isShort(Endpoint endpoint) {
        return !endpoint.isLoopback() && endpoint.host().matches("[^.:]+(\\.[^.:]+)?");
    }

    /** Debian gives a host's own name an address on loopback, which says nothing of which host it is. */
    private static Optional<String> addressOf(Endpoint endpoint) {
        return HostNames.resolve(InetSocketAddress.createUnresolved(endpoint.host(), endpoint.port())).stream()
                .filter(found -> !found.isUnresolved())
                .map(InetSocketAddress::getAddress)
                .flatMap(found -> found.isLoopbackAddress() ? LocalAddresses.outward().stream() : Stream.of(found))
                .min(Comparator.comparingInt((InetAddress found) -> found.getAddress().length)
                        .thenComparing(InetAddress::getHostAddress))
                .map(NetUtil::toAddressString);
    }
}
