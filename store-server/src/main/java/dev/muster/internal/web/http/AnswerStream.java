package dev.muster.internal.web.http;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.handler.codec.http.DefaultHttpContent;
import io.netty.handler.codec.http.DefaultLastHttpContent;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpUtil;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.ClosedChannelException;

/**
 * Sends a response a piece at a time. The writer waits for each full piece to leave, so a client that does not read
 * holds one piece and no more. A body of less than one piece never waits, and may be written on the event loop.
 */
final class AnswerStream extends OutputStream {
    private static final int PIECE_BYTES = 64 * 1024;

    private final Channel channel;
    private final HttpResponse head;
    private final boolean mayChunk;
    private ByteBuf piece = Unpooled.buffer();
    private boolean headSent;

    AnswerStream(Channel channel, HttpResponse head, boolean mayChunk) {
        this.channel = channel;
        this.head = head;
        this.mayChunk = mayChunk;
    }

    @Override
    public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        piece.writeBytes(bytes, offset, length);
        if (piece.readableBytes() < PIECE_BYTES) {
            return;
        }
        if (!headSent) {
            HttpUtil.setTransferEncodingChunked(head, mayChunk);
            sendHead();
        }
        ChannelFuture sent = channel.writeAndFlush(new DefaultHttpContent(piece));
        piece = Unpooled.buffer();
        try {
            // The connection's deadline ends this wait.
            if (!sent.await().isSuccess()) {
                throw new ClosedChannelException();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new ClosedChannelException();
        }
    }

    /** The listener is in place before the write, so it has run by the time the client can send its next request. */
    void finish(ChannelFutureListener whenSent) {
        if (!headSent) {
            HttpUtil.setContentLength(head, piece.readableBytes());
            sendHead();
        }
        channel.writeAndFlush(
                new DefaultLastHttpContent(piece), channel.newPromise().addListener(whenSent));
    }

    private void sendHead() {
        headSent = true;
        channel.write(head);
    }
}
