package dev.muster.internal.host.cluster;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.host.replica.Entry;
import dev.muster.internal.host.replica.Step;
import dev.muster.internal.net.transport.Clock;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.ratis.protocol.RaftPeer;
import org.jspecify.annotations.Nullable;

/** Lets any member use the leader: to ask it things, and to put rare changes in the log. It blocks, and is thread-safe. */
final class SharedLog {
    private static final long APPEND_SECONDS = 3;

    /** A follower learns of the last commit with the next heartbeat. */
    private static final long CATCH_UP_MILLIS = RaftTuning.SHORTEST_TIMEOUT_MILLIS;

    private static final long POLL_MILLIS = 5;

    private final PeerCalls calls;
    private final Map<PeerQuestion, PeerQuestion.Answerer> answerers = new ConcurrentHashMap<>();
    private volatile @Nullable Raft raft;

    SharedLog(PeerCalls calls, DataFolder folder) {
        this.calls = calls;
        answerAsLeader(PeerQuestion.APPEND, entry -> {
            if (folder.isFull()) {
                throw ClusterException.unavailable(DataFolder.FULL);
            }
            try {
                requireRaft()
                        .append(LogApplier.ANY_TERM, entry)
                        .orTimeout(APPEND_SECONDS, TimeUnit.SECONDS)
                        .join();
                return new byte[0];
            } catch (CompletionException e) {
                throw ClusterException.unavailable(Raft.NO_QUORUM);
            }
        });
    }

    void begin(Raft started) {
        raft = started;
    }

    void answerAlways(PeerQuestion question, PeerQuestion.Answerer answerer) {
        answerers.put(question, answerer);
    }

    void answerAsLeader(PeerQuestion question, PeerQuestion.Answerer answerer) {
        answerers.put(question, detail -> {
            if (requireRaft().leadingTerm() < 0) {
                throw ClusterException.unavailable("the leader is changing");
            }
            byte[] answer = answerer.answer(detail);
            long applied = requireRaft().appliedIndex();
            return StateWriter.toBytes(out -> out.number(applied).bytes(answer));
        });
    }

    byte[] answer(byte[] asked) {
        return PeerCalls.answer(asked, answerers);
    }

    /** @param catchesUp whether to return only once this member has applied all that the leader had */
    byte[] askLeader(PeerQuestion question, byte[] detail, boolean catchesUp) throws ClusterException {
        Raft own = requireRaft();
        RaftPeer leader = own.leader();
        if (leader == null) {
            throw ClusterException.unavailable(Raft.NO_QUORUM);
        }
        StateReader in = new StateReader(
                leader.getId().equals(own.id())
                        ? Objects.requireNonNull(answerers.get(question)).answer(detail)
                        : calls.ask(leader.getAddress(), own.group(), question, detail));
        long applied = in.number();
        long deadline = Clock.nowMillis() + CATCH_UP_MILLIS;
        while (catchesUp && own.appliedIndex() < applied) {
            if (Clock.nowMillis() > deadline) {
                throw ClusterException.unavailable("this member is catching up");
            }
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(POLL_MILLIS));
        }
        return in.bytes();
    }

    /** Returns once this member has applied them. If it throws, they may be applied all the same. */
    void append(Step... steps) throws ClusterException {
        append(Entry.of(List.of(steps)));
    }

    void append(Entry entry) throws ClusterException {
        askLeader(PeerQuestion.APPEND, entry.toBytes(), true);
    }

    void catchUp() throws ClusterException {
        askLeader(PeerQuestion.STATUS, new byte[0], true);
    }

    private Raft requireRaft() throws ClusterException {
        Raft own = raft;
        if (own == null) {
            throw ClusterException.unavailable(Raft.NO_QUORUM);
        }
        return own;
    }
}
