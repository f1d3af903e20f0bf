package dev.muster.internal.web.http;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.tls.ServerTls;
import io.netty.channel.Channel;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Decides who may open a link: anyone, unless the server asks for a certificate or a token. Of both, one suffices. */
final class LinkAccess {
    private final @Nullable ServerTls certificates;
    private final @Nullable Token token;
    private final Access.RefusalSink refusals;

    LinkAccess(@Nullable ServerTls tls, @Nullable Token token, Access.RefusalSink refusals) {
        this.certificates = tls != null && tls.asksForCertificates() ? tls : null;
        this.token = token;
        this.refusals = refusals;
    }

    void check(Call call, Channel channel) throws ApiException {
        List<String> faults = new ArrayList<>();
        List<String> remedies = new ArrayList<>();
        if (certificates != null) {
            String fault = certificates.faultOfClient(channel);
            if (fault == null) {
                return;
            }
            faults.add(fault);
            remedies.add("a certificate (--tls-cert and --tls-key)");
        }
        if (token != null) {
            String authorization = call.headers().get(HttpHeaderNames.AUTHORIZATION);
            if (authorization != null && token.isIn(authorization)) {
                return;
            }
            faults.add(authorization == null ? "no link token was sent" : "the link token is wrong");
            remedies.add("the server's token (--link-token-file)");
        }
        if (!faults.isEmpty()) {
            String why = String.join(", and ", faults);
            refusals.refused(call.peer(), Refusal.UNAUTHORIZED, "it asked for a link, but " + why);
            throw new ApiException(
                    HttpResponseStatus.UNAUTHORIZED,
                    "unauthorized",
                    "A link needs " + String.join(" or ", remedies) + ", but " + why + ".");
        }
    }
}
