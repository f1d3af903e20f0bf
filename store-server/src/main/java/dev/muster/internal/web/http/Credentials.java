package dev.muster.internal.web.http;

import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.tls.ServerTls;
import io.netty.handler.codec.http.HttpHeaderNames;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The tokens and certificates that a server takes. Any of them lets its holder read. Once a link token or a client CA is
 * given, a link needs one of those two, from whoever asks.
 */
record Credentials(@Nullable Token adminToken, @Nullable Token linkToken, boolean takesCertificates) {
    boolean areAskedFor() {
        return adminToken != null || guardLinks();
    }

    boolean guardLinks() {
        return linkToken != null || takesCertificates;
    }

    boolean admit(Call call, Caller caller) {
        String authorization = authorizationOf(call);
        return (takesCertificates && caller.certificateFault() == null)
                || Stream.of(adminToken, linkToken)
                        .anyMatch(token ->
                                token != null && (token.isIn(authorization) || token.isPasswordIn(authorization)));
    }

    /** Null if it may have a link. */
    @Nullable
    String faultOfLink(Call call, Caller caller) {
        String authorization = authorizationOf(call);
        if ((takesCertificates && caller.certificateFault() == null)
                || (linkToken != null && linkToken.isIn(authorization))) {
            return null;
        }
        return join(
                ", and ",
                takesCertificates ? caller.certificateFault() : null,
                linkToken == null
                        ? null
                        : authorization.isEmpty() ? "no link token was sent" : "the link token is wrong");
    }

    /** For a caller that is not admitted: what is wrong with what it did send, or null if that was nothing. */
    @Nullable
    String faultOfReader(Call call, Caller caller) {
        if (takesCertificates && !ServerTls.NO_CERTIFICATE.equals(caller.certificateFault())) {
            return caller.certificateFault();
        }
        return authorizationOf(call).isEmpty() ? null : "the token is not this server's";
    }

    String neededForLinks() {
        return join(
                " or ",
                takesCertificates ? "a certificate (--tls-cert and --tls-key)" : null,
                linkToken == null ? null : "the server's token (--link-token-file)");
    }

    String neededToRead() {
        return join(
                " or ",
                guardLinks() ? neededForLinks() : null,
                adminToken == null || guardLinks()
                        ? null
                        : "the server's token (--admin-token-file, or for `muster run` --link-token-file)");
    }

    private static String authorizationOf(Call call) {
        return call.headers().get(HttpHeaderNames.AUTHORIZATION, "");
    }

    private static String join(String separator, @Nullable String first, @Nullable String second) {
        return Stream.of(first, second).filter(Objects::nonNull).collect(Collectors.joining(separator));
    }
}
