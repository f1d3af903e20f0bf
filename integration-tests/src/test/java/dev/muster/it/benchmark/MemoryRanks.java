package dev.muster.it.benchmark;

import dev.muster.internal.node.link.SimulatedAgents;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Ranks that reach their agents through memory, as one process cannot hold so many sockets. They run on the agents' thread. */
final class MemoryRanks {
    /** The agents' thread looks at its links between so many ranks. */
    private static final int RANKS_PER_TASK = 32 * SimulatedAgents.RANKS_PER_AGENT;

    private final SimulatedAgents agents;
    private final List<Rank> ranks = new ArrayList<>();
    private CompletableFuture<Void> step = new CompletableFuture<>();
    private int busy;

    private final class Rank extends EmbeddedChannel {
        final Script script;

        Rank(int number) {
            script = new Script(number);
        }

        void play(List<Exchange> exchanges) {
            script.begin(exchanges);
            advance();
        }

        void advance() {
            for (ByteBuffer request = script.next(); request != null; request = script.next()) {
                if (request.hasRemaining()) {
                    pipeline().fireChannelRead(Unpooled.wrappedBuffer(request));
                }
                if (script.awaitsReply()) {
                    return;
                }
            }
            if (--busy == 0) {
                step.complete(null);
            }
        }

        @Override
        protected void handleOutboundMessage(Object message) {
            // As over a socket, the agent finishes what it is doing first.
            agents.loop().execute(() -> receive((ByteBuf) message));
        }

        private void receive(ByteBuf bytes) {
            try {
                if (!isOpen()) {
                    throw script.fault("the server closed the connection");
                } else if (script.accept(bytes.nioBuffer())) {
                    advance();
                }
            } catch (ProtocolException | IllegalStateException e) {
                step.completeExceptionally(e);
            } finally {
                bytes.release();
            }
        }
    }

    MemoryRanks(SimulatedAgents agents) {
        this.agents = agents;
        for (int rank = 0; rank < agents.size(); rank++) {
            ranks.add(new Rank(rank));
        }
    }

    /** Declares every rank, and plays its script to the end once it is let in. */
    void connect(IntFunction<List<Exchange>> scripts) throws IOException, InterruptedException {
        await(0, ranks.size(), number -> {
            Rank rank = ranks.get(number);
            agents.declare(number, rank).whenComplete((ready, failure) -> {
                if (failure == null) {
                    rank.play(scripts.apply(number));
                } else {
                    step.completeExceptionally(failure);
                }
            });
        });
    }

    /** Plays the scripts of the ranks from one number up to another, to the end. */
    void play(int from, int to, IntFunction<List<Exchange>> scripts) throws IOException, InterruptedException {
        await(from, to, number -> ranks.get(number).play(scripts.apply(number)));
    }

    /** As {@link #play} for all, with rank 0 last, so that the others are listening for what it causes. */
    void playTogether(IntFunction<List<Exchange>> scripts) throws IOException, InterruptedException {
        int last = ranks.size() - 1;
        await(0, ranks.size(), place -> ranks.get(last - place).play(scripts.apply(last - place)));
    }

    private void await(int from, int to, IntConsumer start) throws IOException, InterruptedException {
        agents.await(() -> {
            step = new CompletableFuture<>();
            busy = to - from;
            startSome(from, to, start);
            return step;
        });
    }

    private void startSome(int from, int to, IntConsumer start) {
        int end = Math.min(to, from + RANKS_PER_TASK);
        IntStream.range(from, end).forEach(start);
        if (end < to) {
            // A task that was merely queued would run before the loop next looks at its sockets.
            agents.loop().schedule(() -> startSome(end, to, start), 1, TimeUnit.MICROSECONDS);
        }
    }
}
