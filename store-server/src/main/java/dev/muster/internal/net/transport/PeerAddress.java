package dev.muster.internal.net.transport;

import dev.muster.internal.core.text.Text;
import java.net.InetSocketAddress;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Where a member's peer port is. The host is in lower case, and an IPv6 address has no brackets. */
public record PeerAddress(String host, int port) {
    public static final int USUAL_PORT = 29590;

    private static final int MOST_QUOTED_CHARS = 300;
    private static final Pattern FORM =
            Pattern.compile("(?:\\[([0-9a-f:.]{2,45})]|([a-z0-9_][a-z0-9_.-]{0,252}))(?::([0-9]{1,5}))?");

    /** Throws {@link IllegalArgumentException} with a message for the user. */
    public static PeerAddress parse(String text) {
        Matcher parts = FORM.matcher(text.strip().toLowerCase(Locale.ROOT));
        int port = !parts.matches() ? 0 : parts.group(3) == null ? USUAL_PORT : Integer.parseInt(parts.group(3));
        if (port < 1 || port > 65_535) {
            throw new IllegalArgumentException("'" + Text.cut(text, MOST_QUOTED_CHARS)
                    + "' is not HOST:PEER_PORT, such as 10.0.0.5:" + USUAL_PORT);
        }
        return new PeerAddress(parts.group(1) == null ? parts.group(2) : parts.group(1), port);
    }

    public InetSocketAddress unresolved() {
        return InetSocketAddress.createUnresolved(host, port);
    }

    /** The same host with another of its ports. */
    public String withPort(int other) {
        return (host.contains(":") ? "[" + host + "]" : host) + ":" + other;
    }

    @Override
    public String toString() {
        return withPort(port);
    }
}
