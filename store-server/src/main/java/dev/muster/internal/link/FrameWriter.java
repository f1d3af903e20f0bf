package dev.muster.internal.link;

import io.netty.channel.Channel;

/** Sends a link's frames together, after the event that caused them. Only the channel's loop may use it. */
public final class FrameWriter {
    private final Channel channel;
    private boolean flushPending;

    public FrameWriter(Channel channel) {
        this.channel = channel;
    }

    public void write(Frame frame) {
        channel.write(frame, channel.voidPromise());
        if (!flushPending && !channel.eventLoop().isShuttingDown()) {
            flushPending = true;
            channel.eventLoop().execute(() -> {
                flushPending = false;
                channel.flush();
            });
        }
    }
}
