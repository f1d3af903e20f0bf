package dev.muster.internal.host.cluster;

import dev.muster.internal.core.state.Rules;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.host.replica.Entry;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.net.transport.Clock;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.ratis.protocol.RaftPeer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Moves a log to this release's {@link Rules} once every member knows them. It asks the members afresh each time,
 * because until then any of them may be rolled back to its old release. Thread-safe.
 */
final class RulesAdoption {
    private static final Logger log = LoggerFactory.getLogger(RulesAdoption.class);
    private static final long ASK_EVERY_MILLIS = 1000;

    private final Raft raft;
    private final Replica replica;
    private final PeerCalls calls;
    private final SharedLog shared;
    private final Executor threads;
    private final AtomicBoolean isAsking = new AtomicBoolean();
    private volatile long askAtMillis;
    private volatile List<String> behind = List.of();

    RulesAdoption(Raft raft, Replica replica, PeerCalls calls, SharedLog shared, Executor threads) {
        this.raft = raft;
        this.replica = replica;
        this.calls = calls;
        this.shared = shared;
        this.threads = threads;
        shared.answerAlways(PeerQuestion.RULES, none -> StateWriter.toBytes(out -> out.number(Rules.NEWEST)));
    }

    /** Null once the log has moved. */
    @Nullable
    String awaited() {
        List<String> members = behind;
        if (replica.rules() == Rules.NEWEST) {
            return null;
        }
        return members.isEmpty()
                ? "the upgrade is being completed"
                : "a `muster run` of this release must wait until every member runs it too, and "
                        + String.join(", ", members) + (members.size() == 1 ? " is" : " are") + " older or down";
    }

    /** Call it often, on the leader. It returns at once. */
    void proceed() {
        if (replica.rules() < Rules.NEWEST && Clock.nowMillis() >= askAtMillis && isAsking.compareAndSet(false, true)) {
            threads.execute(() -> {
                try {
                    adoptIfAllKnow();
                } catch (ClusterException e) {
                    log.debug("cluster: will try again: {}", e.explanation());
                } finally {
                    askAtMillis = Clock.nowMillis() + ASK_EVERY_MILLIS;
                    isAsking.set(false);
                }
            });
        }
    }

    private void adoptIfAllKnow() throws ClusterException {
        behind = raft.members().stream()
                .filter(member -> !member.getId().equals(raft.id()) && !knowsNewest(member))
                .map(RaftPeer::getAddress)
                .toList();
        if (behind.isEmpty()) {
            shared.append(Entry.adopting(Rules.NEWEST));
            log.info("cluster: the upgrade is complete, and no older release can open this data now");
        }
    }

    private boolean knowsNewest(RaftPeer member) {
        try {
            byte[] answer = calls.ask(member.getAddress(), raft.group(), PeerQuestion.RULES, new byte[0]);
            return new StateReader(answer).number() >= Rules.NEWEST;
        } catch (ClusterException olderOrDown) {
            return false;
        }
    }
}
