package dev.muster.internal.node.rendezvous;

import dev.muster.internal.node.link.Place;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/**
 * Chooses whether a rendezvous is kept in this agent or on the server. It goes to the server only if its ranks come
 * from more than one command. That shows only as ranks arrive, so until then this command's ranks and their host wait.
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
