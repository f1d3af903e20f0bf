package dev.muster.internal.host.replica;

import dev.muster.internal.core.declared.Agent;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.Introductions;
import dev.muster.protocol.Blob;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** What every member knows of one resumable link: how far its frames have been applied, and what its agent is owed. */
final class LinkState {
    /** Beyond one for each stream. An agent that acknowledges nothing must not fill every member's memory. */
    private static final int MOST_OWED = 65_536;

    /** One connection inside the link. Reads may be logged later than other streams' frames, so each counts for itself. */
    static final class Lane {
        final LinkState link;
        final int stream;
        final long connection;
        private final List<Blob> pieces = new ArrayList<>(0);
        private long lastNumber;
        private long pieceBytes;

        private Lane(LinkState link, int stream, long connection) {
            this.link = link;
            this.stream = stream;
            this.connection = connection;
        }

        boolean hasApplied(long number) {
            return number <= lastNumber;
        }

        void add(long number, Blob piece) {
            lastNumber = number;
            pieces.add(piece);
            pieceBytes += piece.length();
        }

        /** Those of a request that is not whole yet. */
        long pieceBytes() {
            return pieceBytes;
        }

        List<Blob> takePieces() {
            List<Blob> all = List.copyOf(pieces);
            pieces.clear();
            pieceBytes = 0;
            return all;
        }
    }

    private final long id;
    private final String job;
    private final Agent agent;
    private final long openedAtMillis;
    private final Map<Integer, Lane> lanes = new LinkedHashMap<>();
    private final ArrayDeque<Output> owed = new ArrayDeque<>();
    private final Introductions introductions = new Introductions();
    private long lastApplied;
    private long lastOutput;
    private boolean absent;

    LinkState(long id, String job, Agent agent, long openedAtMillis) {
        this.id = id;
        this.job = job;
        this.agent = agent;
        this.openedAtMillis = openedAtMillis;
    }

    long id() {
        return id;
    }

    String job() {
        return job;
    }

    Agent agent() {
        return agent;
    }

    long openedAtMillis() {
        return openedAtMillis;
    }

    Worker worker() {
        return new Worker(agent.address(), 0, null, null, agent.host());
    }

    boolean isAbsent() {
        return absent;
    }

    void setAbsent(boolean isAbsent) {
        absent = isAbsent;
    }

    /** For any frame but a request. Returns false if it has been applied before. */
    boolean advanceTo(long number) {
        boolean isNew = number > lastApplied;
        lastApplied = Math.max(lastApplied, number);
        return isNew;
    }

    /** Throws if the agent has broken the protocol. */
    void hear(Statement statement) {
        introductions.hear(statement);
    }

    /** Throws if the agent has broken the protocol. */
    Lane open(Frame.Open open, long connection) {
        introductions.open(open);
        return add(open.stream(), connection);
    }

    /** Null once it has closed, though its frames may still be on their way. */
    @Nullable
    Lane lane(int stream) {
        return lanes.get(stream);
    }

    List<Lane> lanes() {
        return List.copyOf(lanes.values());
    }

    void remove(Lane lane) {
        lanes.remove(lane.stream);
    }

    Output owe(LongFunction<Output> numbered) {
        Output output = numbered.apply(++lastOutput);
        owed.add(output);
        return output;
    }

    List<Output> owed() {
        return List.copyOf(owed);
    }

    boolean isOwedTooMuch() {
        return owed.size() > MOST_OWED + lanes.size();
    }

    void delivered(long number) {
        while (!owed.isEmpty() && owed.element().number() <= number) {
            owed.remove();
        }
    }

    private Lane add(int stream, long connection) {
        Lane lane = new Lane(this, stream, connection);
        lanes.put(stream, lane);
        return lane;
    }

    void writeTo(StateWriter out) {
        out.number(id)
                .text(job)
                .number(agent.id())
                .text(agent.address())
                .unicode(agent.host())
                .number(openedAtMillis);
        out.number(lastApplied).number(lastOutput);
        introductions.writeTo(out);
        out.flag(absent);
        out.each(
                lanes.values(),
                lane -> out.number(lane.stream)
                        .number(lane.connection)
                        .each(lane.pieces, piece -> out.bytes(piece.toByteArray()))
                        .number(lane.lastNumber));
        out.each(owed, output -> output.writeTo(out));
    }

    LinkState(StateReader in) {
        this(in.number(), in.text(), new Agent(in.integer(), in.text(), in.unicode()), in.number());
        lastApplied = in.number();
        lastOutput = in.number();
        introductions.readFrom(in);
        absent = in.flag();
        in.each(() -> {
            Lane lane = add(in.integer(), in.number());
            in.each(() -> lane.add(0, Blob.of(in.bytes())));
            lane.lastNumber = in.number();
        });
        in.each(() -> owed.add(Output.read(in)));
    }
}
