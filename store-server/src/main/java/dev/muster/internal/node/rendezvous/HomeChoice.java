package dev.muster.internal.node.rendezvous;

import dev.muster.internal.node.link.Place;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/**
 * With a server, a rendezvous is kept there only if it spans commands. Which it does shows as its ranks come, and until
 * then those of this command wait with their host.
 */
final class HomeChoice {
    private final Place onServer;
    private final boolean isSafeInAgent;
    private final int worldSize;
    private final Set<Integer> ranksHere = new HashSet<>();
    private final Set<StoreAttempt> waiting = new HashSet<>();
    private final CompletableFuture<Boolean> staysInAgent = new CompletableFuture<>();

    /** @param isSafeInAgent whether ranks of other commands would still find it here, were any to come later */
    HomeChoice(Place onServer, boolean isSafeInAgent, int hostsRank, int worldSize) {
        this.onServer = onServer;
        this.isSafeInAgent = isSafeInAgent;
        this.worldSize = worldSize;
        ranksHere.add(hostsRank);
    }

    /** Where the ranks are shown meanwhile. */
    Place onServer() {
        return onServer;
    }

    CompletableFuture<Boolean> staysInAgent() {
        return staysInAgent;
    }

    boolean isMade() {
        return staysInAgent.isDone();
    }

    void rankCame(StoreAttempt rank) {
        waiting.add(rank);
        if (rank.request().size() == worldSize) {
            ranksHere.add(rank.request().rank());
        }
        if (ranksHere.size() == worldSize) {
            stayInAgent();
        }
    }

    void spansCommands() {
        staysInAgent.complete(false);
    }

    /** Someone needs the store before all ranks have come. */
    void cannotWait() {
        if (isSafeInAgent) {
            stayInAgent();
        } else {
            spansCommands();
        }
    }

    void stayInAgent() {
        if (!isMade()) {
            waiting.forEach(StoreAttempt::withdraw);
            staysInAgent.complete(true);
        }
    }
}
