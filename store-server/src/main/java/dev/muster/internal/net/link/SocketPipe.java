package dev.muster.internal.net.link;

import dev.muster.internal.net.transport.Transport;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.epoll.EpollTcpInfo;
import io.netty.handler.codec.CorruptedFrameException;
import io.netty.handler.codec.DecoderException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A link's frames on a channel that has been upgraded, and has no handler but TLS. */
public final class SocketPipe extends SimpleChannelInboundHandler<Frame> implements FramePipe {
    /** For a peer that does not read its last frames. */
    private static final long FINISH_SECONDS = 1;

    /** So many retransmissions take about 3 s. */
    private static final int UNANSWERED_PACKETS = 4;

    private final Channel channel;
    private final FrameWriter writer;
    private @Nullable Receiver receiver;
    private boolean isBroken;

    public SocketPipe(Channel channel) {
        this.channel = channel;
        this.writer = new FrameWriter(channel);
    }

    public int localPort() {
        return ((InetSocketAddress) channel.localAddress()).getPort();
    }

    @Override
    public void open(Receiver newReceiver) {
        receiver = newReceiver;
        channel.pipeline().addLast(new FrameCodec(), this);
        setReading(true);
    }

    @Override
    public boolean hasRoom() {
        return channel.isWritable();
    }

    @Override
    public void write(Frame frame) {
        writer.write(frame);
    }

    @Override
    public void setReading(boolean reading) {
        channel.config().setAutoRead(reading);
    }

    @Override
    public void breakAfter(Duration unreachable) {
        if (channel.isActive()) {
            Transport.keepAlive(channel, unreachable);
            Transport.probeSoon(channel);
        }
    }

    @Override
    public boolean isUnanswered() {
        if (!(channel instanceof EpollSocketChannel socket) || !socket.isActive()) {
            return false;
        }
        EpollTcpInfo tcp = socket.tcpInfo();
        return Math.max(tcp.retransmits(), tcp.probes()) >= UNANSWERED_PACKETS;
    }

    @Override
    public void finish() {
        writer.finish();
        channel.eventLoop().schedule(this::close, FINISH_SECONDS, TimeUnit.SECONDS);
    }

    @Override
    public void close() {
        channel.close();
    }

    @Override
    public void reset() {
        if (channel.isActive()) {
            channel.config().setOption(ChannelOption.SO_LINGER, 0);
            // This goes past TLS, which would announce a close in good order.
            channel.pipeline().firstContext().close();
        }
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, Frame frame) {
        receiver().received(frame);
    }

    @Override
    public void channelReadComplete(ChannelHandlerContext context) {
        receiver().caughtUp();
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        if (channel.isWritable()) {
            receiver().hasRoomAgain();
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        receiver().closed(isBroken);
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        // TLS reports a broken connection as a failure to decode.
        if (cause instanceof IOException
                || (cause instanceof DecoderException && !(cause instanceof CorruptedFrameException))) {
            isBroken = true;
            close();
        } else {
            receiver().failed(cause);
        }
    }

    private Receiver receiver() {
        return Objects.requireNonNull(receiver, "the pipe has not been opened");
    }
}
