package dev.muster.internal.server;

import dev.muster.internal.limits.Budget;
import dev.muster.internal.limits.Refusal;
import dev.muster.internal.limits.RefusedException;
import dev.muster.internal.link.Frame;
import dev.muster.internal.link.Link;
import dev.muster.internal.store.Loan;
import dev.muster.internal.transport.ClientSocket;
import dev.muster.protocol.Blob;
import io.netty.channel.IoEventLoop;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One TCPStore connection inside a link, which its store serves as it would a socket. The store's loop owns it. */
final class LinkStream implements ClientSocket {
    /** A byte array and its place in the queue. */
    private static final int CHUNK_OVERHEAD_BYTES = 48;

    private final int id;
    private final AgentLink link;
    private final MemoryAccount memory;
    private final ArrayDeque<byte[]> input = new ArrayDeque<>(2);
    private Runnable whenReady = () -> {};
    /** Input that is being served as it arrives, before any in the queue. */
    private byte @Nullable [] arrived;

    private int mayReceive = Link.WINDOW_BYTES;
    private int maySend = Link.WINDOW_BYTES;
    private int uncredited;
    private long position;
    private boolean wantsRoom;
    private boolean scheduled;
    private boolean endedByAgent;
    private boolean refused;
    private boolean closed;

    LinkStream(int id, AgentLink link, MemoryAccount memory) {
        this.id = id;
        this.link = link;
        this.memory = memory;
    }

    /** Throws if the agent has broken the protocol. */
    void received(byte[] bytes) {
        if (bytes.length == 0 || bytes.length > Math.min(mayReceive, Link.MOST_DATA_BYTES) || endedByAgent) {
            throw Refusal.BAD_REQUEST.because("it sent data that its stream had no room for");
        }
        mayReceive -= bytes.length;
        if (refused) {
            return;
        } else if (arrived != null || !input.isEmpty() || wantsRoom) {
            queue(bytes);
        } else {
            // What can be served at once need not be counted, so a full store can still be spoken to.
            arrived = bytes;
        }
        serve();
    }

    void credited(int bytes) {
        if (bytes <= 0 || bytes > Link.WINDOW_BYTES - maySend) {
            throw Refusal.BAD_REQUEST.because("it gave credit for bytes that were never sent");
        }
        maySend += bytes;
        serveSoon();
    }

    /** What the client wrote before it went is still served. */
    void ended() {
        endedByAgent = true;
        serve();
    }

    /** Call it once all that has been read has been answered. */
    void offer(Function<Loan.@Nullable Span, @Nullable Loan> lend) {
        if (!isEnding()) {
            link.offer(id, position, lend);
        }
    }

    /** Call it when the link has room again. */
    void serveSoon() {
        if (!scheduled && isReady()) {
            scheduled = true;
            link.later(() -> {
                scheduled = false;
                serve();
            });
        }
    }

    @Override
    public void register(IoEventLoop loop, Runnable callback) {
        whenReady = callback;
    }

    @Override
    public void watchForRoom() {
        wantsRoom = true;
        serveSoon();
    }

    @Override
    public void watchForInput() {
        wantsRoom = false;
        serveSoon();
    }

    @Override
    public int read(Memory into) {
        byte[] bytes = arrived;
        arrived = null;
        if (bytes == null) {
            bytes = input.poll();
            if (bytes == null) {
                return isEnding() ? -1 : 0;
            }
            memory.release(costOf(bytes));
        }
        into.bytes().put(0, bytes);
        position += bytes.length;
        uncredited += bytes.length;
        if (uncredited >= Link.WINDOW_BYTES / 2) {
            link.send(new Frame.Credit(id, uncredited));
            mayReceive += uncredited;
            uncredited = 0;
        }
        return bytes.length;
    }

    @Override
    public int write(Memory source, int from, int to) throws IOException {
        if (isEnding()) {
            throw new IOException("the client has gone");
        }
        int at = from;
        while (at < to && hasRoom()) {
            byte[] bytes = new byte[Math.min(to - at, Math.min(maySend, Link.MOST_DATA_BYTES))];
            source.bytes().get(at, bytes);
            link.send(new Frame.Data(id, Blob.of(bytes)));
            maySend -= bytes.length;
            at += bytes.length;
        }
        return at - from;
    }

    @Override
    public InetSocketAddress peer() {
        return link.peer();
    }

    @Override
    public InetAddress localAddress() {
        return link.localAddress();
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            input.forEach(bytes -> memory.release(costOf(bytes)));
            input.clear();
            link.streamClosed(id, !endedByAgent);
        }
    }

    /** With no room for its input the stream ends, as a socket would, and the link's other streams go on. */
    private void queue(byte[] bytes) {
        try {
            memory.reserve(costOf(bytes), Budget.Need.ORDINARY);
            input.add(bytes);
        } catch (RefusedException why) {
            link.note(why);
            refused = true;
        }
    }

    private boolean isEnding() {
        return endedByAgent || refused;
    }

    /** It goes on at once while there is input, so that a close is seen before any frame that follows it. */
    private void serve() {
        while (isReady()) {
            boolean wasPaused = wantsRoom;
            whenReady.run();
            if (wasPaused || wantsRoom) {
                break;
            }
        }
        serveSoon();
    }

    private boolean isReady() {
        return !closed && (isEnding() || (wantsRoom ? hasRoom() : arrived != null || !input.isEmpty()));
    }

    private boolean hasRoom() {
        return maySend > 0 && link.hasRoom();
    }

    private static long costOf(byte[] bytes) {
        return CHUNK_OVERHEAD_BYTES + (long) bytes.length;
    }
}
