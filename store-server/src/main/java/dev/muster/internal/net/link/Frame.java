package dev.muster.internal.net.link;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.explain.positions.Contexts;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Pace;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.protocol.Blob;
import dev.muster.protocol.RequestDecoder;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One message on a link. A stream is one TCPStore connection; the agent numbers them upwards. */
public sealed interface Frame {
    /**
     * What an agent says of itself when it links.
     *
     * @param stallAfterMillis negative to leave it to the server
     * @param keepsCopies whether it may be sent {@link Copy}, {@link Permit} and {@link Recall}
     * @param giveUpAfterMillis how long it looks for a server that it has lost; negative if it does not say
     */
    record Hello(String host, long stallAfterMillis, boolean keepsCopies, long giveUpAfterMillis) {
        public Hello(String host, long stallAfterMillis) {
            this(host, stallAfterMillis, false, -1);
        }
    }

    record Say(Statement statement) implements Frame {}

    record Tell(Notice notice) implements Frame {}

    record Open(int stream, int declaration) implements Frame {}

    record Close(int stream) implements Frame {}

    /** Asks for the present findings, then an {@link Explanation} about the rendezvous of the run, if that is not zero. */
    record Explain(int question, long run) implements Frame {}

    record Explanation(int question, String explanation) implements Frame {}

    /**
     * A finding has arisen.
     *
     * @param address null if it concerns the whole job
     * @param json as in the API
     */
    record Found(Declaration.@Nullable Address address, String json) implements Frame {}

    /** The server's last frame, when it closes the link. */
    record Farewell(String reason) implements Frame {}

    /** Whether any rank of this agent's has stalled. It is sent whenever one stalls or moves on. */
    record Stall(boolean stalled) implements Frame {}

    /** Asks for a {@link Located} for each rank, and then a {@link Surveyed}. */
    record Probe(Position.Detail detail) implements Frame {}

    /** It is also sent unasked, for a rank that leaves. */
    record Located(Position position) implements Frame {}

    /** It answers a probe too, and is sent unasked for a process that has failed. */
    record Outside(Outsider outsider) implements Frame {}

    record Surveyed() implements Frame {}

    /** Asks for a {@link Pulse}, with the haunts of these ranks over that horizon. */
    record TakePulse(Pace.Horizon horizon, List<RankId> compared) implements Frame {}

    /**
     * How an agent's ranks are getting on. An agent sends the first unasked, and one that has not is sent neither
     * {@link TakePulse} nor {@link Judged}.
     *
     * @param isStarting whether its command is to be shown in this job as one that has not reached its init
     */
    record Pulse(boolean isStarting, List<Pace> ranks) implements Frame {
        public static final int MOST_RANKS = 4096;
    }

    /** The verdict on a run, from the server; or with a run of zero, from an agent on its own command. */
    record Judged(long run, Blob verdict) implements Frame {}

    /** An agent's owner and attempt, and what ties it to its peers. It is sent whenever that changes. */
    record OwnState(Blob state) implements Frame {}

    /** How the agent and its peers stand together. It is sent whenever that changes, to an agent that has asked for it. */
    record PeersState(Blob state) implements Frame {}

    /**
     * Asks for how long a run has hung. Every agent that listens gets the answer.
     *
     * @param stallAfterMillis a shorter wait is no hang
     * @param giveUpAfterMillis for how long a silent node is taken for an outage of Muster's
     */
    record AskHang(long run, long stallAfterMillis, long giveUpAfterMillis) implements Frame {}

    /** For how long a run has hung, or zero if it has not. */
    record Hang(long run, long lastedMillis) implements Frame {}

    record Gpus(Contexts contexts) implements Frame {}

    /**
     * The agent's command has ended without success, and none of its runs shows that.
     *
     * @param error the first that one of its processes, the one with this pid, ended with; or empty
     * @param wasStopped whether a signal had told it to end
     * @param wasRestarted whether this was a later attempt's failure, and so is news even after an earlier one
     */
    record CommandFailed(int status, boolean hadRanks, int pid, String error, boolean wasStopped, boolean wasRestarted)
            implements Frame {}

    /**
     * The agent's first frame on each connection.
     *
     * @param link chosen at random, and the same on every connection
     * @param returning whether any server has taken this link before
     * @param received the highest number that it has had from the server
     */
    record Resume(long link, boolean returning, long received, Hello hello) implements Frame {}

    /**
     * The server's first frame on each connection.
     *
     * @param members the admin ports of a cluster, as HOST:PORT
     */
    record Resumed(long stallAfterMillis, RequestDecoder.Limits limits, List<String> members) implements Frame {}

    /**
     * Begins a link's second connection, on which nothing more is sent. With no unread bytes there, the end of either
     * process always closes it in good order, which no fault of the network does. A {@link Goodbye} on it says that its
     * close means nothing.
     *
     * @param port the agent's own end of it. If the server sees another, a proxy may be what closes it.
     */
    record Lifeline(long link, int port) implements Frame {}

    /** A frame that its sender keeps until it is acknowledged, and sends again on a new connection. */
    record Numbered(long number, Frame frame) implements Frame {}

    /** Everything up to this number has taken effect. */
    record Ack(long number) implements Frame {}

    /** All or part of one request, in the newest dialect. */
    record RequestPart(int stream, Part part, Blob bytes) implements Frame {}

    enum Part {
        /** More of the request follows. */
        MORE,
        LAST,
        /** A whole request that may change nothing, and so may be answered without a trace. */
        READ
    }

    /**
     * All or part of one reply. The parts follow one another directly.
     *
     * @param number the server's own; or if it is quiet, the number of the read that it answers and so acknowledges
     */
    record ReplyPart(int stream, long number, boolean quiet, boolean last, Blob bytes) implements Frame {}

    /** The client sent something that is no request, and its stream is over. */
    record Reject(int stream, Refusal reason, String detail) implements Frame {}

    /**
     * The agent will not be back. One that serves other agents says it to them, once its own ranks have ended. From a
     * server it ends only this connection, and says that the server lives on.
     */
    record Goodbye() implements Frame {}

    /** A key as it is now. The value is null if it is absent. */
    record Copy(long scope, String key, @Nullable Blob value) implements Frame {}

    /**
     * The stream has had all its replies. Until it sends more to the server, the scope's copies may answer it.
     *
     * @param position the number of its last request
     */
    record Permit(int stream, long scope, long position) implements Frame {}

    /** Every copy is void. */
    record Recall() implements Frame {}
}
