package dev.muster.internal.web.http;

import dev.muster.internal.host.cluster.ClusterException;
import dev.muster.internal.host.cluster.ClusterStatus;
import dev.muster.internal.host.cluster.Member;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.transport.PeerAddress;
import dev.muster.internal.web.api.Bodies;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Answers {@code /api/v1/cluster} and what is under it. */
final class ClusterRoute {
    static final String PATH = "/api/v1/cluster";
    static final String REPLACE = PATH + "/replace";

    private ClusterRoute() {}

    static HttpAnswer show(Call call, @Nullable Member member) throws ApiException {
        call.allowParameters();
        ClusterStatus status = member == null ? ClusterStatus.STANDALONE : member.status();
        return HttpAnswer.json(HttpResponseStatus.OK, new Bodies.Cluster(Clock.nowMillis(), status));
    }

    static HttpAnswer replace(Call call, @Nullable Member member) throws ApiException {
        call.allowParameters("old", "new");
        String given = call.parameter("old");
        if (member == null) {
            throw new ApiException(
                    HttpResponseStatus.CONFLICT,
                    "conflict",
                    "This server has no --peers, so it has no member to replace.");
        } else if (given == null) {
            throw ApiException.badRequest("The parameter old must name the member to replace, as HOST:PEER_PORT.");
        }
        try {
            PeerAddress old = PeerAddress.parse(given);
            PeerAddress next = PeerAddress.parse(Objects.requireNonNullElse(call.parameter("new"), given));
            member.replace(old, next);
            return HttpAnswer.json(
                    HttpResponseStatus.OK, new Bodies.Replaced(Clock.nowMillis(), old.toString(), next.toString()));
        } catch (IllegalArgumentException e) {
            throw ApiException.badRequest(e.getMessage() + ".");
        } catch (ClusterException e) {
            throw translate(e);
        }
    }

    static ApiException translate(ClusterException e) {
        return e.isPassing()
                ? new ApiException(HttpResponseStatus.SERVICE_UNAVAILABLE, "no-quorum", e.explanation())
                : new ApiException(HttpResponseStatus.CONFLICT, "conflict", e.explanation());
    }
}
