package dev.muster.internal.web.http;

import dev.muster.internal.net.link.Link;
import dev.muster.internal.web.api.Bodies;
import dev.muster.internal.web.api.Json;
import io.netty.handler.codec.http.DefaultHttpResponse;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpVersion;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;

/** An HTTP response whose body is written on demand, so that a long one is never whole in memory. */
record HttpAnswer(HttpResponse head, Body body) {
    private static final String TEXT = "text/plain; charset=utf-8";
    private static final String POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
            + " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

    interface Body {
        void writeTo(OutputStream out) throws IOException;
    }

    static HttpAnswer of(HttpResponseStatus status, String contentType, Body body) {
        HttpResponse head = new DefaultHttpResponse(HttpVersion.HTTP_1_1, status);
        head.headers()
                .set(HttpHeaderNames.CONTENT_TYPE, contentType)
                .set(HttpHeaderNames.SERVER, "muster")
                .set(HttpHeaderNames.CACHE_CONTROL, "no-store")
                .set(HttpHeaderNames.CONTENT_SECURITY_POLICY, POLICY)
                .set("cross-origin-resource-policy", "same-origin")
                .set("x-content-type-options", "nosniff");
        return new HttpAnswer(head, body);
    }

    static HttpAnswer text(HttpResponseStatus status, String text) {
        return of(status, TEXT, out -> out.write(text.getBytes(StandardCharsets.UTF_8)));
    }

    static HttpAnswer json(HttpResponseStatus status, Record body) {
        return of(status, "application/json", out -> Json.write(body, out));
    }

    static HttpAnswer error(ApiException error) {
        HttpAnswer answer =
                json(error.status(), new Bodies.ApiError(error.code(), error.explanation(), error.leader()));
        if (error.status().equals(HttpResponseStatus.UNAUTHORIZED)) {
            answer.head.headers().set(HttpHeaderNames.WWW_AUTHENTICATE, "Bearer");
        } else if (error.status().equals(HttpResponseStatus.UPGRADE_REQUIRED)) {
            answer.head.headers().set(HttpHeaderNames.UPGRADE, Link.PROTOCOL);
        }
        return answer;
    }

    /** A caller that asked for shell lines will evaluate whatever comes, so its errors are shell lines too. */
    static HttpAnswer error(Call call, ApiException error) {
        HttpAnswer answer =
                call.wantsShell() ? text(error.status(), ShellLines.failure(error.explanation())) : error(error);
        if (error.status().equals(HttpResponseStatus.UNAUTHORIZED) && !call.isChange()) {
            // A browser then asks its user for the token.
            answer.head
                    .headers()
                    .add(HttpHeaderNames.WWW_AUTHENTICATE, "Basic realm=\"Muster: its token is the password\"");
        }
        return answer;
    }
}
