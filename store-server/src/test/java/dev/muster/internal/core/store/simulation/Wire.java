package dev.muster.internal.core.store.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.testing.Driver;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Random;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** The simulated clock and network. One connection keeps its order; different ones overtake each other. */
final class Wire {
    static final int MOST_LATENCY_MILLIS = 4;

    final List<Connection> connections = new ArrayList<>();
    private final PriorityQueue<Event> events =
            new PriorityQueue<>(Comparator.comparingLong(Event::atMillis).thenComparingLong(Event::order));
    private final Driver driver;
    private final Random chance;
    private final Consumer<String> trace;
    private long nowMillis;
    private long scheduled;

    private record Event(long atMillis, long order, Runnable action) {}

    Wire(Driver driver, Random chance, Consumer<String> trace) {
        this.driver = driver;
        this.chance = chance;
        this.trace = trace;
    }

    long nowMillis() {
        return nowMillis;
    }

    void after(long millis, Runnable action) {
        events.add(new Event(nowMillis + millis, scheduled++, action));
    }

    /** Returns whether the condition came true in time. */
    boolean runUntil(BooleanSupplier condition, long mostMillis) {
        long end = nowMillis + mostMillis;
        while (!condition.getAsBoolean()) {
            long nextEvent = events.isEmpty() ? Long.MAX_VALUE : events.peek().atMillis();
            long next = Math.min(nextEvent, driver.store().nextDeadlineMillis());
            nowMillis = Math.max(nowMillis, Math.min(next, end));
            driver.advanceTo(nowMillis);
            if (next > end) {
                return false;
            } else if (next == nextEvent) {
                events.remove().action().run();
            }
        }
        return true;
    }

    void runFor(long millis) {
        runUntil(() -> false, millis);
    }

    final class Connection implements Driver.Listener {
        final int port = connections.size();
        final Rank owner;
        /** As the server sees it. */
        boolean gone;
        /** As the client sees it. */
        boolean closed;
        /** Runs once, when the server sends its next reply. */
        Runnable onAnswer = () -> {};

        private final String address;
        private final boolean before22;
        private final List<Runnable> whenGone = new ArrayList<>();
        private long id;
        private Consumer<Reply> onReply;
        private long lastArrivalMillis;
        private int replies;

        Connection(Rank owner, String address, boolean before22) {
            this.owner = owner;
            this.address = address;
            this.before22 = before22;
            connections.add(this);
        }

        void request(Request request, Runnable onArrival, Consumer<Reply> answer) {
            if (answer != null) {
                onReply = answer;
            }
            toServer(0, () -> {
                if (id == 0) {
                    id = driver.connect(address, port, this);
                    if (!before22) {
                        driver.send(id, new Request.Validate());
                    }
                }
                log(request);
                onArrival.run();
                driver.send(id, request);
            });
        }

        void close(long delayMillis) {
            if (!closed) {
                closed = true;
                // One that has only greeted would pass for an idle clone, through which its rank goes on.
                toServer(replies > 1 || !owner.attempt.plan.sendsPid() ? delayMillis : 0, () -> {
                    leave("closed");
                    if (id != 0) {
                        driver.disconnect(id);
                    }
                });
            }
        }

        void whenGone(Runnable action) {
            whenGone.add(action);
        }

        @Override
        public void replied(Reply reply) {
            log(reply);
            replies++;
            onAnswer.run();
            onAnswer = () -> {};
            after(chance.nextInt(MOST_LATENCY_MILLIS), () -> {
                if (!closed) {
                    onReply.accept(reply);
                }
            });
        }

        @Override
        public void closed(Refusal reason) {
            assertThat(reason).as("no limit is near").isNull();
            leave("fenced");
            after(1, owner::fenced);
        }

        private void leave(String how) {
            log(how);
            gone = true;
            whenGone.forEach(Runnable::run);
        }

        private void toServer(long delayMillis, Runnable arrival) {
            long at = nowMillis + delayMillis + chance.nextInt(MOST_LATENCY_MILLIS);
            lastArrivalMillis = Math.max(lastArrivalMillis, at);
            after(lastArrivalMillis - nowMillis, () -> {
                if (!gone) {
                    arrival.run();
                }
            });
        }

        private void log(Object what) {
            if (trace != null) {
                trace.accept(nowMillis + " ms, " + owner + " on " + port + ": " + what);
            }
        }
    }
}
