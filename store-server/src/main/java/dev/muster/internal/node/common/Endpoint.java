package dev.muster.internal.node.common;

import dev.muster.internal.core.text.Text;
import java.util.Locale;
import java.util.regex.Pattern;

/** The address that a script asked for. No name is looked up, and every spelling of loopback is one host. */
public record Endpoint(String host, int port) {
    private static final String LOOPBACK = "localhost";
    private static final int MOST_HOST_CHARS = 255;
    private static final Pattern LOOPBACK_NAMES =
            Pattern.compile("localhost(\\.localdomain)?|ip6-localhost|(::ffff:)?127(\\.\\d+){1,3}|::1?|0\\.0\\.0\\.0|");

    public Endpoint {
        host = Text.cut(host.strip().toLowerCase(Locale.ROOT).replaceAll("^\\[|[].]$", ""), MOST_HOST_CHARS);
        host = LOOPBACK_NAMES.matcher(host).matches() ? LOOPBACK : host;
    }

    public boolean isLoopback() {
        return host.equals(LOOPBACK);
    }

    public Endpoint onLoopback() {
        return new Endpoint(LOOPBACK, port);
    }

    @Override
    public String toString() {
        return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
    }
}
