package dev.muster.internal.host.jobs;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.host.replica.LinkSession;
import dev.muster.internal.host.replica.Sequencer;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.link.MemoryPipe;
import dev.muster.internal.net.link.SocketPipe;
import dev.muster.internal.net.transport.Transport;
import io.netty.channel.Channel;
import io.netty.handler.codec.CorruptedFrameException;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The host's end of one connection of a link, on the loop of its job. Any thread may call {@link #post}. */
public final class HostedLink {
    private static final Logger log = LoggerFactory.getLogger(HostedLink.class);
    private static final long HELLO_SECONDS = 10;
    private static final int MOST_OPEN_QUESTIONS = 4096;

    /** Answers an agent's questions, away from the job's loop. */
    public interface Questions {
        void asked(HostedLink link, Frame.Explain question);
    }

    /** An agent's request for a link. One of the protocol's first revision must resume, as it knows no other kind. */
    public record Request(String job, InetSocketAddress peer, boolean mustResume, Questions questions) {}

    private final JobHost host;
    private final Request request;
    private final Runnable whenClosed;
    private @Nullable FramePipe pipe;
    private @Nullable Sequencer sequencer;
    private @Nullable LinkSession session;
    private volatile @Nullable HostedJob job;
    private volatile long openedAtMillis;
    private int openQuestions;
    private boolean isEnding;
    private boolean isClosed;

    HostedLink(JobHost host, Request request, Runnable whenClosed) {
        this.host = host;
        this.request = request;
        this.whenClosed = whenClosed;
    }

    /** A log in memory ends with its server, so an agent would gain nothing by waiting for that. */
    public boolean isResumable() {
        return host.isDurable() || request.mustResume;
    }

    /** Takes over a channel that is not being read, and has no handler but TLS. */
    public void adopt(Channel channel) {
        channel.closeFuture().addListener(done -> later(this::closed));
        Transport.move(channel, host.loop(), () -> open(new SocketPipe(channel)));
    }

    /** For the agent that this host is part of. Call it on their loop. It returns the agent's end. */
    public FramePipe openInMemory() {
        MemoryPipe memory = new MemoryPipe(this::later);
        open(memory.hostEnd());
        return memory.agentEnd();
    }

    public HostedJob job() {
        return Objects.requireNonNull(job, "the link has not been taken");
    }

    public long openedAtMillis() {
        return openedAtMillis;
    }

    public void post(Frame frame) {
        later(() -> {
            openQuestions -= frame instanceof Frame.Explanation ? 1 : 0;
            if (sequencer != null && session != null) {
                sequencer.post(session, frame);
            }
        });
    }

    private void open(FramePipe opened) {
        pipe = opened;
        opened.open(new FromAgent());
        host.loop().schedule(this::requireResume, HELLO_SECONDS, TimeUnit.SECONDS);
    }

    private void requireResume() {
        if (session == null && isResumable()) {
            // Its agent may only have been frozen. A farewell would end its ranks' store; after this it dials again.
            finish();
        } else if (session == null) {
            refuse("it opened a link and did not say hello");
        }
    }

    private void closed() {
        if (isClosed) {
            return;
        }
        isClosed = true;
        isEnding = true;
        HostedJob joined = job;
        if (joined != null) {
            joined.left(this);
        }
        if (sequencer != null && session != null) {
            sequencer.detach(session);
        }
        // This runs after the step that ends the link, so that a drain does not end before the job's runs have.
        later(whenClosed);
    }

    private void refuse(String detail) {
        if (!isEnding) {
            Refusal reason = Refusal.BAD_REQUEST;
            host.telemetry()
                    .refused(request.job, reason, new Worker(address(), request.peer.getPort(), null, null), detail);
            dismiss("the server closed it (" + reason.label() + "): " + detail);
        }
    }

    private void dismiss(String reason) {
        send(new Frame.Farewell(reason));
        finish();
    }

    private void send(Frame frame) {
        if (!isEnding) {
            pipe().write(frame);
        }
    }

    private void finish() {
        if (!isEnding) {
            isEnding = true;
            pipe().finish();
        }
    }

    private FramePipe pipe() {
        return Objects.requireNonNull(pipe, "the link has no connection yet");
    }

    private String address() {
        return NetUtil.toAddressString(request.peer.getAddress());
    }

    private void later(Runnable task) {
        if (!host.loop().isShuttingDown()) {
            host.loop().execute(task);
        }
    }

    private final class FromAgent implements FramePipe.Receiver {
        @Override
        public void received(Frame frame) {
            HostedJob joined = job;
            if (isEnding) {
                return;
            } else if (sequencer != null && session != null) {
                if (!sequencer.hear(session, frame)
                        && (joined == null || !joined.surveys().hear(HostedLink.this, frame))) {
                    refuse("it sent a frame that was not its to send");
                }
            } else if (frame instanceof Frame.Resume resume) {
                sequencer = host.leader().sequencer();
                if (sequencer == null) {
                    finish();
                } else {
                    session = sequencer.attach(request.job, address(), resume, isResumable(), new ToAgent());
                }
            } else {
                refuse("its link did not begin with a resume");
            }
        }

        @Override
        public void caughtUp() {
            host.leader().caughtUp();
        }

        @Override
        public void hasRoomAgain() {
            if (sequencer != null && session != null) {
                sequencer.flush(session);
            }
        }

        @Override
        public void closed() {
            HostedLink.this.closed();
        }

        @Override
        public void failed(Throwable cause) {
            if (cause instanceof CorruptedFrameException) {
                refuse("on its link, " + cause.getMessage());
            } else {
                log.error("job {}: closing a link's connection after an internal error", request.job, cause);
                pipe().close();
            }
        }
    }

    private final class ToAgent implements LinkSession.Wire {
        @Override
        public boolean hasRoom() {
            return pipe().hasRoom();
        }

        @Override
        public void write(Frame frame) {
            send(frame);
        }

        @Override
        public void setReading(boolean reading) {
            pipe().setReading(reading);
        }

        @Override
        public void joined(long itsOpenedAtMillis) {
            openedAtMillis = itsOpenedAtMillis;
            HostedJob joined = Objects.requireNonNull(host.keptJobs().get(request.job));
            job = joined;
            joined.joined(HostedLink.this);
        }

        @Override
        public void asked(Frame.Explain question) {
            if (++openQuestions <= MOST_OPEN_QUESTIONS) {
                request.questions.asked(HostedLink.this, question);
            } else {
                refuse("it asked too many questions");
            }
        }

        /** A resumable link is only closed, as its agent gets everything again when it returns. */
        @Override
        public void overflowed() {
            if (!isResumable()) {
                refuse("it does not read its link");
            }
        }

        @Override
        public void close() {
            finish();
        }
    }
}
