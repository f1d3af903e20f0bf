package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.watch.PaceMeter;
import dev.muster.internal.node.watch.StallDetector;
import dev.muster.protocol.RequestDecoder;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The agent's end of one job's link. */
public final class AgentLink implements LinkTransport.Listener {
    private static final long ANSWER_SECONDS = 10;

    /** Hears what is not about one declaration or stream. */
    interface Listener {
        void progressed(AgentLink link, RunResult result);

        void found(AgentLink link, Frame.Found finding);

        void judged(AgentLink link, long run, Verdict verdict);

        /** Of its peers, or of a hang. Only an agent that has asked is told. */
        void told(AgentLink link, Frame frame);

        /** The command's processes that are in no group. */
        List<Outsider> outsiders();

        /** A process has asked for a store on this link. */
        void declared(AgentLink link, Declaration.Role role);

        /** No rank here is stalled any longer. */
        void movedOn(AgentLink link);

        void lost(AgentLink link, String why);
    }

    private record Question(Frame.Explain frame, CompletableFuture<String> answer) {}

    private final JobId job;
    private final EventLoop loop;
    private final LinkTransport transport;
    private final CompletableFuture<AgentLink> taken = new CompletableFuture<>();
    private final Listener listener;
    private final StallDetector stalls;
    private final PaceMeter paces;
    private final Copies copies = new Copies();
    private final long ownStallAfterMillis;
    private final Map<Integer, Registration> registrations = new LinkedHashMap<>();
    private final Map<Integer, RequestStream> streams = new HashMap<>();
    private final Map<Integer, Question> questions = new LinkedHashMap<>();
    private RequestDecoder.@Nullable Limits limits;
    private int lastDeclaration;
    private int lastStream;
    private int lastQuestion;
    private int connections;
    private @Nullable Boolean isStarting;
    private boolean isLeaving;
    private boolean hasHeardGoodbye;
    private boolean hasServed;
    private long lostAtMillis;
    private @Nullable String loss;

    AgentLink(
            JobId job,
            Dialer.Dialed dialed,
            Frame.Hello hello,
            Reconnection.Policy outages,
            boolean showsCode,
            Listener listener) {
        this.job = job;
        this.listener = listener;
        this.stalls = new StallDetector(this::send, showsCode, () -> listener.movedOn(this), Clock::steadyMillis);
        this.paces = new PaceMeter(showsCode, Clock::steadyMillis);
        this.ownStallAfterMillis = hello.stallAfterMillis();
        this.loop = outages.loop();
        this.transport = new LinkTransport(job, dialed, hello, outages, this);
        transport.afterPatience(ANSWER_SECONDS, () -> {
            if (!taken.isDone()) {
                lost("it does not answer");
            }
        });
    }

    /** Completes once a server has taken the link, or fails with an {@link AgentException}. */
    CompletableFuture<AgentLink> taken() {
        return taken;
    }

    /** Rises each time that a server takes the link. */
    int connections() {
        return connections;
    }

    RequestStream newStream(RequestStream.Client client, int declaration, Runnable whenClosed) {
        Registration registration = registrations.get(declaration);
        hasServed |= registration == null || !registration.isMirror();
        RequestStream stream = new RequestStream(
                ++lastStream,
                client,
                this,
                Objects.requireNonNull(limits),
                registration == null ? () -> {} : registration::noteWrite,
                whenClosed);
        streams.put(lastStream, stream);
        send(new Frame.Open(lastStream, declaration));
        return stream;
    }

    Future<?> afterPatience(long seconds, Runnable task) {
        return transport.afterPatience(seconds, task);
    }

    CompletableFuture<Void> leave() {
        isLeaving = true;
        return transport.leave().thenRun(transport::close);
    }

    /** Whether a client's requests have gone this way, and not merely copies of them. */
    boolean hasServed() {
        return hasServed;
    }

    boolean hasDeclared() {
        return lastDeclaration > 0;
    }

    boolean isIdle() {
        return registrations.isEmpty() && streams.isEmpty() && questions.isEmpty();
    }

    @Override
    public boolean isAwaited() {
        return isNeeded() || (hasServed && !questions.isEmpty());
    }

    /** Whether a rank depends on it, as one does not on a mirror. */
    boolean isNeeded() {
        return !taken.isDone() || registrations.values().stream().anyMatch(registration -> !registration.isMirror());
    }

    /** Such as {@code the server at 10.0.0.5:29580}. */
    String describe() {
        return job.home().kind() == Home.Kind.PEER ? job.home().describe() : "the server at " + server();
    }

    public JobId job() {
        return job;
    }

    EventLoop loop() {
        return loop;
    }

    LinkTransport transport() {
        return transport;
    }

    public StallDetector stalls() {
        return stalls;
    }

    PaceMeter paces() {
        return paces;
    }

    /** Tells the server whether to show the command as one that has not reached its init, unless it knows. */
    void showAsStarting(boolean starting) {
        if (!Boolean.valueOf(starting).equals(isStarting)) {
            isStarting = starting;
            send(new Frame.Pulse(starting, List.of()));
        }
    }

    Copies copies() {
        return copies;
    }

    public String server() {
        return transport.server();
    }

    boolean survivesOutages() {
        return transport.survivesOutages();
    }

    boolean isOutOfTouch() {
        return loss != null || transport.isAway();
    }

    long millisInTouch() {
        return transport.millisInTouch();
    }

    /** Why the link is gone, or null while it is not. */
    @Nullable
    public String loss() {
        return loss;
    }

    /** Whether the agent that serves the job has said that its own ranks have ended. */
    boolean hasHeardGoodbye() {
        return hasHeardGoodbye;
    }

    long lostAtMillis() {
        return lostAtMillis;
    }

    List<Registration> registrations() {
        return List.copyOf(registrations.values());
    }

    /** Returns the declaration's number. */
    int declare(Registration registration, Declaration declaration) {
        registrations.put(++lastDeclaration, registration);
        say(new Statement.Declare(lastDeclaration, declaration));
        listener.declared(this, declaration.role());
        return lastDeclaration;
    }

    void release(int declaration) {
        registrations.remove(declaration);
        say(new Statement.Release(declaration));
    }

    void say(Statement statement) {
        send(new Frame.Say(statement));
    }

    void close(int stream) {
        if (streams.remove(stream) != null) {
            send(new Frame.Close(stream));
        }
    }

    /**
     * Completes, always, once the server has caught up with this link and has sent its present findings.
     *
     * @param run the run to explain, or zero
     */
    public CompletableFuture<String> ask(long run) {
        if (loss != null) {
            return CompletableFuture.completedFuture(loss);
        }
        int number = ++lastQuestion;
        Question question = new Question(new Frame.Explain(number, run), new CompletableFuture<>());
        questions.put(number, question);
        send(question.frame);
        afterPatience(ANSWER_SECONDS, () -> answered(number, describe() + " does not answer"));
        return question.answer;
    }

    /** As {@link #ask}, for a server that need not be waited for. */
    public CompletableFuture<String> askWithin(long seconds) {
        CompletableFuture<String> answer = ask(0).thenApply(text -> text);
        loop.schedule(() -> answer.complete(""), seconds, TimeUnit.SECONDS);
        return answer;
    }

    public void send(Frame frame) {
        if (loss == null) {
            transport.send(frame);
        }
    }

    @Override
    public void heard(Frame frame) {
        // A stream or declaration that is over here may still have frames on their way.
        if (frame instanceof Frame.ReplyPart reply) {
            with(
                    streams.get(reply.stream()),
                    stream -> stream.replied(reply.bytes().toByteArray()));
        } else if (frame instanceof Frame.Close close) {
            with(streams.remove(close.stream()), RequestStream::closeAfterReplies);
        } else if (frame instanceof Frame.Copy copy) {
            copies.add(copy);
        } else if (frame instanceof Frame.Permit permit) {
            with(streams.get(permit.stream()), stream -> stream.permitted(permit.scope(), permit.position()));
        } else if (frame instanceof Frame.Recall) {
            copies.clear();
        } else if (frame instanceof Frame.Tell tell) {
            hear(tell.notice());
        } else if (frame instanceof Frame.Explanation answer) {
            answered(answer.question(), answer.explanation());
        } else if (frame instanceof Frame.Found found) {
            listener.found(this, found);
        } else if (frame instanceof Frame.Probe probe) {
            stalls.probed(probe.detail(), listener.outsiders());
        } else if (frame instanceof Frame.TakePulse asked) {
            send(new Frame.Pulse(Boolean.TRUE.equals(isStarting), paces.paces(asked)));
        } else if (frame instanceof Frame.Judged judged) {
            listener.judged(this, judged.run(), Verdict.of(judged.verdict()));
        } else if (frame instanceof Frame.PeersState || frame instanceof Frame.Hang) {
            listener.told(this, frame);
        } else if (frame instanceof Frame.Goodbye) {
            hasHeardGoodbye = true;
        } else {
            lost(frame instanceof Frame.Farewell farewell ? farewell.reason() : "it sent a frame that no server sends");
        }
    }

    /** Open questions and copies are not in the log, so the questions are asked again and the copies are dropped. */
    @Override
    public void resumed(Frame.Resumed terms) {
        connections++;
        limits = terms.limits();
        copies.clear();
        questions.values().forEach(question -> send(question.frame));
        stalls.stallAfter(ownStallAfterMillis < 0 ? terms.stallAfterMillis() : ownStallAfterMillis);
        taken.complete(this);
    }

    private void hear(Notice notice) {
        if (notice instanceof Notice.Progress progress) {
            listener.progressed(this, progress.result());
        } else if (notice instanceof Notice.Seated seated) {
            with(registrations.get(seated.declaration()), registration -> registration.seated(seated.run()));
        } else if (notice instanceof Notice.Ready ready) {
            with(registrations.get(ready.declaration()), Registration::letIn);
        } else if (notice instanceof Notice.CutOff cutOff) {
            with(registrations.get(cutOff.declaration()), Registration::cutOff);
        } else if (notice instanceof Notice.Declined declined) {
            with(registrations.get(declined.declaration()), registration -> registration.turnedAway(""));
        } else if (notice instanceof Notice.Refused refused) {
            with(
                    registrations.get(refused.declaration()),
                    registration -> registration.turnedAway("the server refused this process: " + refused.detail()));
        }
    }

    private void answered(int question, String text) {
        with(questions.remove(question), asked -> asked.answer.complete(text));
    }

    @Override
    public void lost(String why) {
        if (loss != null) {
            return;
        }
        String text = job.home().kind() == Home.Kind.PEER
                ? describe() + ", which served this job, has gone (" + why + ")"
                : "the connection to " + describe() + " was lost: " + why;
        loss = text;
        lostAtMillis = Clock.nowMillis();
        transport.close();
        if (taken.completeExceptionally(new AgentException("no server has taken job " + job.name() + ": " + why))) {
            return;
        } else if (!isLeaving) {
            listener.lost(this, text);
        }
        List.copyOf(streams.values()).forEach(RequestStream::closeAfterReplies);
        registrations().forEach(registration -> registration.turnedAway(text));
        List.copyOf(questions.keySet()).forEach(question -> answered(question, text));
    }

    private static <T> void with(@Nullable T value, Consumer<T> action) {
        if (value != null) {
            action.accept(value);
        }
    }
}
