package dev.muster.internal.host.cluster;

import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.transport.PeerAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.apache.ratis.protocol.RaftGroupId;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.json.JsonMapper;

/** Settles who this member is before it takes part: one of the first, one that replaces another, or in the wrong place. */
final class Enrolment {
    private static final Logger log = LoggerFactory.getLogger(Enrolment.class);
    private static final long PAUSE_MILLIS = 200;

    /**
     * How long to wait for silent members before founding a cluster. One that is slow to start may belong to an
     * existing cluster, which a new one must not replace.
     */
    private static final long STRAGGLERS_MILLIS = 5000;

    /** @param blank how many answered that they know of no cluster yet */
    record Poll(List<Identity> formed, int blank, List<String> failures) {}

    private final ClusterSettings settings;
    private final PeerAddress self;
    private final PeerCalls calls;
    private final MemberHosts hosts;
    private final Executor threads;
    private volatile String awaited = "this member is starting";

    Enrolment(ClusterSettings settings, PeerAddress self, PeerCalls calls, MemberHosts hosts, Executor threads) {
        this.hosts = hosts;
        this.settings = settings;
        this.self = self;
        this.calls = calls;
        this.threads = threads;
    }

    /** Why it does not take part yet. */
    String awaited() {
        return awaited;
    }

    /** For an empty folder. It blocks until the others' answers decide it. */
    Manifest enrol() throws InterruptedException {
        long impatientAtMillis = Clock.nowMillis() + STRAGGLERS_MILLIS;
        while (true) {
            Poll poll = poll();
            boolean awaitsStragglers =
                    poll.formed.isEmpty() && !poll.failures.isEmpty() && Clock.nowMillis() < impatientAtMillis;
            Manifest manifest = awaitsStragglers ? null : decide(poll);
            if (manifest != null) {
                return manifest;
            }
            Thread.sleep(PAUSE_MILLIS);
        }
    }

    /** Throws if the others know that a folder with this manifest has no place among them. */
    void confirm(Manifest own) throws ClusterException {
        List<Identity> others = poll().formed;
        List<Identity> same = others.stream()
                .filter(other -> other.group().equals(own.group())
                        && (own.cluster().isEmpty() || other.cluster().equals(own.cluster())))
                .toList();
        if (same.isEmpty() && !others.isEmpty()) {
            throw ClusterException.refused(
                    "it belongs to another cluster than the one at --peers. To join that, start with an empty folder");
        }
        boolean wasReplaced = same.stream()
                .anyMatch(other -> other.isCurrent()
                        && other.veterans().contains(own.id())
                        && !other.members().containsValue(own.id()));
        if (wasReplaced) {
            throw ClusterException.refused("its member has been replaced. To join again, start with an empty folder");
        }
    }

    Poll poll() {
        List<String> failures = Collections.synchronizedList(new ArrayList<>());
        List<CompletableFuture<Optional<Identity>>> asked = settings.others().stream()
                .map(peer -> CompletableFuture.supplyAsync(() -> identityOf(peer, failures), threads))
                .toList();
        List<Identity> formed = asked.stream()
                .flatMap(answer -> answer.join().stream())
                .filter(other -> !other.cluster().isEmpty())
                .toList();
        formed.forEach(other -> hosts.add(other.members().keySet()));
        return new Poll(
                formed,
                asked.size() - formed.size() - failures.size(),
                failures.stream().sorted().toList());
    }

    private Optional<Identity> identityOf(PeerAddress peer, List<String> failures) {
        try {
            RaftGroupId group = calls.groupAt(peer.toString());
            return group == null
                    ? Optional.empty()
                    : Optional.of(JsonMapper.shared()
                            .readValue(
                                    calls.ask(peer.toString(), group, PeerQuestion.IDENTITY, new byte[0]),
                                    Identity.class));
        } catch (ClusterException e) {
            failures.add(e.explanation());
            return Optional.empty();
        }
    }

    private @Nullable Manifest decide(Poll poll) {
        Manifest founder = Manifest.founder(self, settings.peers());
        Identity cluster =
                poll.formed.stream().filter(Identity::isCurrent).findAny().orElse(null);
        if (poll.formed.isEmpty()) {
            return 1 + poll.blank > settings.peers().size() / 2
                    ? founder
                    : await("no quorum: a new cluster starts once most of --peers are up; "
                            + String.join("; ", poll.failures));
        } else if (cluster == null) {
            // An election looks the same as a cluster that is lost for good, so no remedy is advised.
            return await("no quorum: this member's folder is empty, and it waits for the others to elect a leader");
        } else if (founder.id().equals(cluster.members().get(self.toString()))
                && !cluster.veterans().contains(founder.id())
                && cluster.group().equals(founder.group())) {
            return founder;
        } else if (cluster.invited().contains(self.toString())
                && !cluster.members().containsKey(self.toString())) {
            return Manifest.newcomer(self, cluster.group(), cluster.cluster());
        }
        return await(
                cluster.members().containsKey(self.toString())
                        ? "this member has lost its data. It joins after `muster cluster replace " + self
                                + " --server OTHER_MEMBER`"
                        : "this member is new. It joins after `muster cluster replace OLD_MEMBER " + self
                                + " --server OTHER_MEMBER`");
    }

    private @Nullable Manifest await(String why) {
        if (!why.equals(awaited)) {
            awaited = why;
            log.info("waiting: {}", why);
        }
        return null;
    }
}
