package dev.muster.internal.runs.simulation;

import dev.muster.internal.limits.RefusedException;
import dev.muster.internal.runs.Link;
import dev.muster.internal.runs.Session;
import dev.muster.internal.runs.Store;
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
    private final Store store;
    private final Random chance;
    private final Consumer<String> trace;
    private long nowMillis;
    private long scheduled;

    private record Event(long atMillis, long order, Runnable action) {}

    Wire(Store store, Random chance, Consumer<String> trace) {
        this.store = store;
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
            long next = Math.min(nextEvent, store.nextDeadlineMillis());
            nowMillis = Math.max(nowMillis, Math.min(next, end));
            store.advanceTo(nowMillis);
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

    final class Connection implements Link {
        final int port = connections.size();
        final Rank owner;
        /** As the server sees it. */
        boolean gone;
        /** As the client sees it. */
        boolean closed;
        /** Runs once, when the server sends its next reply. */
        Runnable onAnswer = () -> {};

        private final Session.Origin origin;
        private final List<Runnable> whenGone = new ArrayList<>();
        private Session session;
        private Consumer<Reply> onReply;
        private long lastArrivalMillis;

        Connection(Rank owner, String address, boolean before22) {
            this.owner = owner;
            this.origin = new Session.Origin(address, port, before22);
            connections.add(this);
        }

        void request(Request request, Runnable onArrival, Consumer<Reply> answer) {
            if (answer != null) {
                onReply = answer;
            }
            toServer(0, () -> {
                if (session == null) {
                    session = store.connect(this, origin);
                }
                log(request);
                onArrival.run();
                store.handle(session, request);
            });
        }

        void close(long delayMillis) {
            if (!closed) {
                closed = true;
                toServer(delayMillis, () -> {
                    leave("closed");
                    if (session != null) {
                        store.disconnect(session);
                    }
                });
            }
        }

        void whenGone(Runnable action) {
            whenGone.add(action);
        }

        @Override
        public void send(Reply reply) {
            log(reply);
            onAnswer.run();
            onAnswer = () -> {};
            after(chance.nextInt(MOST_LATENCY_MILLIS), () -> {
                if (!closed) {
                    onReply.accept(reply);
                }
            });
        }

        @Override
        public void fence() {
            leave("fenced");
            after(1, owner::fenced);
        }

        @Override
        public void refuse(RefusedException why) {
            throw new AssertionError("no limit is near, but " + owner + " was refused: " + why.detail());
        }

        @Override
        public String serverAddress() {
            return "10.0.0.1";
        }

        @Override
        public int serverPort() {
            return 29500;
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
