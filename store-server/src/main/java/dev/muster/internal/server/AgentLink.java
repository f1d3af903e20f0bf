package dev.muster.internal.server;

import dev.muster.internal.declared.Agent;
import dev.muster.internal.declared.Notice;
import dev.muster.internal.declared.Statement;
import dev.muster.internal.limits.Budget;
import dev.muster.internal.limits.Refusal;
import dev.muster.internal.limits.RefusedException;
import dev.muster.internal.link.Borrowers;
import dev.muster.internal.link.Frame;
import dev.muster.internal.link.FrameWriter;
import dev.muster.internal.link.Introductions;
import dev.muster.internal.runs.Worker;
import dev.muster.internal.store.Command;
import dev.muster.internal.store.Loan;
import dev.muster.internal.transport.Clock;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.DecoderException;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The server's end of one agent's link, on the loop of its job's store. Any thread may call the public methods. */
public final class AgentLink extends SimpleChannelInboundHandler<Frame> implements AgentEnd, Borrowers.Borrower {
    private static final Logger log = LoggerFactory.getLogger(AgentLink.class);
    private static final long HELLO_SECONDS = 10;
    private static final long FAREWELL_SECONDS = 1;
    private static final int MOST_OPEN_QUESTIONS = 4096;

    /** A channel, its codec and this. */
    private static final int LINK_BYTES = 4096;

    /** Replies wait for room, but notices cannot. An agent that lets this much of them pile up is not reading. */
    private static final long MOST_UNSENT_BYTES = 4 << 20;

    /**
     * What was settled before the link's first frame.
     *
     * @param hasPositions false for version 1
     * @param stallAfterMillis the server's own
     */
    public record Terms(AgentEnd.Questions questions, boolean hasPositions, long stallAfterMillis) {}

    private final JobStore job;
    private final StorePort store;
    private final Channel channel;
    private final FrameWriter writer;
    private final InetSocketAddress peer;
    private final InetAddress localAddress;
    private final Terms terms;
    private final Map<Integer, LinkStream> streams = new HashMap<>();
    private final Introductions introductions = new Introductions();
    private final long openedAtMillis = Clock.nowMillis();
    private @Nullable Agent agent;
    private int openQuestions;
    private boolean keepsCopies;
    private boolean over;

    AgentLink(JobStore job, Channel channel, Terms terms) {
        this.job = job;
        this.store = job.store();
        this.channel = channel;
        this.writer = new FrameWriter(channel);
        this.peer = (InetSocketAddress) channel.remoteAddress();
        this.localAddress = ((InetSocketAddress) channel.localAddress()).getAddress();
        this.terms = terms;
    }

    @Override
    public StorePort store() {
        return store;
    }

    @Override
    public long openedAtMillis() {
        return openedAtMillis;
    }

    @Override
    public void post(Frame frame) {
        later(() -> {
            openQuestions -= frame instanceof Frame.Answer ? 1 : 0;
            send(frame);
        });
    }

    @Override
    public void handlerAdded(ChannelHandlerContext context) {
        context.executor()
                .schedule(
                        () -> {
                            if (agent == null) {
                                refuse(Refusal.BAD_REQUEST.because("it opened a link and did not say hello"));
                            }
                        },
                        HELLO_SECONDS,
                        TimeUnit.SECONDS);
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, Frame frame) {
        Agent known = agent;
        if (over) {
            return;
        } else if (known != null) {
            handle(known, frame);
        } else if (frame instanceof Frame.Hello hello) {
            store.memory().reserve(LINK_BYTES, Budget.Need.ESSENTIAL);
            keepsCopies = hello.keepsCopies();
            agent = new Agent(job.greeted(this, hello.stallAfterMillis()), address(), hello.host());
            if (terms.hasPositions) {
                send(new Frame.Welcome(job.stallAfterMillis(terms.stallAfterMillis)));
                job.surveys().joined(this);
            }
        } else {
            throw Refusal.BAD_REQUEST.because("its link did not begin with a hello");
        }
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        streams.values().forEach(LinkStream::serveSoon);
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        if (cause instanceof RefusedException why) {
            refuse(why);
        } else if (cause instanceof DecoderException) {
            refuse(Refusal.BAD_REQUEST.because("on its link, " + cause.getMessage()));
        } else if (cause instanceof IOException) {
            channel.close();
        } else {
            log.error("job {}: closing the link of {} after an internal error", store.name(), address(), cause);
            dismiss("the server met an internal error");
        }
    }

    /** Call it once, when the channel has closed. */
    void closed() {
        over = true;
        Agent known = agent;
        List.copyOf(streams.values()).forEach(LinkStream::ended);
        if (known != null) {
            store.memory().release(LINK_BYTES);
            store.command(at -> new Command.LoseAgent(at, known.id()));
        }
        job.borrowers().forget(this);
        job.surveys().left(this);
        job.left(known);
    }

    void tell(Notice notice) {
        if (notice instanceof Notice.Refused refused) {
            note(Refusal.valueOf(refused.reason()).because(refused.detail()));
        }
        send(new Frame.Tell(notice));
    }

    /** Closes the link with a reason that the agent shows to its user. */
    void dismiss(String reason) {
        if (!over) {
            over = true;
            writer.write(new Frame.Farewell(reason));
            writer.finish();
            channel.eventLoop().schedule(() -> channel.close(), FAREWELL_SECONDS, TimeUnit.SECONDS);
        }
    }

    @Override
    public void send(Frame frame) {
        if (over) {
            return;
        } else if (channel.bytesBeforeWritable() > MOST_UNSENT_BYTES) {
            refuse(Refusal.BAD_REQUEST.because("it does not read its link"));
            return;
        }
        writer.write(frame);
    }

    void offer(int stream, long position, Function<Loan.@Nullable Span, @Nullable Loan> lend) {
        if (keepsCopies && !over) {
            job.borrowers().offer(this, stream, position, lend);
        }
    }

    void later(Runnable task) {
        if (!channel.eventLoop().isShuttingDown()) {
            channel.eventLoop().execute(task);
        }
    }

    boolean hasRoom() {
        return channel.isWritable();
    }

    InetSocketAddress peer() {
        return peer;
    }

    InetAddress localAddress() {
        return localAddress;
    }

    void streamClosed(int stream, boolean byServer) {
        streams.remove(stream);
        if (byServer) {
            send(new Frame.Close(stream));
        }
    }

    /** Counts and logs a refusal that concerns the link, or one of its streams or declarations. */
    void note(RefusedException why) {
        store.refused(why, worker());
    }

    private void handle(Agent from, Frame frame) {
        // A stream that the server has closed may still have frames on their way.
        if (frame instanceof Frame.Data data) {
            withStream(data.stream(), stream -> stream.received(data.bytes().toByteArray()));
        } else if (frame instanceof Frame.Credit credit) {
            withStream(credit.stream(), stream -> stream.credited(credit.bytes()));
        } else if (frame instanceof Frame.Close close) {
            withStream(close.stream(), LinkStream::ended);
        } else if (frame instanceof Frame.Open open) {
            open(from, open);
        } else if (frame instanceof Frame.Say say) {
            hear(from, say.statement());
        } else if (frame instanceof Frame.CommandFailed how && terms.hasPositions) {
            job.commandFailed(
                    new Outcomes.FailedCommand(store.name(), from.host(), openedAtMillis, Clock.nowMillis(), how));
        } else if (frame instanceof Frame.Ask ask && ++openQuestions <= MOST_OPEN_QUESTIONS) {
            terms.questions.asked(this, ask);
        } else if (!terms.hasPositions || !job.surveys().hear(this, frame)) {
            throw Refusal.BAD_REQUEST.because("it sent a frame that was not its to send, or too many questions");
        }
    }

    private void withStream(int id, Consumer<LinkStream> action) {
        LinkStream stream = streams.get(id);
        if (stream != null) {
            action.accept(stream);
        } else if (!introductions.hasOpened(id)) {
            throw Refusal.BAD_REQUEST.because("it used a stream that it had not opened");
        }
    }

    private void open(Agent from, Frame.Open open) {
        introductions.open(open);
        LinkStream stream = new LinkStream(open.stream(), this, store.memory());
        streams.put(open.stream(), stream);
        try {
            store.attach(stream, from, open.declaration());
        } catch (RefusedException why) {
            note(why);
            stream.close();
        }
    }

    private void hear(Agent from, Statement statement) {
        introductions.hear(statement);
        store.command(at -> new Command.Hear(at, from, statement, store.memory().stateInOtherStores()));
    }

    private void refuse(RefusedException why) {
        if (!over) {
            note(why);
            dismiss("the server closed it (" + why.reason().label() + "): " + why.detail());
        }
    }

    private Worker worker() {
        return new Worker(address(), peer.getPort(), null, null, agent == null ? null : agent.host());
    }

    private String address() {
        return NetUtil.toAddressString(peer.getAddress());
    }
}
