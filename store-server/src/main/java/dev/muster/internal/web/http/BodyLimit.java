package dev.muster.internal.web.http;

import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.http.HttpMessage;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;

/** Gathers a request's body. One that is too long becomes an {@link ApiException} for the connection to answer. */
final class BodyLimit extends HttpObjectAggregator {
    private static final int MOST_BODY_BYTES = 8192;

    BodyLimit() {
        super(MOST_BODY_BYTES, true);
    }

    @Override
    protected void handleOversizedMessage(ChannelHandlerContext context, HttpMessage oversized) {
        context.fireExceptionCaught(new ApiException(
                HttpResponseStatus.REQUEST_ENTITY_TOO_LARGE,
                "too-large",
                "A request's body may have at most " + MOST_BODY_BYTES + " bytes."));
    }
}
