package dev.muster.internal.cli.client;

import dev.muster.internal.web.http.AdminSettings;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A host and port as a user gives them. The host of an IPv6 address has no brackets. */
public record ServerAddress(String host, int port, boolean https) {
    private static final Pattern BARE_IPV6 = Pattern.compile("[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*");
    private static final Pattern HOST_AND_PORT =
            Pattern.compile("(?:https?://)?(?:\\[([0-9a-fA-F:.]+)]|([\\w.-]*))(?::([0-9]{1,5}))?/?");

    public ServerAddress(String host, int port) {
        this(host, port, false);
    }

    /** The flag if it is given; else the job's own MASTER_ADDR, which names the server on a worker's host. */
    public static ServerAddress choose(@Nullable String flag, Map<String, String> environment) throws ClientException {
        int port = adminPortIn(environment);
        if (flag != null && !flag.isBlank()) {
            ServerAddress address = parse(flag, port);
            if (address == null) {
                throw new ClientException(
                        ClientCommand.USAGE,
                        "--server must be HOST:ADMIN_PORT, such as 10.0.0.5:29580, not \"" + flag + "\".");
            }
            return address;
        }
        ServerAddress master = parse(environment.getOrDefault("MASTER_ADDR", ""), port);
        return new ServerAddress(master == null ? "127.0.0.1" : master.host, port);
    }

    /** For an address that names no port. */
    public static int adminPortIn(Map<String, String> environment) {
        int exported = portOrZero(environment.getOrDefault("MUSTER_ADMIN_PORT", ""));
        return exported == 0 ? AdminSettings.USUAL_PORT : exported;
    }

    public static int portOrZero(String text) {
        return text.strip().matches("[0-9]{1,5}") && Integer.parseInt(text.strip()) <= 65_535
                ? Integer.parseInt(text.strip())
                : 0;
    }

    public static @Nullable ServerAddress parse(String text, int defaultPort) {
        if (BARE_IPV6.matcher(text.strip()).matches()) {
            return new ServerAddress(text.strip(), defaultPort);
        }
        Matcher parts = HOST_AND_PORT.matcher(text.strip());
        if (!parts.matches()) {
            return null;
        }
        String host = parts.group(1) == null ? parts.group(2) : parts.group(1);
        int port = parts.group(3) == null ? defaultPort : portOrZero(parts.group(3));
        return port == 0
                ? null
                : new ServerAddress(
                        host.isEmpty() ? "127.0.0.1" : host, port, text.strip().startsWith("https://"));
    }

    /** Whether a command finds it with no {@code --server}. */
    public boolean isUsual() {
        return !https && port == AdminSettings.USUAL_PORT && (host.equals("127.0.0.1") || host.equals("localhost"));
    }

    ServerAddress overTls() {
        return new ServerAddress(host, port, true);
    }

    /** As {@code --server} takes it. */
    public String asFlagValue() {
        return (https ? "https://" : "") + this;
    }

    @Override
    public String toString() {
        return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
    }
}
