package dev.muster.internal.net.link;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The agent's side of a link, which may outlive its connections. It numbers what it sends, keeps that until it has taken
 * effect, and passes on each of the server's frames once. It has no socket or clock.
 */
public final class Resumption {
    /** How much may be on its way to the server. The rest waits here. */
    private static final int WINDOW_BYTES = 1 << 20;

    private static final int FRAME_BYTES = 64;

    private record Kept(Frame.Numbered frame, int bytes, Runnable whenSettled) {}

    private final long link;
    private final Frame.Hello hello;
    private final Consumer<Frame> deliver;
    private final ArrayDeque<Kept> unsent = new ArrayDeque<>();

    /** What this connection has carried, and has not taken effect. By number, lowest first. */
    private final Map<Long, Kept> sent = new LinkedHashMap<>();

    private final List<Frame.ReplyPart> replyParts = new ArrayList<>();
    private @Nullable Consumer<Frame> connection;
    private boolean isResumed;
    private boolean wasEverResumed;
    private long lastNumber;
    private long keptBytes;
    private long sentBytes;
    private long received;
    private long acknowledged;

    /** A reply's parts are delivered only once all of them are here. */
    public Resumption(long link, Frame.Hello hello, Consumer<Frame> deliver) {
        this.link = link;
        this.hello = hello;
        this.deliver = deliver;
    }

    /** Nothing more of an earlier connection may be passed to {@link #heard}. */
    public void connected(Consumer<Frame> newConnection) {
        disconnected();
        connection = newConnection;
        newConnection.accept(new Frame.Resume(link, wasEverResumed, received, hello));
    }

    public void disconnected() {
        connection = null;
        isResumed = false;
        List<Kept> again = new ArrayList<>(sent.values());
        Collections.reverse(again);
        again.forEach(unsent::addFirst);
        sent.clear();
        sentBytes = 0;
        replyParts.clear();
    }

    /** The server gets it exactly once, after all that were sent before it. Returns its number. */
    public long send(Frame frame, Runnable whenSettled) {
        int bytes = FRAME_BYTES
                + (frame instanceof Frame.RequestPart part ? part.bytes().length() : 0);
        lastNumber++;
        unsent.add(new Kept(new Frame.Numbered(lastNumber, frame), bytes, whenSettled));
        keptBytes += bytes;
        transmit();
        return lastNumber;
    }

    /** For news that a new server asks for, or is told afresh. */
    public void sendIfConnected(Frame frame) {
        if (isResumed && connection != null) {
            connection.accept(frame);
        }
    }

    public boolean hasRoom() {
        return keptBytes < WINDOW_BYTES;
    }

    public void heard(Frame frame) {
        if (frame instanceof Frame.ReplyPart part) {
            assemble(part);
        } else if (frame instanceof Frame.Ack ack) {
            settleUpTo(ack.number());
        } else if (frame instanceof Frame.Numbered numbered) {
            if (isNew(numbered.number())) {
                deliver.accept(numbered.frame());
            }
        } else {
            isResumed |= frame instanceof Frame.Resumed;
            wasEverResumed |= isResumed;
            deliver.accept(frame);
        }
        transmit();
    }

    /** How many of the server's numbered frames it keeps only for lack of an acknowledgement. */
    public long unacknowledged() {
        return received - acknowledged;
    }

    /** Lets the server forget what has arrived. */
    public void acknowledge() {
        if (received > acknowledged) {
            acknowledged = received;
            sendIfConnected(new Frame.Ack(received));
        }
    }

    private void assemble(Frame.ReplyPart part) {
        replyParts.add(part);
        if (!part.last()) {
            return;
        }
        List<Frame.ReplyPart> whole = List.copyOf(replyParts);
        replyParts.clear();
        if (part.quiet() ? sent.containsKey(part.number()) : isNew(part.number())) {
            whole.forEach(deliver);
            if (part.quiet()) {
                settle(part.number());
            }
        }
    }

    private boolean isNew(long number) {
        boolean isNew = number > received;
        received = Math.max(received, number);
        return isNew;
    }

    private void settle(long number) {
        Kept kept = Objects.requireNonNull(sent.remove(number));
        keptBytes -= kept.bytes;
        sentBytes -= kept.bytes;
        kept.whenSettled.run();
    }

    private void settleUpTo(long number) {
        // What is settled may send more, which this acknowledgement cannot cover.
        long last = Math.min(number, lastNumber);
        while (!sent.isEmpty()) {
            long oldest = sent.keySet().iterator().next();
            if (oldest > last) {
                return;
            }
            settle(oldest);
        }
    }

    private void transmit() {
        while (isResumed && sentBytes < WINDOW_BYTES && !unsent.isEmpty()) {
            Kept next = unsent.remove();
            sent.put(next.frame.number(), next);
            sentBytes += next.bytes;
            sendIfConnected(next.frame);
        }
    }
}
