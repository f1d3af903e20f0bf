package dev.muster.internal.host.ports;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.host.shared.MemoryAccount;
import dev.muster.internal.net.link.PortProbe;
import dev.muster.internal.net.link.WholeRequests;
import dev.muster.internal.net.transport.ClientSocket;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.transport.LogLimit;
import dev.muster.internal.net.transport.LoopBuffers;
import dev.muster.protocol.BadRequestException;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Feeds one client's requests to its store, and stops reading while it is not reading its replies. */
final class Connection implements RequestDecoder.Meter {
    private static final Logger log = LoggerFactory.getLogger(Connection.class);
    private static final LogLimit FAULT_LINES = new LogLimit(log, "internal errors", 20, 60_000);
    /** Longer than TCP's shortest retransmission, so that a lost segment is not taken for silence. */
    private static final long SILENCE_MILLIS = 300;
    /** How long one connection's requests may keep the others waiting. */
    private static final long TURN_MILLIS = 4;

    private static final int REQUESTS_PER_CLOCK_READ = 8;

    private final long id;
    private final StorePort port;
    private final ClientSocket socket;
    private final LoopBuffers buffers = LoopBuffers.ofThisLoop();
    private final MemoryAccount memory;
    private final Budget.Ration ration = new Budget.Ration();
    private final RequestDecoder decoder;
    private final Outbox outbox;

    private boolean spoke;
    /** The rest of a read, if the client is not reading or has had its turn. */
    private @Nullable ByteBuf unread;

    private @Nullable Future<?> silenceTimer;
    private boolean paused;
    private boolean flushPending;
    private boolean closing;
    private boolean ended;

    Connection(long id, StorePort port, ClientSocket socket) {
        this.id = id;
        this.port = port;
        this.socket = socket;
        this.memory = port.memory();
        this.decoder = new RequestDecoder(port.requestLimits(), this);
        this.outbox = new Outbox(socket, buffers, memory, port.largeReplies());
    }

    /** Called when the socket has input or, while reading is paused, room for replies. */
    void ready() {
        takeTurn(false);
    }

    long id() {
        return id;
    }

    boolean hasSpoken() {
        return spoke;
    }

    void send(Reply reply) {
        if (closing) {
            return;
        }
        try {
            outbox.add(reply);
            flushAtEndOfEvent();
        } catch (RefusedException refused) {
            refuse(refused);
        } catch (OutOfMemoryError full) {
            fail(full);
        }
    }

    void fence() {
        closing = true;
        // Replies that it has earned go out first.
        flushAtEndOfEvent();
    }

    private void refuse(RefusedException why) {
        if (!closing) {
            port.refused(why, worker());
            fence();
        }
    }

    @Override
    public void reserve(long bytes) {
        memory.reserve(bytes, Budget.Need.ORDINARY);
    }

    @Override
    public void release(long bytes) {
        memory.release(bytes);
    }

    /** Sends what the event has caused, and then closes, pauses or resumes the connection as needed. */
    void flush() {
        flushPending = false;
        try {
            outbox.flush();
            // Also pause a client that has used up its turn. Its socket is writable, so the loop comes back to it as
            // soon as the other clients have been served.
            pause(outbox.isBlocked() || unread != null);
        } catch (RuntimeException | Error fault) {
            fail(fault);
        }
        if (closing && !ended) {
            end();
        }
    }

    private void takeTurn(boolean afterSilence) {
        try {
            long began = port.beginEvent();
            memory.beginTurn(ration, began);
            if (paused && !afterSilence) {
                resume(began);
            } else if (!read(began) && afterSilence) {
                // The socket is still empty, so the client really is silent and it was not just this loop that paused.
                handle(decoder.decodeSilence());
            }
        } catch (RuntimeException | Error fault) {
            fail(fault);
        } finally {
            port.endEvent();
        }
    }

    /** Returns whether there was anything: input, or the end. */
    private boolean read(long beganMillis) {
        ByteBuf in = buffers.read(socket);
        if (in != null && !in.isReadable()) {
            return false;
        } else if (!spoke && in != null && PortProbe.in(in) != null) {
            buffers.writeIfPossible(socket, port.answerToAgents().toBytes());
            fence();
            return true;
        }
        for (; in != null; in = buffers.read(socket)) {
            stopListeningForSilence();
            serve(in, beganMillis);
            if (in.isReadable() && !closing) {
                memory.reserve(in.readableBytes(), Budget.Need.ORDINARY);
                unread = Unpooled.wrappedBuffer(ByteBufUtil.getBytes(in));
                flushAtEndOfEvent();
            }
            // A full buffer means that more is waiting, and a request finished now need not be held half-read.
            if (in.isWritable() || closing || unread != null || isTurnOver(beganMillis)) {
                return true;
            }
        }
        fence();
        return true;
    }

    private static boolean isTurnOver(long beganMillis) {
        return Clock.nowMillis() - beganMillis > TURN_MILLIS;
    }

    private void resume(long beganMillis) {
        outbox.flush();
        flushAtEndOfEvent();
        ByteBuf rest = unread;
        if (rest != null) {
            serve(rest, beganMillis);
            if (!rest.isReadable()) {
                forgetUnread();
            }
        }
    }

    private void pause(boolean wanted) {
        if (wanted && !paused) {
            socket.watchForRoom();
        } else if (paused && !wanted) {
            socket.watchForInput();
        }
        paused = wanted;
    }

    private void flushAtEndOfEvent() {
        if (!flushPending) {
            flushPending = true;
            port.flushAtEndOfEvent(this);
        }
    }

    /** Stops early, leaving input unread, if the client is not reading or has had its turn. */
    private void serve(ByteBuf in, long beganMillis) {
        try {
            for (int served = 1; !closing && !outbox.isBlocked(); served++) {
                Request request = decoder.decode(in);
                if (request == null) {
                    listenForSilence();
                    return;
                }
                handle(request);
                boolean full = outbox.isFull();
                if (full) {
                    outbox.flush();
                }
                if (!in.isReadable()) {
                    return;
                }
                if ((full || served % REQUESTS_PER_CLOCK_READ == 0) && isTurnOver(beganMillis)) {
                    return;
                }
            }
        } catch (BadRequestException bad) {
            reject(bad);
        }
    }

    private void handle(Request request) {
        if (!spoke) {
            spoke = true;
            port.spoke();
        }
        port.receive(id, request);
    }

    private void listenForSilence() {
        if (decoder.awaitsSilence()) {
            silenceTimer = port.loop().schedule(() -> takeTurn(true), SILENCE_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private void stopListeningForSilence() {
        if (silenceTimer != null) {
            silenceTimer.cancel(false);
            silenceTimer = null;
        }
    }

    private void reject(BadRequestException bad) {
        if (bad.kind() == BadRequestException.Kind.HTTP) {
            String line = port.httpHint() + "\n";
            String response = "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\nContent-Length: " + line.length()
                    + "\r\n\r\n" + line;
            buffers.writeIfPossible(socket, response.getBytes(StandardCharsets.US_ASCII));
        }
        refuse(WholeRequests.refusalFor(bad));
    }

    private void fail(Throwable cause) {
        if (cause instanceof RefusedException refused) {
            refuse(refused);
        } else if (cause instanceof OutOfMemoryError) {
            // A heap with room may still lack one piece that is large enough.
            refuse(Refusal.SERVER_BYTES.because("Java had no room for its request; raise -Xmx"));
        } else {
            logFault(cause);
            if (!closing) {
                fence();
            }
        }
    }

    private void logFault(Throwable cause) {
        if (FAULT_LINES.allows(Clock.nowMillis())) {
            log.error("store {}: closing {} after an internal error", port.name(), worker().describe(), cause);
        }
    }

    private Worker worker() {
        InetSocketAddress peer = socket.peer();
        Worker known = port.workerOf(id);
        return known != null
                ? known
                : new Worker(NetUtil.toAddressString(peer.getAddress()), peer.getPort(), null, null);
    }

    private void forgetUnread() {
        if (unread != null) {
            memory.release(unread.capacity());
            unread = null;
        }
    }

    private void end() {
        ended = true;
        socket.close();
        stopListeningForSilence();
        decoder.close();
        outbox.discard();
        forgetUnread();
        try {
            port.disconnect(this);
        } catch (RuntimeException | Error fault) {
            // The loop has other sockets to serve.
            logFault(fault);
        }
    }
}
