package dev.muster.internal.host.replica;

import dev.muster.internal.core.declared.Agent;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.Rules;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.LinkNumbering;
import dev.muster.protocol.Blob;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** What every member knows of one link: how far its frames have been applied, and what its agent is owed. */
final class LinkState {
    /** How many replies it may be owed, beyond one for each stream. An agent that acknowledges nothing must not fill every member's memory. */
    private static final int MOST_OWED = 65_536;

    /** One connection inside the link. A read may be logged after later frames of other streams, so each stream keeps its own last number. */
    static final class OpenStream {
        final LinkState link;
        final int id;
        final long connection;
        private final List<Blob> pieces = new ArrayList<>(0);
        private long lastNumber;
        private long pieceBytes;

        private OpenStream(LinkState link, int id, long connection) {
            this.link = link;
            this.id = id;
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

        /** The bytes of a request that is not whole yet. */
        long pieceBytes() {
            return pieceBytes;
        }

        List<Blob> takePieces() {
            List<Blob> all = pieces.size() == 1 ? List.of(pieces.get(0)) : List.copyOf(pieces);
            pieces.clear();
            pieceBytes = 0;
            return all;
        }
    }

    private final long id;
    private final JobState job;
    private final Agent agent;
    private final long openedAtMillis;
    private final Map<Integer, OpenStream> streams = new LinkedHashMap<>();
    private final ArrayDeque<Output> owed = new ArrayDeque<>();
    private final LinkNumbering numbering = new LinkNumbering();
    private long giveUpAfterMillis = -1;
    private long lastApplied;
    private long lastOutput;
    private boolean absent;

    LinkState(long id, JobState job, Agent agent, long openedAtMillis) {
        this.id = id;
        this.job = job;
        this.agent = agent;
        this.openedAtMillis = openedAtMillis;
    }

    long id() {
        return id;
    }

    JobState job() {
        return job;
    }

    Agent agent() {
        return agent;
    }

    long openedAtMillis() {
        return openedAtMillis;
    }

    /** Negative if its agent has not said. */
    long giveUpAfterMillis() {
        return giveUpAfterMillis;
    }

    void setGiveUpAfterMillis(long millis) {
        giveUpAfterMillis = millis;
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

    /** Notes the number of any frame but a request. Returns false if that frame has been applied before. */
    boolean advanceTo(long number) {
        boolean isNew = number > lastApplied;
        lastApplied = Math.max(lastApplied, number);
        return isNew;
    }

    /** Throws if the agent has broken the protocol. */
    void hear(Statement statement) {
        numbering.hear(statement);
    }

    /** Throws if the agent has broken the protocol. */
    OpenStream open(Frame.Open open, long connection) {
        numbering.open(open);
        return add(open.stream(), connection);
    }

    /** Null once it has closed, though its frames may still be on their way. */
    @Nullable
    OpenStream stream(int id) {
        return streams.get(id);
    }

    List<OpenStream> streams() {
        return List.copyOf(streams.values());
    }

    void remove(OpenStream stream) {
        streams.remove(stream.id);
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
        return owed.size() > MOST_OWED + streams.size();
    }

    void delivered(long number) {
        while (!owed.isEmpty() && owed.element().number() <= number) {
            owed.remove();
        }
    }

    private OpenStream add(int id, long connection) {
        OpenStream stream = new OpenStream(this, id, connection);
        streams.put(id, stream);
        return stream;
    }

    void writeTo(StateWriter out) {
        out.number(id)
                .text(job.name())
                .number(agent.id())
                .text(agent.address())
                .unicode(agent.host())
                .number(openedAtMillis);
        out.number(lastApplied).number(lastOutput);
        numbering.writeTo(out);
        out.flag(absent);
        out.each(
                streams.values(),
                stream -> out.number(stream.id)
                        .number(stream.connection)
                        .each(stream.pieces, piece -> out.bytes(piece.toByteArray()))
                        .number(stream.lastNumber));
        out.each(owed, output -> output.writeTo(out));
        if (out.rules() >= Rules.THIRD) {
            out.number(giveUpAfterMillis);
        }
    }

    static LinkState read(StateReader in, JobState job) {
        long id = in.number();
        in.text(); // The job's name
        LinkState link = new LinkState(id, job, new Agent(in.integer(), in.text(), in.unicode()), in.number());
        link.readProgress(in);
        return link;
    }

    private void readProgress(StateReader in) {
        lastApplied = in.number();
        lastOutput = in.number();
        numbering.readFrom(in);
        absent = in.flag();
        in.each(() -> {
            OpenStream stream = add(in.integer(), in.number());
            in.each(() -> stream.add(0, Blob.of(in.bytes())));
            stream.lastNumber = in.number();
        });
        in.each(() -> owed.add(Output.read(in)));
        giveUpAfterMillis = in.rules() >= Rules.THIRD ? in.number() : -1;
    }
}
