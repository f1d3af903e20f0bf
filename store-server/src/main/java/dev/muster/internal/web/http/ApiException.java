package dev.muster.internal.web.http;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.net.link.Link;
import io.netty.handler.codec.http.HttpResponseStatus;
import org.jspecify.annotations.Nullable;

/** A request that gets an error for an answer. */
final class ApiException extends Exception {
    private static final int MOST_QUOTED_CHARS = 80;

    private final HttpResponseStatus status;
    private final String code;
    private final String explanation;
    private @Nullable String leader;

    /** The code is for programs and never changes; the explanation is for people. */
    ApiException(HttpResponseStatus status, String code, String explanation) {
        super(explanation, null, false, false);
        this.status = status;
        this.code = code;
        this.explanation = Text.printable(explanation);
    }

    static ApiException badRequest(String explanation) {
        return new ApiException(HttpResponseStatus.BAD_REQUEST, "bad-request", explanation);
    }

    /** @param leader its admin port, or null if there is none to point to */
    static ApiException notLeader(String explanation, @Nullable String leader) {
        ApiException error = new ApiException(HttpResponseStatus.SERVICE_UNAVAILABLE, Link.NOT_LEADER, explanation);
        error.leader = leader;
        return error;
    }

    /** A bounded piece of the client's own text. */
    static String quote(String text) {
        return '"' + (text.length() > MOST_QUOTED_CHARS ? text.substring(0, MOST_QUOTED_CHARS) + "..." : text) + '"';
    }

    HttpResponseStatus status() {
        return status;
    }

    String code() {
        return code;
    }

    String explanation() {
        return explanation;
    }

    @Nullable
    String leader() {
        return leader;
    }
}
