package dev.muster.internal.host.replica;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FrameCodec;
import dev.muster.internal.net.link.Resumption;
import dev.muster.internal.net.link.Survival;
import dev.muster.internal.net.link.WholeRequests;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A real {@link Resumption} on connections whose frames move only when they are told to. */
final class SimulatedAgent {
    /** Longer than the server would wait by itself. */
    static final long GIVE_UP_AFTER_MILLIS = 2 * SimulatedCluster.DEAD_AFTER_MILLIS;

    /** Frames that are not replies, each as it was delivered. */
    final List<Frame> heard = new ArrayList<>();

    /** The last is the present one. The server may still read the others. */
    final List<Connection> connections = new ArrayList<>();

    private final SimulatedCluster cluster;
    private final String job;
    private final Resumption resumption;
    private final Map<Integer, ByteBuf> replies = new HashMap<>();
    private final Set<Integer> held = new HashSet<>();
    private int lastDeclaration;
    private int lastStream;

    final class Connection implements LinkSession.Wire {
        final ArrayDeque<byte[]> up = new ArrayDeque<>();
        final ArrayDeque<byte[]> down = new ArrayDeque<>();
        private Sequencer sequencer;
        private LinkSession session;
        private boolean closedByServer;
        private boolean closedByAgent;

        /** Returns whether there was a frame. */
        boolean deliverUp(boolean repeats) {
            if (up.isEmpty() || closedByServer) {
                return false;
            }
            Frame frame = FrameCodec.fromBytes(up.remove());
            if (frame instanceof Frame.Resume resume) {
                sequencer = cluster.sequencer;
                session = sequencer.attach(job, "10.0.0.1", resume, Survival.OUTAGES, this);
                return true;
            }
            for (int times = repeats ? 2 : 1; times > 0; times--) {
                if (!sequencer.hear(session, frame)) {
                    throw new AssertionError("the server refused " + frame);
                }
            }
            return true;
        }

        boolean deliverDown(boolean repeats) {
            if (down.isEmpty() || closedByAgent) {
                return false;
            }
            Frame frame = FrameCodec.fromBytes(down.remove());
            resumption.heard(frame);
            if (repeats
                    && (frame instanceof Frame.Numbered
                            || frame instanceof Frame.Ack
                            || (frame instanceof Frame.ReplyPart part && part.last()))) {
                resumption.heard(frame);
            }
            resumption.acknowledge();
            sequencer.flush(session);
            return true;
        }

        /** What the server had not read is lost. */
        void endAtServer() {
            closedByServer = true;
            if (session != null) {
                sequencer.detach(session, true);
            }
        }

        boolean isOver() {
            return closedByServer && (closedByAgent || down.isEmpty());
        }

        @Override
        public boolean hasRoom() {
            return down.size() < 4;
        }

        @Override
        public void write(Frame frame) {
            down.add(FrameCodec.toBytes(frame));
        }

        @Override
        public void dismiss(String reason) {
            write(new Frame.Farewell(reason));
        }

        @Override
        public void setReading(boolean reading) {}

        @Override
        public void overflowed() {}

        @Override
        public void joined(long openedAtMillis) {}

        @Override
        public void asked(Frame.Explain question) {
            sequencer.post(session, new Frame.Explanation(question.question(), ""));
        }

        @Override
        public void close() {
            closedByServer = true;
        }
    }

    SimulatedAgent(SimulatedCluster cluster, String job, long link) {
        this(cluster, job, link, false);
    }

    SimulatedAgent(SimulatedCluster cluster, String job, long link, boolean keepsCopies) {
        this.cluster = cluster;
        this.job = job;
        this.resumption =
                new Resumption(link, new Frame.Hello("node-" + link, -1, keepsCopies, GIVE_UP_AFTER_MILLIS), frame -> {
                    if (frame instanceof Frame.ReplyPart data) {
                        repliesOf(data.stream()).writeBytes(data.bytes().toByteArray());
                    } else {
                        heard.add(frame);
                    }
                });
        reconnect();
    }

    /** What the agent had not read is lost. What it had sent may still arrive. */
    void reconnect() {
        connections.forEach(old -> old.closedByAgent = true);
        connections.removeIf(Connection::isOver);
        Connection next = new Connection();
        connections.add(next);
        resumption.connected(frame -> next.up.add(FrameCodec.toBytes(frame)));
    }

    Connection connection() {
        return connections.get(connections.size() - 1);
    }

    /** Returns whether anything moved. */
    boolean exchange() {
        return connection().deliverUp(false) || connection().deliverDown(false);
    }

    void send(Frame frame) {
        resumption.send(frame, () -> {});
    }

    /** Returns the stream of a new rank, whose declaration has the same number. */
    int join(int rank, int worldSize) {
        return join("node:1", rank, worldSize);
    }

    int join(String endpoint, int rank, int worldSize) {
        lastDeclaration++;
        send(new Frame.Say(new Statement.Declare(
                lastDeclaration,
                new Declaration(
                        Declaration.Role.RANK,
                        new Declaration.Address(endpoint, ""),
                        Declaration.Hosting.HOSTED_ELSEWHERE,
                        rank,
                        worldSize,
                        lastDeclaration,
                        100 + rank,
                        false,
                        "",
                        Declaration.Expectation.NONE))));
        send(new Frame.Open(++lastStream, lastDeclaration));
        request(lastStream, new Request.Validate());
        return lastStream;
    }

    /** As the real agent, it may send nothing on a stream that is held. */
    boolean isHeld(int stream) {
        return held.contains(stream);
    }

    void request(int stream, Request request) {
        if (WholeRequests.hasReply(request) ? !held.add(stream) : isHeld(stream)) {
            throw new AssertionError("stream " + stream + " is held");
        }
        for (Frame.RequestPart part : WholeRequests.split(stream, request)) {
            boolean frees = part.part() != Frame.Part.MORE && WholeRequests.hasReply(request);
            resumption.send(part, frees ? () -> held.remove(stream) : () -> {});
        }
    }

    /** The bytes that the stream's client has not read. */
    ByteBuf repliesOf(int stream) {
        return replies.computeIfAbsent(stream, unused -> Unpooled.buffer());
    }
}
