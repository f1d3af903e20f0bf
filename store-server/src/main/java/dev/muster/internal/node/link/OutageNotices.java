package dev.muster.internal.node.link;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.explain.diagnosis.Phrases;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Consumer;

/** Tells the user why requests wait, and when they go on: once for the node, however many links it has. */
final class OutageNotices {
    private static final long BETWEEN_LINES_MILLIS = 3000;
    private static final int MOST_PEERS = 64;

    private final Consumer<String> say;
    private final Duration giveUpAfter;
    private final Set<Object> waiting = new HashSet<>();
    private final Set<String> silentPeers = Recent.set(MOST_PEERS);
    private String said = "";
    private long quietUntilMillis;

    OutageNotices(Consumer<String> say, Duration giveUpAfter) {
        this.say = say;
        this.giveUpAfter = giveUpAfter;
    }

    void waits(Object link, String reasons, long nowMillis) {
        waiting.add(link);
        if (nowMillis >= quietUntilMillis && !reasons.equals(said)) {
            said = reasons;
            quietUntilMillis = nowMillis + BETWEEN_LINES_MILLIS;
            say.accept("this node has no server, so its requests wait, for up to "
                    + Phrases.duration(giveUpAfter.toMillis()) + ": " + reasons);
        }
    }

    void resumed(Object link, String server, long afterMillis) {
        if (waiting.equals(Set.of(link)) && !said.isEmpty()) {
            say.accept("the server at " + server + " serves this node again, after " + Phrases.duration(afterMillis)
                    + ". No request was lost.");
        }
        forget(link);
    }

    void peerIsSilent(String host, Duration patience) {
        if (silentPeers.add(host)) {
            say.accept(host + ", which serves this job, does not answer. It may have lost its power or its network."
                    + " This node waits for it for up to " + Phrases.duration(patience.toMillis())
                    + " (--give-up-after), and ends no hang meanwhile.");
        }
    }

    void peerAnswers(String host) {
        if (silentPeers.remove(host)) {
            say.accept(host + " answers again.");
        }
    }

    void forget(Object link) {
        waiting.remove(link);
        if (waiting.isEmpty()) {
            said = "";
        }
    }
}
