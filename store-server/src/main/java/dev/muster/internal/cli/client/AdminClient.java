package dev.muster.internal.cli.client;

import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.tls.ClientTls;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.net.URLEncoder;
import java.net.UnknownHostException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;

/** Calls the admin port. It uses the JDK's older HTTP client, which starts faster and needs no further module. */
public final class AdminClient {
    public static final int TIMEOUT_MILLIS = 10_000;

    private static final int MOST_BODY_BYTES = 128 * 1024 * 1024;

    public record Response(int status, String body) {
        /** Whether the server answers only others. */
        public boolean isRefusal() {
            return status == HttpURLConnection.HTTP_UNAUTHORIZED || status == HttpURLConnection.HTTP_FORBIDDEN;
        }
    }

    private final ServerAddress server;
    private final @Nullable ClientTls tls;
    private final @Nullable Token token;

    /** Without TLS it speaks plain HTTP. Every call carries the token, if there is one. */
    public AdminClient(ServerAddress server, @Nullable ClientTls tls, @Nullable Token token) {
        this.server = server;
        this.tls = tls;
        this.token = token;
    }

    /** Text as one segment of a path, or as a query's value. */
    public static String encode(String text) {
        return URLEncoder.encode(text, StandardCharsets.UTF_8).replace("+", "%20");
    }

    public ServerAddress server() {
        return server;
    }

    /** Another member of the same cluster, with the same credentials. */
    public AdminClient ofMember(ServerAddress member) {
        return new AdminClient(server.https() ? member.overTls() : member, tls, token);
    }

    public JsonNode get(String path) throws ClientException {
        return parse(call("GET", path, TIMEOUT_MILLIS));
    }

    /** As {@link #get}, but no failure has the status 1, which a script reads as findings. */
    public JsonNode query(String path) throws ClientException {
        Response response = call("GET", path, TIMEOUT_MILLIS);
        try {
            return parse(response);
        } catch (ClientException e) {
            boolean misused = List.of(
                            HttpURLConnection.HTTP_NOT_FOUND,
                            HttpURLConnection.HTTP_BAD_REQUEST,
                            HttpURLConnection.HTTP_CONFLICT)
                    .contains(response.status);
            throw new ClientException(
                    misused && e.exitStatus() == ClientCommand.TROUBLE
                            ? ClientCommand.USAGE
                            : ClientCommand.UNREACHABLE,
                    e.explanation());
        }
    }

    public JsonNode post(String path) throws ClientException {
        return parse(call("POST", path, TIMEOUT_MILLIS));
    }

    public Response call(String method, String path, int timeoutMillis) throws ClientException {
        try {
            HttpURLConnection http =
                    (HttpURLConnection) URI.create((tls == null ? "http://" : "https://") + server + path)
                            .toURL()
                            .openConnection(Proxy.NO_PROXY);
            if (tls != null) {
                tls.addTo(http);
            }
            http.setConnectTimeout(timeoutMillis);
            http.setReadTimeout(timeoutMillis);
            http.setInstanceFollowRedirects(false);
            http.setRequestMethod(method);
            http.setRequestProperty("Accept", "application/json");
            if (token != null) {
                http.setRequestProperty("Authorization", token.authorization());
            }
            int status = http.getResponseCode();
            try (InputStream in = status < 400 ? http.getInputStream() : http.getErrorStream()) {
                String body = in == null ? "" : new String(in.readNBytes(MOST_BODY_BYTES), StandardCharsets.UTF_8);
                if (!"muster".equals(http.getHeaderField("Server"))) {
                    checkProxied(status, body);
                }
                return new Response(status, body);
            }
        } catch (UnknownHostException e) {
            throw unreachable("the name does not resolve");
        } catch (IOException | IllegalArgumentException e) {
            String fault = tls == null ? null : tls.explain(e);
            if (fault != null) {
                throw new ClientException(
                        ClientCommand.UNREACHABLE,
                        "Cannot reach Muster's admin port at " + server + " (" + fault + ").",
                        true);
            }
            throw unreachable(Objects.requireNonNullElse(e.getMessage(), e.toString()));
        }
    }

    /** A proxy may replace the Server header, so an answer without it is judged by its body. */
    private void checkProxied(int status, String body) throws ClientException {
        boolean likeOurs = body.equals("ok\n") || (body.startsWith("{\"") && body.endsWith("}\n"));
        if (!likeOurs) {
            String firstLine = body.lines().findFirst().orElse("");
            throw unreachable(
                    firstLine.contains("Muster") ? firstLine : "something else answers there, with HTTP " + status);
        }
    }

    public JsonNode parse(Response response) throws ClientException {
        JsonNode body;
        try {
            body = JsonText.parse(response.body);
        } catch (JacksonException e) {
            throw unreachable("its answer is not JSON");
        }
        if (response.status != HttpURLConnection.HTTP_OK) {
            String message = JsonText.text(body, "message");
            throw new ClientException(
                    ClientCommand.TROUBLE, message.isEmpty() ? server + " answered HTTP " + response.status : message);
        }
        if (!body.has("atMillis") && !body.has("name")) {
            throw unreachable("something else answers there");
        }
        return body;
    }

    private ClientException unreachable(String why) {
        return new ClientException(
                ClientCommand.UNREACHABLE,
                "Cannot reach Muster's admin port at " + server + " (" + why
                        + "). Give it as --server HOST:ADMIN_PORT.");
    }
}
