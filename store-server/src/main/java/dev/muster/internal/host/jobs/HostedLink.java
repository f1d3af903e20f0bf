package dev.muster.internal.host.jobs;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.host.replica.LinkSession;
import dev.muster.internal.host.replica.Sequencer;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.link.MemoryPipe;
import dev.muster.internal.net.link.SocketPipe;
import dev.muster.internal.net.link.Survival;
import dev.muster.internal.net.transport.Transport;
import io.netty.channel.Channel;
import io.netty.handler.codec.CorruptedFrameException;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.time.Duration;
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

    /** Losing a connection costs such a link nothing, so a silent host is shown as out of touch this soon. */
    private static final Duration RESUMABLE_BREAKS_AFTER = Duration.ofSeconds(5);

    /** Answers an agent's questions, away from the job's loop. */
    public interface Questions {
        void asked(HostedLink link, Frame.Explain question);
    }

    /** An agent's request for a link. */
    public record Request(String job, InetSocketAddress peer, Survival survival, Questions questions) {}

    private final JobHost host;
    private final Request request;
    private final Runnable whenClosed;
    private @Nullable FramePipe pipe;
    private @Nullable Sequencer sequencer;
    private @Nullable LinkSession session;
    private @Nullable HostedLifeline lifeline;
    private volatile @Nullable HostedJob job;
    private volatile long openedAtMillis;
    private volatile String agentsHost = "";
    private long id;
    private int openQuestions;
    private boolean isEnding;
    private boolean isClosed;

    HostedLink(JobHost host, Request request, Runnable whenClosed) {
        this.host = host;
        this.request = request;
        this.whenClosed = whenClosed;
    }

    /** Takes over a channel that is not being read, and has no handler but TLS. */
    public void adopt(Channel channel) {
        channel.closeFuture()
                .addListener(done -> later(() -> {
                    // An open pipe says so itself, with how it ended.
                    if (pipe == null) {
                        closed(true);
                    }
                }));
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

    /** The same on each connection of a link. */
    long id() {
        return id;
    }

    String agentsHost() {
        return agentsHost;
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
        if (session != null || lifeline != null) {
            return;
        } else if (request.survival == Survival.NOTHING) {
            refuse("it opened a link and did not say hello");
        } else {
            // Its agent may only have been frozen or cut off, and a farewell would end its ranks' store.
            hangUp();
        }
    }

    /** Ends this connection so that its agent dials again. */
    private void hangUp() {
        if (request.survival == Survival.RESETS) {
            send(new Frame.Goodbye());
        }
        finish();
    }

    private void closed(boolean wasBroken) {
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
            sequencer.detach(session, wasBroken);
        } else if (lifeline != null) {
            lifeline.closed(wasBroken);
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
                if (!sequencer.hear(session, frame) && (joined == null || !joined.hear(HostedLink.this, frame))) {
                    refuse("it sent a frame that was not its to send");
                }
            } else if (lifeline != null) {
                lifeline.letGo();
                finish();
            } else {
                begin(frame);
            }
        }

        private void begin(Frame first) {
            sequencer = host.leader().sequencer();
            if (sequencer == null) {
                finish();
            } else if (first instanceof Frame.Resume resume) {
                agentsHost = resume.hello().host();
                id = resume.link();
                session = sequencer.attach(request.job, address(), resume, request.survival, new ToAgent());
                if (request.survival != Survival.NOTHING) {
                    pipe().breakAfter(RESUMABLE_BREAKS_AFTER);
                }
            } else if (first instanceof Frame.Lifeline opened) {
                lifeline = new HostedLifeline(sequencer, opened, request);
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
        public void closed(boolean wasBroken) {
            HostedLink.this.closed(wasBroken);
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
        public void dismiss(String reason) {
            HostedLink.this.dismiss(reason);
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

        /** A link that survives outages is only closed, as its agent gets everything again when it returns. */
        @Override
        public void overflowed() {
            if (request.survival != Survival.OUTAGES) {
                refuse("it does not read its link");
            }
        }

        @Override
        public void close() {
            hangUp();
        }
    }
}
