package dev.muster.internal.cluster;

import dev.muster.internal.limits.Refusal;
import dev.muster.internal.link.Frame;
import dev.muster.internal.link.FrameWriter;
import dev.muster.internal.replica.Attachment;
import dev.muster.internal.replica.Sequencer;
import dev.muster.internal.runs.Worker;
import dev.muster.internal.server.AgentEnd;
import dev.muster.internal.server.ServedStore;
import dev.muster.internal.server.Telemetry;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.CorruptedFrameException;
import io.netty.handler.codec.DecoderException;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One connection of a resumable link, on the leader's replica loop. */
final class ResumableLink extends SimpleChannelInboundHandler<Frame> implements Attachment.Wire, AgentEnd {
    private static final Logger log = LoggerFactory.getLogger(ResumableLink.class);
    private static final long HELLO_SECONDS = 10;
    private static final long FAREWELL_SECONDS = 1;
    private static final int MOST_OPEN_QUESTIONS = 4096;

    private final String name;
    private final Channel channel;
    private final FrameWriter writer;
    private final InetSocketAddress peer;
    private final Leadership leadership;
    private final ReplicatedJobs jobs;
    private final Questions questions;
    private final Telemetry telemetry;
    private @Nullable Sequencer sequencer;
    private @Nullable Attachment attachment;
    private volatile ReplicatedJobs.@Nullable Job job;
    private volatile long openedAtMillis;
    private int openQuestions;
    private boolean over;

    ResumableLink(
            String name,
            Channel channel,
            Leadership leadership,
            ReplicatedJobs jobs,
            Questions questions,
            Telemetry telemetry) {
        this.name = name;
        this.channel = channel;
        this.writer = new FrameWriter(channel);
        this.peer = (InetSocketAddress) channel.remoteAddress();
        this.leadership = leadership;
        this.jobs = jobs;
        this.questions = questions;
        this.telemetry = telemetry;
    }

    @Override
    public ServedStore store() {
        return Objects.requireNonNull(job, "the link has not been taken");
    }

    @Override
    public long openedAtMillis() {
        return openedAtMillis;
    }

    @Override
    public void post(Frame frame) {
        channel.eventLoop().execute(() -> {
            openQuestions -= frame instanceof Frame.Answer ? 1 : 0;
            if (sequencer != null && attachment != null) {
                sequencer.post(attachment, frame);
            }
        });
    }

    @Override
    public boolean hasRoom() {
        return channel.isWritable();
    }

    @Override
    public void write(Frame frame) {
        if (!over) {
            writer.write(frame);
        }
    }

    @Override
    public void joined(long itsOpenedAtMillis) {
        openedAtMillis = itsOpenedAtMillis;
        job = jobs.join(name, this);
    }

    @Override
    public void asked(Frame.Ask question) {
        if (++openQuestions <= MOST_OPEN_QUESTIONS) {
            questions.asked(this, question);
        } else {
            refuse("it asked too many questions");
        }
    }

    @Override
    public void close() {
        if (!over) {
            over = true;
            writer.finish();
            channel.eventLoop().schedule(() -> channel.close(), FAREWELL_SECONDS, TimeUnit.SECONDS);
        }
    }

    @Override
    public void handlerAdded(ChannelHandlerContext context) {
        context.executor()
                .schedule(
                        () -> {
                            if (attachment == null) {
                                close();
                            }
                        },
                        HELLO_SECONDS,
                        TimeUnit.SECONDS);
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, Frame frame) {
        ReplicatedJobs.Job joined = job;
        if (over) {
            return;
        } else if (sequencer != null && attachment != null) {
            if (!sequencer.hear(attachment, frame)
                    && (joined == null || !joined.surveys().hear(this, frame))) {
                refuse("it sent a frame that was not its to send");
            }
        } else if (frame instanceof Frame.Resume resume) {
            sequencer = leadership.sequencer();
            if (sequencer == null) {
                close();
            } else {
                attachment = sequencer.attach(name, NetUtil.toAddressString(peer.getAddress()), resume, this);
            }
        } else {
            refuse("its link did not begin with a resume");
        }
    }

    @Override
    public void channelReadComplete(ChannelHandlerContext context) {
        leadership.throttle(channel);
        context.fireChannelReadComplete();
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        if (sequencer != null && attachment != null && channel.isWritable()) {
            sequencer.flush(attachment);
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        over = true;
        ReplicatedJobs.Job joined = job;
        if (joined != null) {
            joined.left(this);
        }
        if (sequencer != null && attachment != null) {
            sequencer.detach(attachment);
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        if (cause instanceof CorruptedFrameException) {
            refuse("on its link, " + cause.getMessage());
            return;
        } else if (!(cause instanceof IOException || cause instanceof DecoderException)) {
            log.error("job {}: closing a link's connection after an internal error", name, cause);
        }
        channel.close();
    }

    /** The agent gives up, and so the link is lost once its time to return has passed. */
    private void refuse(String detail) {
        if (!over) {
            Refusal reason = Refusal.BAD_REQUEST;
            telemetry.refused(
                    name,
                    reason,
                    new Worker(NetUtil.toAddressString(peer.getAddress()), peer.getPort(), null, null),
                    detail);
            write(new Frame.Farewell("the server closed it (" + reason.label() + "): " + detail));
            close();
        }
    }
}
