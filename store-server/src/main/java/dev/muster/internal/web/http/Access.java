package dev.muster.internal.web.http;

import static dev.muster.internal.web.http.ApiException.quote;
import static io.netty.handler.codec.http.HttpResponseStatus.FORBIDDEN;
import static io.netty.handler.codec.http.HttpResponseStatus.UNAUTHORIZED;
import static io.netty.handler.codec.http.HttpResponseStatus.UNSUPPORTED_MEDIA_TYPE;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.link.Link;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Decides who may do what on the admin port.
 *
 * <p>A web page can make its visitor's browser call any address, and by DNS rebinding even read the answer. What it
 * cannot do is choose the Host header, or remove the headers that give a browser away. So browsers are held to names
 * that no stranger controls, while Prometheus, kubelets and curl may use any name.
 */
final class Access {
    /** Over plain HTTP, a page's GET of its own origin is sure to carry only Accept-Language of these. */
    private static final List<String> BROWSER_HEADERS =
            List.of("accept-language", "origin", "referer", "sec-fetch-site");

    private static final List<String> PROXY_HEADERS = List.of("forwarded", "x-forwarded-for", "x-real-ip");

    private static final List<String> FOR_PROBES = List.of("/livez", "/readyz", "/healthz", "/metrics", "/metrics/");

    interface RefusalSink {
        void refused(InetSocketAddress peer, Refusal reason, String detail);
    }

    private final Predicate<InetAddress> allowed;
    private final @Nullable Token token;
    private final List<String> browserHosts;
    private final RefusalSink refusals;

    Access(Predicate<InetAddress> allowed, @Nullable Token token, List<String> browserHosts, RefusalSink refusals) {
        this.allowed = allowed;
        this.token = token;
        this.browserHosts = browserHosts.stream().map(Access::hostName).toList();
        this.refusals = refusals;
    }

    /** The host of {@code host:port} or of a URL, in lower case, without brackets or a final dot. */
    static String hostName(String text) {
        String host = authority(text.strip().toLowerCase(Locale.ROOT));
        if (host.startsWith("[") && host.contains("]")) {
            return host.substring(1, host.indexOf(']'));
        }
        host = host.contains(":") ? host.substring(0, host.indexOf(':')) : host;
        return host.endsWith(".") ? host.substring(0, host.length() - 1) : host;
    }

    private static String authority(String url) {
        String rest = url.contains("://") ? url.substring(url.indexOf("://") + "://".length()) : url;
        return rest.contains("/") ? rest.substring(0, rest.indexOf('/')) : rest;
    }

    boolean allows(InetAddress peer) {
        return allowed.test(peer);
    }

    void spokeToTheWrongPort(InetSocketAddress peer) {
        refusals.refused(peer, Refusal.BAD_REQUEST, "it sent PyTorch's store protocol, not HTTP");
    }

    /** For a call in plain HTTP to a server that has TLS. It comes first, so that nobody is asked for a token in the clear. */
    void checkWithoutTls(Call call) throws ApiException {
        checkAddress(call);
        boolean link = call.rawPath().equals(Link.PATH);
        boolean probe = !call.isChange() && FOR_PROBES.contains(call.rawPath());
        if (link || !(probe || call.peer().getAddress().isLoopbackAddress())) {
            refusals.refused(
                    call.peer(),
                    Refusal.UNAUTHORIZED,
                    link ? "it asked for a link without TLS" : "it called without TLS");
            throw new ApiException(
                    FORBIDDEN,
                    "tls-required",
                    "This server needs TLS" + (link ? " for a link" : "")
                            + ". Call it as https://HOST:PORT, and give `muster` its CA with --tls-ca.");
        }
    }

    private void checkAddress(Call call) throws ApiException {
        InetAddress peer = call.peer().getAddress();
        if (!allows(peer)) {
            refusals.refused(call.peer(), Refusal.NOT_ALLOWED, "its address is not in --allow");
            String address = NetUtil.toAddressString(peer);
            throw new ApiException(FORBIDDEN, "not-allowed", "The address " + address + " is not in Muster's --allow.");
        }
    }

    void check(Call call) throws ApiException {
        checkAddress(call);
        boolean browser = isBrowser(call.headers());
        if (browser) {
            checkBrowser(call);
        }
        if (call.isChange()) {
            checkAuthority(call, browser);
            checkContentType(call);
        }
    }

    private static boolean isBrowser(HttpHeaders headers) {
        return BROWSER_HEADERS.stream().anyMatch(headers::contains)
                || headers.get(HttpHeaderNames.USER_AGENT, "").startsWith("Mozilla/");
    }

    private void checkBrowser(Call call) throws ApiException {
        if (!isTrustedName(call.hostName())) {
            throw refuse(
                    call,
                    FORBIDDEN,
                    "a browser used a name that is not in --admin-hosts",
                    "Browsers may not reach Muster as " + quote(call.hostName())
                            + ". Use its IP address, or add the name to --admin-hosts.");
        }
        String origin = call.headers().get(HttpHeaderNames.ORIGIN);
        String host = call.headers().get(HttpHeaderNames.HOST, "");
        boolean foreignOrigin = origin != null && !authority(origin).equalsIgnoreCase(host);
        boolean foreignSite = call.headers().get("sec-fetch-site", "").endsWith("-site");
        boolean followedLink = !call.isChange() && call.headers().contains("sec-fetch-dest", "document", true);
        if (foreignOrigin || (foreignSite && !followedLink)) {
            throw refuse(
                    call, FORBIDDEN, "a foreign web page sent the request", "Other web pages may not call Muster.");
        }
    }

    private boolean isTrustedName(String host) {
        return host.equals("localhost")
                || NetUtil.isValidIpV4Address(host)
                || NetUtil.isValidIpV6Address(host)
                || browserHosts.stream()
                        .anyMatch(name -> name.startsWith("*.") ? host.endsWith(name.substring(1)) : host.equals(name));
    }

    private void checkAuthority(Call call, boolean browser) throws ApiException {
        String authorization = call.headers().get(HttpHeaderNames.AUTHORIZATION);
        if (token != null && authorization != null) {
            if (!token.isIn(authorization)) {
                throw refuse(
                        call,
                        UNAUTHORIZED,
                        "it sent a wrong token (see --admin-token-file)",
                        "The admin token is wrong.");
            }
        } else if (browser || !isLocal(call)) {
            String rule = token == null
                    ? "Changes are taken only from programs on Muster's own host that call it as localhost or"
                            + " 127.0.0.1. For any other, start Muster with --admin-token-file."
                    : "This change needs the admin token: send the header \"Authorization: Bearer TOKEN\", or give"
                            + " `muster` the flag --admin-token-file.";
            throw refuse(
                    call,
                    token == null ? FORBIDDEN : UNAUTHORIZED,
                    "it asked for a change with no token (see --admin-token-file)",
                    rule);
        }
    }

    /** A proxy or a service mesh on this host makes everyone's requests come from loopback. */
    private boolean isLocal(Call call) {
        return call.peer().getAddress().isLoopbackAddress()
                && (call.hostName().isEmpty() || isTrustedName(call.hostName()))
                && PROXY_HEADERS.stream().noneMatch(call.headers()::contains);
    }

    /** The types that an HTML form sends are the ones that need no permission to cross origins. */
    private static void checkContentType(Call call) throws ApiException {
        String type = call.mediaType();
        if (!type.isEmpty() && !type.equals("application/json")) {
            throw new ApiException(
                    UNSUPPORTED_MEDIA_TYPE,
                    "unsupported-media-type",
                    "The content type " + quote(type) + " is not accepted. Send no body, or JSON with the header"
                            + " \"Content-Type: application/json\".");
        }
    }

    private ApiException refuse(Call call, HttpResponseStatus status, String detail, String explanation) {
        refusals.refused(call.peer(), Refusal.UNAUTHORIZED, detail);
        return new ApiException(status, status.equals(UNAUTHORIZED) ? "unauthorized" : "forbidden", explanation);
    }
}
