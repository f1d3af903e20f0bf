package dev.muster.internal.web.http;

import io.netty.buffer.Unpooled;
import io.netty.handler.codec.http.DefaultFullHttpRequest;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;

/** Makes calls without a socket. */
final class Calls {
    private Calls() {}

    /** The request line is as in {@code GET /metrics}, and each header as in {@code Host: muster}. */
    static Call of(String peer, String requestLine, byte[] body, String... headers) throws ApiException {
        String[] line = requestLine.split(" ", 2);
        FullHttpRequest request = new DefaultFullHttpRequest(
                HttpVersion.HTTP_1_1, HttpMethod.valueOf(line[0]), line[1], Unpooled.wrappedBuffer(body));
        for (String header : headers) {
            String[] parts = header.split(": ", 2);
            request.headers().set(parts[0], parts[1]);
        }
        return Call.of(
                request,
                new InetSocketAddress(NetUtil.createInetAddressFromIpAddressString(peer), 5000),
                new InetSocketAddress(NetUtil.LOCALHOST4, 29580));
    }
}
