package dev.muster.internal.web.http;

import dev.muster.internal.net.tls.ServerTls;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.nio.charset.StandardCharsets;
import org.jspecify.annotations.Nullable;

/** Tells TLS from plain HTTP by a connection's first byte, so that one port serves both. */
final class TlsSwitch extends ChannelInboundHandlerAdapter {
    private static final int HANDSHAKE_RECORD = 0x16;

    /** The HTTP decoder might wait for the end of a line. This way the client sees at once that it is not TLS. */
    private static final String NO_TLS = """
            HTTP/1.1 400 Bad Request\r
            Server: muster\r
            Connection: close\r
            \r
            This Muster was started without --tls-cert.
            """;

    private final @Nullable ServerTls tls;
    private final Runnable whenHandshaking;

    TlsSwitch(@Nullable ServerTls tls, Runnable whenHandshaking) {
        this.tls = tls;
        this.whenHandshaking = whenHandshaking;
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        if (message instanceof ByteBuf bytes
                && bytes.isReadable()
                && bytes.getUnsignedByte(bytes.readerIndex()) == HANDSHAKE_RECORD) {
            if (tls == null) {
                bytes.release();
                context.writeAndFlush(Unpooled.copiedBuffer(NO_TLS, StandardCharsets.US_ASCII))
                        .addListener(ChannelFutureListener.CLOSE);
                return;
            }
            tls.addAfter(context);
            whenHandshaking.run();
        }
        // First, as a request for a link empties the pipeline.
        context.pipeline().remove(this);
        context.fireChannelRead(message);
    }
}
