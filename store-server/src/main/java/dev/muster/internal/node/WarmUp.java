package dev.muster.internal.node;

import dev.muster.internal.node.hook.StandInHook;
import dev.muster.internal.node.link.MemoryHost;
import dev.muster.internal.node.link.SimulatedAgents;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Runs the code that an init needs while the command is still importing PyTorch, so that the JVM has compiled it when the
 * ranks come. It leaves no trace: its ranks use a scratch store in memory, and the hook's socket answers their calls as it
 * does any stranger's.
 */
final class WarmUp {
    private static final int RANKS = SimulatedAgents.RANKS_PER_AGENT;
    /** The default is enough for the JVM to find the common code hot. More would cost CPU and gain little. */
    private static final int ROUNDS = Integer.getInteger("muster.warmUpRounds", 6);

    private volatile boolean isStopped;

    /** It has a thread of its own, and fails without a word. */
    void start(Supplier<MemoryHost> scratch, String socketName) {
        if (ROUNDS <= 0) {
            return;
        }
        Runnable quietly = () -> {
            try {
                run(scratch.get(), socketName);
            } catch (IOException | InterruptedException | RuntimeException | OutOfMemoryError e) {
                // The command has ended, or there is no room for a thread or a socket. An init would only be slower.
            }
        };
        Thread thread = new Thread(quietly, "warm-up");
        thread.setDaemon(true);
        try {
            thread.start();
        } catch (OutOfMemoryError noThreadLeft) {
            // As above.
        }
    }

    /** It ends after the step that is under way. */
    void stop() {
        isStopped = true;
    }

    /** Shuts the host's loop down at the end. */
    void run(MemoryHost scratch, String socketName) throws IOException, InterruptedException {
        try (SimulatedAgents agents = new SimulatedAgents(scratch, RANKS)) {
            for (int round = 0; round < ROUNDS && !isStopped; round++) {
                agents.await(() -> CompletableFuture.allOf(IntStream.range(0, RANKS)
                        .mapToObj(rank -> callAgent(new StandInHook(agents.loop(), socketName, rank)))
                        .toArray(CompletableFuture[]::new)));
                if (!isStopped) {
                    agents.playJob();
                }
            }
        }
    }

    private static CompletableFuture<?> callAgent(StandInHook hook) {
        return hook.position(-1)
                .thenCompose(done -> hook.declare(RANKS, 0))
                .thenCompose(done -> hook.position(1))
                .thenCompose(done -> hook.await(1));
    }
}
