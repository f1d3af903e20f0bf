package dev.muster.internal.web.http;

import static dev.muster.internal.web.http.ApiException.quote;
import static io.netty.handler.codec.http.HttpResponseStatus.FORBIDDEN;
import static io.netty.handler.codec.http.HttpResponseStatus.UNAUTHORIZED;
import static io.netty.handler.codec.http.HttpResponseStatus.UNSUPPORTED_MEDIA_TYPE;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.net.access.SocketOwners;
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
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Decides who may do what on the admin port. Probes and metrics are for every allowed address. The rest is for the
 * server's own user and root on its host, for addresses that the operator has named, and for holders of a credential.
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

    private final AllowList allowed;
    private final Credentials credentials;
    private final List<String> browserHosts;
    private final boolean isInAgent;
    private final RefusalSink refusals;

    Access(
            AllowList allowed,
            Credentials credentials,
            List<String> browserHosts,
            boolean isInAgent,
            RefusalSink refusals) {
        this.isInAgent = isInAgent;
        this.allowed = allowed;
        this.credentials = credentials;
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
        return allowed.allows(peer);
    }

    void spokeToTheWrongPort(InetSocketAddress peer) {
        refusals.refused(peer, Refusal.BAD_REQUEST, "it sent PyTorch's store protocol, not HTTP");
    }

    /** For a call in plain HTTP to a server that has TLS. It comes first, so that nobody is asked for a token in the clear. */
    void checkWithoutTls(Call call) throws ApiException {
        checkAddress(call);
        boolean link = call.rawPath().equals(Link.PATH);
        if (link || !(isProbe(call) || call.peer().getAddress().isLoopbackAddress())) {
            refusals.refused(
                    call.peer(),
                    Refusal.UNAUTHORIZED,
                    link ? "its `muster run` connected without TLS" : "it called without TLS");
            throw new ApiException(
                    FORBIDDEN,
                    "tls-required",
                    "This server needs TLS" + (link ? " for `muster run`" : "")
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

    /** Whether {@link Caller#isOwner} can change the verdict. Finding that out takes milliseconds. */
    boolean dependsOnUser(Call call) {
        return !isProbe(call)
                && SocketOwners.isOnThisHost(call.peer(), call.local())
                && (call.isChange() || !allowed.names(call.peer().getAddress()));
    }

    void check(Call call, Caller caller) throws ApiException {
        checkAddress(call);
        boolean browser = isBrowser(call.headers());
        if (browser) {
            checkBrowser(call);
        }
        // A proxy or a service mesh on this host makes everyone's requests come from its own user.
        boolean isOwner = caller.isOwner() && PROXY_HEADERS.stream().noneMatch(call.headers()::contains);
        if (call.isChange()) {
            checkAuthority(call, isOwner && !browser);
            checkContentType(call);
        } else if (call.rawPath().equals(Link.PATH) && credentials.guardLinks()) {
            checkLink(call, caller);
        } else if (!isProbe(call)
                && !isOwner
                && !allowed.names(call.peer().getAddress())
                && !credentials.admit(call, caller)) {
            throw refuseStranger(call, caller);
        }
    }

    /** For a link by a port that an agent holds. That is open to the job's other nodes, but not to this node's other users. It blocks. */
    boolean admitsToHeldPort(Call call) {
        return !dependsOnUser(call) || SocketOwners.isOwnUserOrRoot(call.peer(), call.local());
    }

    private static boolean isProbe(Call call) {
        return !call.isChange() && FOR_PROBES.contains(call.rawPath());
    }

    private void checkLink(Call call, Caller caller) throws ApiException {
        String why = credentials.faultOfLink(call, caller);
        if (why != null) {
            throw refuse(
                    call,
                    UNAUTHORIZED,
                    "its `muster run` connected, but " + why,
                    "`muster run` needs " + credentials.neededForLinks() + ", but " + why + ".");
        }
    }

    private ApiException refuseStranger(Call call, Caller caller) {
        String address = NetUtil.toAddressString(call.peer().getAddress());
        boolean isHere = SocketOwners.isOnThisHost(call.peer(), call.local());
        String who = !isHere ? address : caller.isOwner() ? "the users of a proxy there" : "other users there";
        String hosts = Stream.of(
                        "127.0.0.1", NetUtil.toAddressString(call.local().getAddress()), address)
                .distinct()
                .collect(Collectors.joining(","));
        // A shorter list would shut out the other nodes of an agent's job.
        String allow = isInAgent
                ? "give that `muster run` --allow private"
                : "start it with --allow " + hosts
                        + " (listing every host or subnet that may connect), or with --allow private for all private networks";
        String remedy = credentials.areAskedFor()
                ? "Pass " + credentials.neededToRead() + ", or " + allow
                : "To let in " + who + ", " + allow;
        String fault = credentials.faultOfReader(call, caller);
        return refuse(
                call,
                credentials.areAskedFor() ? UNAUTHORIZED : FORBIDDEN,
                isHere ? "it is not a program of this user or of root" : "its address is not named in --allow",
                (fault == null ? "" : Phrases.capitalised(fault) + ". ")
                        + "This Muster answers only its own user and root on its host. " + remedy + ".");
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

    private void checkAuthority(Call call, boolean isOwnersProgram) throws ApiException {
        Token token = credentials.adminToken();
        String authorization = call.headers().get(HttpHeaderNames.AUTHORIZATION);
        if (token != null && authorization != null) {
            if (!token.isIn(authorization)) {
                throw refuse(
                        call,
                        UNAUTHORIZED,
                        "it sent a wrong token (see --admin-token-file)",
                        "The admin token is wrong.");
            }
        } else if (!isOwnersProgram || !callsLoopback(call)) {
            String rule = token == null
                    ? "Changes are taken only from programs of Muster's own user or root on its host, that call it as localhost or"
                            + " 127.0.0.1." + (isInAgent ? "" : " For any other, start Muster with --admin-token-file.")
                    : "This change needs the admin token: send the header \"Authorization: Bearer TOKEN\", or give"
                            + " `muster` the flag --admin-token-file.";
            throw refuse(
                    call,
                    token == null ? FORBIDDEN : UNAUTHORIZED,
                    "it asked for a change with no token (see --admin-token-file)",
                    rule);
        }
    }

    private boolean callsLoopback(Call call) {
        return call.peer().getAddress().isLoopbackAddress()
                && (call.hostName().isEmpty() || isTrustedName(call.hostName()));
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
