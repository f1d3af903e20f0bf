package dev.muster.internal.node.link;

import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.link.SocketPipe;
import dev.muster.internal.net.link.Survival;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.transport.PeerAddress;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Keeps a link's {@linkplain Frame.Lifeline lifeline} open to the server that has the link. The agent's loop owns it. */
final class Lifeline {
    private static final long BETWEEN_ATTEMPTS_MILLIS = 1000;

    private final Dialer dialer;
    private final String job;
    private final long link;
    private @Nullable FramePipe pipe;

    /** Rises with each attempt, so that a late answer to an earlier one is not taken. */
    private int attempts;

    private boolean isDialling;
    private long dialAtMillis;

    Lifeline(Dialer dialer, String job, long link) {
        this.dialer = dialer;
        this.job = job;
        this.link = link;
    }

    /** This server has just taken the link, and knows nothing of an earlier lifeline. */
    void moveTo(String server) {
        FramePipe old = pipe;
        pipe = null;
        if (old != null) {
            old.write(new Frame.Goodbye());
            old.finish();
        }
        dial(server);
    }

    /** Call it often, while the link is in touch with this server. */
    void keepUp(String server) {
        if (pipe == null && !isDialling && Clock.nowMillis() >= dialAtMillis) {
            dial(server);
        }
    }

    /** The server takes this for the agent's end, and stops waiting for it. */
    void close() {
        attempts++;
        if (pipe != null) {
            pipe.close();
        }
    }

    private void dial(String server) {
        int attempt = ++attempts;
        isDialling = true;
        dialAtMillis = Clock.nowMillis() + BETWEEN_ATTEMPTS_MILLIS;
        // A name may stand for every member of a cluster, and only the leader takes the connection.
        dialer.lookUp(List.of(PeerAddress.parse(server).unresolved()))
                .thenAccept(addresses -> addresses.forEach(address -> dialer.redial(
                        address,
                        job,
                        Survival.OUTAGES,
                        dialed -> connected((SocketPipe) Objects.requireNonNull(dialed.pipe()), attempt),
                        failure -> isDialling &= attempt != attempts)));
    }

    private void connected(SocketPipe next, int attempt) {
        if (attempt != attempts || pipe != null) {
            next.close();
            return;
        }
        isDialling = false;
        pipe = next;
        next.open(new FramePipe.Receiver() {
            @Override
            public void received(Frame frame) {}

            @Override
            public void closed(boolean wasBroken) {
                pipe = next.equals(pipe) ? null : pipe;
            }

            @Override
            public void failed(Throwable cause) {
                next.close();
            }
        });
        next.write(new Frame.Lifeline(link, next.localPort()));
    }
}
