package dev.muster.internal.web.http;

import static dev.muster.internal.web.http.ApiException.badRequest;
import static dev.muster.internal.web.http.ApiException.quote;

import dev.muster.internal.net.access.TypedText;
import io.netty.buffer.ByteBufUtil;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One HTTP request, copied out of Netty's buffers so that any thread may read it. */
record Call(
        HttpMethod method,
        String rawPath,
        Map<String, List<String>> query,
        HttpHeaders headers,
        String body,
        InetSocketAddress peer,
        InetSocketAddress local) {

    static Call of(FullHttpRequest request, InetSocketAddress peer, InetSocketAddress local) throws ApiException {
        if (request.decoderResult().isFailure()) {
            throw badRequest("This is not valid HTTP, or its request line or headers are too long.");
        }
        try {
            QueryStringDecoder uri = new QueryStringDecoder(request.uri());
            String body = TypedText.decode(ByteBufUtil.getBytes(request.content()));
            return new Call(request.method(), uri.rawPath(), uri.parameters(), request.headers(), body, peer, local);
        } catch (IllegalArgumentException e) {
            throw badRequest("The URL has a broken %-escape.");
        }
    }

    boolean isChange() {
        return !method.equals(HttpMethod.GET) && !method.equals(HttpMethod.HEAD);
    }

    boolean wantsShell() {
        return query.getOrDefault("format", List.of()).contains("shell");
    }

    /** The Host header without its port or brackets, in lower case; empty if there is none. */
    String hostName() {
        return Access.hostName(headers.get(HttpHeaderNames.HOST, ""));
    }

    /** The content type without its parameters, in lower case; empty if there is none. */
    String mediaType() {
        String type = headers.get(HttpHeaderNames.CONTENT_TYPE, "");
        int end = type.indexOf(';');
        return (end < 0 ? type : type.substring(0, end)).strip().toLowerCase(Locale.ROOT);
    }

    /** A misspelt parameter would otherwise be ignored without a word. */
    void allowParameters(String... names) throws ApiException {
        for (Map.Entry<String, List<String>> parameter : query.entrySet()) {
            if (!List.of(names).contains(parameter.getKey())) {
                String known = names.length == 0 ? "none" : String.join(", ", names);
                throw badRequest(
                        "Unknown parameter " + quote(parameter.getKey()) + ". This route takes " + known + ".");
            } else if (parameter.getValue().size() > 1) {
                throw badRequest("The parameter " + parameter.getKey() + " is given more than once.");
            }
        }
    }

    @Nullable
    String parameter(String name) {
        List<String> values = query.get(name);
        return values == null ? null : values.get(0);
    }

    @Nullable
    Integer number(String name, int least, int most) throws ApiException {
        String text = parameter(name);
        return text == null ? null : wholeNumber(name, text, least, most);
    }

    static int wholeNumber(String name, String text, int least, int most) throws ApiException {
        String digits = text.strip();
        if (digits.matches("[0-9]{1,10}") && Long.parseLong(digits) >= least && Long.parseLong(digits) <= most) {
            return Integer.parseInt(digits);
        }
        throw badRequest(name + " must be a whole number from " + least + " to " + most + ", not " + quote(text) + ".");
    }
}
