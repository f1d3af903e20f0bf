package dev.muster.internal.agent;

import dev.muster.internal.link.Frame;
import dev.muster.internal.link.Link;
import dev.muster.protocol.Blob;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import java.util.ArrayDeque;

/** Carries one of PyTorch's connections over a link, unread, and no faster than the server gives credit. */
final class LocalStream extends ClientStream {
    private int maySend = Link.WINDOW_BYTES;
    private int uncredited;
    private long sent;

    LocalStream(Channel channel, Uplink link, int declaration, Runnable whenClosed) {
        super(channel, link, declaration, whenClosed);
    }

    @Override
    public void received(byte[] bytes) {
        channel.writeAndFlush(Unpooled.wrappedBuffer(bytes)).addListener(written -> {
            uncredited += bytes.length;
            if (uncredited >= Link.WINDOW_BYTES / 2 && !isClosed()) {
                link.send(new Frame.Credit(id, uncredited));
                uncredited = 0;
            }
        });
    }

    @Override
    public void credited(int bytes) {
        maySend += bytes;
        pump();
    }

    @Override
    long position() {
        return sent;
    }

    @Override
    void forward(ArrayDeque<ByteBuf> unsent) {
        while (maySend > 0 && !unsent.isEmpty()) {
            ByteBuf next = unsent.element();
            byte[] bytes = new byte[Math.min(next.readableBytes(), Math.min(maySend, Link.MOST_DATA_BYTES))];
            if (!next.readBytes(bytes).isReadable()) {
                unsent.remove().release();
            }
            maySend -= bytes.length;
            sent += bytes.length;
            link.send(new Frame.Data(id, Blob.of(bytes)));
        }
    }
}
