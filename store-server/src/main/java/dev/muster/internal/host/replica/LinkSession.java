package dev.muster.internal.host.replica;

import dev.muster.internal.net.link.Borrowers;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.link.ReplyParts;
import dev.muster.internal.net.link.Survival;
import dev.muster.protocol.Reply;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The leader's side of one connection of a link: what it has taken in, and what it has yet to send. */
public final class LinkSession implements Borrowers.Borrower {
    /** Beyond this the agent is not reading, and its connection is closed. */
    private static final int MOST_UNSENT = 1 << 18;

    /** The same for findings and explanations, which unlike replies are not the store's to count. */
    private static final int MOST_UNSENT_CHARS = 4 << 20;

    /** An agent that is behind with reading is lent no copies: they are large, and only save it requests. */
    private static final int MOST_UNSENT_FOR_A_LOAN = 256;

    /** The connection itself. */
    public interface Wire {
        boolean hasRoom();

        void write(Frame frame);

        void setReading(boolean reading);

        /** The link has been taken. */
        void joined(long openedAtMillis);

        /** Everything that the agent sent before the question has been applied. */
        void asked(Frame.Explain question);

        /** The agent does not read. It is closed next. */
        void overflowed();

        /** Tells the agent not to come back. It is closed next. */
        void dismiss(String reason);

        /** Closes the connection after what has been written. */
        void close();
    }

    private record Unsent(Output output, boolean quiet) {}

    private final long link;
    private final String job;
    private final boolean keepsCopies;
    private final Survival survival;
    private final long giveUpAfterMillis;
    private final Wire wire;
    private final ArrayDeque<Unsent> unsent = new ArrayDeque<>();

    /** The numbers that have not taken effect, lowest first. */
    private final Set<Long> pending = new LinkedHashSet<>();

    /** The rest of the first unsent reply. */
    private @Nullable ReplyParts rest;

    private int unsentChars;
    private long lastNumber;
    private long acknowledged;
    private long delivered;
    private long wroteAtMillis;
    private boolean awaitsFlush;
    private boolean joined;
    private boolean closed;

    LinkSession(String job, Frame.Resume resume, Survival survival, Wire wire) {
        this.survival = survival;
        this.giveUpAfterMillis = resume.hello().giveUpAfterMillis();
        this.job = job;
        this.link = resume.link();
        this.delivered = resume.received();
        this.keepsCopies = resume.hello().keepsCopies();
        this.wire = wire;
    }

    long link() {
        return link;
    }

    String job() {
        return job;
    }

    boolean takesALoan() {
        return keepsCopies && !closed && unsent.size() < MOST_UNSENT_FOR_A_LOAN;
    }

    Wire wire() {
        return wire;
    }

    Survival survival() {
        return survival;
    }

    /** Negative if its agent has not said. */
    long giveUpAfterMillis() {
        return giveUpAfterMillis;
    }

    boolean hasHeartbeat() {
        return survival == Survival.OUTAGES;
    }

    boolean isJoined() {
        return joined;
    }

    boolean isClosed() {
        return closed;
    }

    long delivered() {
        return delivered;
    }

    void noteDelivered(long number) {
        delivered = Math.max(delivered, number);
    }

    void begin(Frame.Resumed resumed, List<Output> owed) {
        joined = true;
        send(resumed);
        owed.stream().filter(output -> output.number() > delivered).forEach(this::owe);
    }

    /** Returns false for a number that this connection has had. Otherwise call {@link #settled} for it later. */
    boolean take(long number) {
        if (number <= lastNumber) {
            return false;
        }
        lastNumber = number;
        return pending.add(number);
    }

    void settled(long number) {
        pending.remove(number);
    }

    void owe(Output output) {
        queue(
                output instanceof Output.Message message
                        ? new Unsent(
                                new Output.Message(0, new Frame.Numbered(message.number(), message.frame())), false)
                        : new Unsent(output, false));
    }

    void answerQuietly(long number, int stream, Reply reply) {
        queue(new Unsent(new Output.Answer(number, stream, reply), true));
    }

    /** For a frame that is not sent again if this connection is lost. */
    @Override
    public void send(Frame frame) {
        unsentChars += charsOf(frame);
        queue(new Unsent(new Output.Message(0, frame), false));
    }

    void close() {
        if (!closed) {
            closed = true;
            unsent.clear();
            wire.close();
        }
    }

    void dismiss(String reason, long nowMillis) {
        flush(nowMillis);
        wire.dismiss(reason);
        close();
    }

    /** Marks it as queued for a flush. Returns false if it was queued already. */
    boolean awaitFlush() {
        boolean isNew = !awaitsFlush;
        awaitsFlush = true;
        return isNew;
    }

    /** An acknowledgement follows the replies that it covers, or the agent could forget a read and lose its answer. */
    void flush(long nowMillis) {
        awaitsFlush = false;
        long settled = pending.isEmpty() ? lastNumber : pending.iterator().next() - 1;
        boolean isSilent = hasHeartbeat() && unsent.isEmpty() && nowMillis - wroteAtMillis >= Link.HEARTBEAT_MILLIS;
        if (joined && (settled > acknowledged || isSilent)) {
            acknowledged = settled;
            send(new Frame.Ack(settled));
        }
        while (!unsent.isEmpty() && wire.hasRoom()) {
            wroteAtMillis = nowMillis;
            wire.write(nextFrame());
        }
    }

    private Frame nextFrame() {
        Unsent first = unsent.element();
        if (!(first.output instanceof Output.Answer answer)) {
            Frame frame = ((Output.Message) unsent.remove().output).frame();
            unsentChars -= charsOf(frame);
            return frame;
        }
        ReplyParts parts =
                rest != null ? rest : new ReplyParts(answer.stream(), answer.number(), first.quiet, answer.reply());
        Frame.ReplyPart part = parts.next();
        rest = part.last() ? null : parts;
        if (part.last()) {
            unsent.remove();
        }
        return part;
    }

    private static int charsOf(Frame frame) {
        if (frame instanceof Frame.Found found) {
            return found.json().length();
        } else if (frame instanceof Frame.Judged judged) {
            return judged.verdict().length();
        }
        return frame instanceof Frame.Explanation answer ? answer.explanation().length() : 0;
    }

    private void queue(Unsent next) {
        if (closed) {
            return;
        } else if (unsent.size() >= MOST_UNSENT || unsentChars > MOST_UNSENT_CHARS) {
            wire.overflowed();
            close();
        } else {
            unsent.add(next);
        }
    }
}
