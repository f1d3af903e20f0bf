package dev.muster.internal.node;

import dev.muster.internal.node.hook.StandInHook;
import dev.muster.internal.node.link.MemoryHost;
import dev.muster.internal.node.link.SimulatedAgents;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * Runs the code that an init needs while the command is still importing PyTorch, so that the JVM has compiled it when the
 * ranks come. It leaves no trace: its ranks use a scratch store in memory, and the hook's socket answers their calls as it
 * does any stranger's.
 */
final class WarmUp {
    private static final int RANKS = SimulatedAgents.RANKS_PER_AGENT;
    /** The default is enough for the JVM to find the common code hot. More would cost CPU and gain little. */
    private static final int ROUNDS = Integer.getInteger("muster.warmUpRounds", 6);

    private static final long PATIENCE_SECONDS = 5;

    private volatile boolean isStopped;

    /** It has a thread of its own, and fails without a word. */
    void start(Supplier<MemoryHost> scratch, String socketName) {
        // On one processor, all of its time would be the command's.
        if (ROUNDS <= 0 || Runtime.getRuntime().availableProcessors() == 1) {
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
                // One at a time, as the real ranks may need the file descriptors.
                for (int rank = 0; rank < RANKS && !isStopped; rank++) {
                    StandInHook hook = new StandInHook(agents.loop(), socketName, rank);
                    agents.await(() -> callAgent(hook, agents.loop()));
                }
                if (!isStopped) {
                    agents.playJob();
                }
            }
        }
    }

    private static CompletableFuture<?> callAgent(StandInHook hook, EventLoop loop) {
        CompletableFuture<?> calls = hook.position(-1)
                .thenCompose(done -> hook.declare(RANKS, 0))
                .thenCompose(done -> hook.position(1))
                .thenCompose(done -> hook.await(1));
        // An agent that is out of file descriptors accepts no call until the warm-up has given its own back.
        Future<?> patience = loop.schedule(
                () -> calls.completeExceptionally(new IOException("the agent does not answer")),
                PATIENCE_SECONDS,
                TimeUnit.SECONDS);
        return calls.whenComplete((reply, failure) -> patience.cancel(false));
    }
}
