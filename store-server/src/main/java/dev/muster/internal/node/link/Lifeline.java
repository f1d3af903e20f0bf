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
    private final Survival survival;
    private @Nullable FramePipe pipe;

    /** Rises with each attempt, so that a late answer to an earlier one is not taken. */
    private int attempts;

    private boolean isDialling;
    private long dialAtMillis;
    private boolean wasClosedByServer;

    Lifeline(Dialer dialer, String job, long link, Survival survival) {
        this.dialer = dialer;
        this.job = job;
        this.link = link;
        this.survival = survival;
    }

    /** This server has just taken the link, and knows nothing of an earlier lifeline. */
    void moveTo(Dialer.Dialed server) {
        FramePipe old = pipe;
        pipe = null;
        if (old != null) {
            old.write(new Frame.Goodbye());
            old.finish();
        }
        attempts++;
        isDialling = false;
        wasClosedByServer = false;
        dialAtMillis = 0;
        keepUp(server);
    }

    /** Call it often, while the link is in touch with this server. */
    void keepUp(Dialer.Dialed server) {
        if (server.wantsLifeline() && pipe == null && !isDialling && Clock.nowMillis() >= dialAtMillis) {
            dial(server.server());
        }
    }

    /** Whether it was closed as only the end of the server's process closes it. */
    boolean showsServersEnd() {
        return wasClosedByServer;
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
                        survival,
                        dialed -> connected((SocketPipe) Objects.requireNonNull(dialed.pipe()), attempt),
                        failure -> isDialling &= attempt != attempts)));
    }

    private void connected(SocketPipe next, int attempt) {
        if (attempt != attempts || pipe != null) {
            next.close();
            return;
        }
        isDialling = false;
        wasClosedByServer = false;
        pipe = next;
        next.open(new FramePipe.Receiver() {
            private boolean hasHeardGoodbye;

            @Override
            public void received(Frame frame) {
                hasHeardGoodbye = true;
            }

            @Override
            public void closed(boolean wasBroken) {
                if (next.equals(pipe)) {
                    pipe = null;
                    wasClosedByServer = !wasBroken && !hasHeardGoodbye;
                }
            }

            @Override
            public void failed(Throwable cause) {
                next.reset();
            }
        });
        next.write(new Frame.Lifeline(link, next.localPort()));
    }
}
