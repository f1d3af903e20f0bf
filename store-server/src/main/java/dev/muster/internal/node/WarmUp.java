package dev.muster.internal.node;

import dev.muster.internal.node.hook.StandInHook;
import dev.muster.internal.node.link.EmbeddedHost;
import dev.muster.internal.node.link.SimulatedAgents;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.stream.IntStream;

/**
 * Runs the code that an init needs while the command is still importing PyTorch, so that the JVM has compiled it when the
 * ranks come. It leaves no trace: its ranks use a scratch store in memory, and the hook's socket answers their calls as it
 * does any stranger's.
 */
final class WarmUp {
    private static final int RANKS = SimulatedAgents.RANKS_PER_AGENT;
    private static final int ROUNDS = 6;

    private volatile boolean isStopped;

    void start(EmbeddedHost embedded, String socketName) {
        Thread thread = new Thread(() -> run(embedded, socketName), "warm-up");
        thread.setDaemon(true);
        try {
            thread.start();
        } catch (OutOfMemoryError noThreadLeft) {
            // The first init is only slower.
        }
    }

    /** It ends after the step that is under way. */
    void stop() {
        isStopped = true;
    }

    private void run(EmbeddedHost embedded, String socketName) {
        try (SimulatedAgents agents = new SimulatedAgents(embedded.startScratchHost(), RANKS)) {
            for (int round = 0; round < ROUNDS && !isStopped; round++) {
                agents.await(() -> CompletableFuture.allOf(IntStream.range(0, RANKS)
                        .mapToObj(rank -> callAgent(new StandInHook(agents.loop(), socketName, rank)))
                        .toArray(CompletableFuture[]::new)));
                if (!isStopped) {
                    agents.playJob();
                }
            }
        } catch (IOException | InterruptedException | RejectedExecutionException | OutOfMemoryError e) {
            // The socket has closed with the command's end, or there is no room for a thread.
        }
    }

    private static CompletableFuture<?> callAgent(StandInHook hook) {
        return hook.position(-1)
                .thenCompose(done -> hook.declare(RANKS, 0))
                .thenCompose(done -> hook.position(1))
                .thenCompose(done -> hook.await(1));
    }
}
