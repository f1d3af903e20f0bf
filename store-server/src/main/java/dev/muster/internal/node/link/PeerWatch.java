package dev.muster.internal.node.link;

import dev.muster.internal.core.time.Timers;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.transport.Clock;
import io.netty.util.concurrent.Future;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/**
 * Notices that the node which serves a job has fallen silent, as after a power cut. Its connection would stay open for
 * minutes, and nobody else is there to tell the user. The agent's loop owns it.
 */
final class PeerWatch {
    private static final long WATCH_MILLIS = 500;

    private final Reconnection.Policy policy;
    private final String host;
    private final FramePipe pipe;
    private final LinkTransport.Listener listener;
    private final long patienceMillis;
    private final Future<?> watch;
    private long silentSinceMillis = Timers.NEVER;

    PeerWatch(Reconnection.Policy policy, String host, FramePipe pipe, LinkTransport.Listener listener) {
        this.policy = policy;
        this.host = host;
        this.pipe = pipe;
        this.listener = listener;
        // By then the kernel drops the connection, which cannot be made again.
        this.patienceMillis = Math.min(policy.giveUpAfter().toMillis(), Dialer.DEAD_AFTER.toMillis());
        pipe.breakAfter(Dialer.DEAD_AFTER);
        this.watch =
                policy.loop().scheduleWithFixedDelay(this::look, WATCH_MILLIS, WATCH_MILLIS, TimeUnit.MILLISECONDS);
    }

    void stop() {
        watch.cancel(false);
    }

    private void look() {
        long now = Clock.steadyMillis();
        if (!pipe.isUnanswered()) {
            if (silentSinceMillis != Timers.NEVER) {
                policy.notices().peerAnswers(host);
            }
            silentSinceMillis = Timers.NEVER;
            return;
        }
        silentSinceMillis = Math.min(silentSinceMillis, now);
        if (policy.isStopping().getAsBoolean()) {
            listener.lost("its host was not answering when this node was told to stop");
        } else if (now - silentSinceMillis >= patienceMillis) {
            listener.lost("its host has not answered for " + Phrases.duration(patienceMillis));
        } else if (listener.isAwaited()) {
            policy.notices().peerIsSilent(host, Duration.ofMillis(patienceMillis));
        }
    }
}
