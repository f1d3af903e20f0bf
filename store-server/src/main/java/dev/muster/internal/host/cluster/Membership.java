package dev.muster.internal.host.cluster;

import dev.muster.internal.host.replica.Step;
import dev.muster.internal.host.replica.Tables;
import dev.muster.internal.net.transport.PeerAddress;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.ratis.protocol.RaftPeer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Who the members are, and the leader's part in changing them. Thread-safe. */
final class Membership {
    private static final Logger log = LoggerFactory.getLogger(Membership.class);

    /** A member that is to go, and the address of the one that takes its place. */
    record Replacement(String old, String next) {}

    record Newcomer(String id, String address) {}

    private final Raft raft;
    private final Tables tables;
    private final SharedLog shared;
    private final PeerCalls calls;
    private final Executor threads;
    private final AtomicBoolean isAdding = new AtomicBoolean();

    Membership(Raft raft, Tables tables, SharedLog shared, PeerCalls calls, Executor threads) {
        this.calls = calls;
        this.raft = raft;
        this.tables = tables;
        this.shared = shared;
        this.threads = threads;
    }

    /** Null until that member has made it known. */
    @Nullable
    String adminOf(RaftPeer member) {
        String port = tables.get(Tables.Table.MEMBERS, member.getId().toString());
        return port == null || isAlone(member)
                ? null
                : PeerAddress.parse(member.getAddress()).withPort(Integer.parseInt(port));
    }

    List<String> adminPorts() {
        return raft.members().stream()
                .map(this::adminOf)
                .filter(Objects::nonNull)
                .toList();
    }

    List<String> invited() {
        return List.copyOf(tables.all(Tables.Table.INVITATIONS).keySet());
    }

    Identity identity(String cluster, boolean isCurrent) {
        return new Identity(
                raft.group().getUuid().toString(),
                cluster,
                isCurrent,
                raft.members().stream()
                        .collect(Collectors.toMap(
                                RaftPeer::getAddress, member -> member.getId().toString())),
                tables.all(Tables.Table.MEMBERS).keySet(),
                Set.copyOf(invited()));
    }

    /** Only a leader knows how the others are. */
    List<ClusterStatus.Peer> describe(boolean asLeader) {
        long committed = raft.commitIndex();
        return raft.members().stream()
                .map(member -> {
                    boolean isSelf = member.getId().equals(raft.id());
                    Long lag = isSelf
                            ? committed - raft.appliedIndex()
                            : committed - raft.followers().matchIndex(member.getId());
                    return new ClusterStatus.Peer(
                            member.getId().toString(),
                            isAlone(member) ? null : member.getAddress(),
                            adminOf(member),
                            !asLeader ? "unknown" : isSelf ? "leader" : "follower",
                            (asLeader || isSelf) ? Boolean.valueOf(raft.isUp(member)) : null,
                            asLeader ? Long.valueOf(Math.max(0, lag)) : null);
                })
                .toList();
    }

    /**
     * Takes the old member out before the new one is let in, as the two may have one address. It may be asked again.
     *
     * @param handOver called if this member is the one to go
     * @param dropLeases gives the steps that end the leases of a member
     */
    synchronized void replace(Replacement wanted, Runnable handOver, Function<String, List<Step>> dropLeases)
            throws ClusterException {
        List<RaftPeer> members = raft.members();
        RaftPeer old = members.stream()
                .filter(member -> member.getAddress().equals(wanted.old))
                .findAny()
                .orElse(null);
        List<RaftPeer> rest =
                members.stream().filter(member -> !member.equals(old)).toList();
        List<String> invited = invited();
        if (members.stream().anyMatch(Membership::isAlone)) {
            throw ClusterException.refused("this server has no --peers, so it has no member to replace");
        } else if (rest.stream().anyMatch(member -> member.getAddress().equals(wanted.next))) {
            throw ClusterException.refused(wanted.next + " is a member already");
        } else if (old == null && !invited.contains(wanted.old) && !invited.contains(wanted.next)) {
            throw ClusterException.refused(wanted.old + " is not a member. They are "
                    + members.stream().map(RaftPeer::getAddress).collect(Collectors.joining(", "))
                    + (invited.isEmpty()
                            ? ""
                            : ", and one is awaited at " + invited.get(0) + ", which may be named as the old one"));
        } else if (old != null && !invited.isEmpty() && !invited.contains(wanted.next)) {
            throw ClusterException.refused(
                    "the cluster still awaits a member at " + invited.get(0) + ". Start that one first");
        } else if (old != null && rest.stream().filter(raft::isUp).count() <= rest.size() / 2) {
            throw ClusterException.refused("without " + wanted.old + ", too few members would be up for a quorum");
        } else if (old != null && wanted.old.equals(wanted.next) && raft.isUp(old)) {
            requireEmptied(wanted.old);
        } else if (old != null && raft.isUp(old)) {
            requireWaiting(wanted);
        }
        if (old != null && old.getId().equals(raft.id())) {
            handOver.run();
            throw ClusterException.unavailable("the leader is handing over");
        }
        shared.append(invitation(wanted.old, false), invitation(wanted.next, true));
        if (old != null) {
            raft.setMembers(rest);
            shared.append(dropLeases.apply(old.getId().toString()).toArray(Step[]::new));
            log.info("cluster: member {} at {} is out, and {} is invited", old.getId(), wanted.old, wanted.next);
        }
    }

    /** It returns at once, as the newcomer must first be sent the whole state. */
    void admit(Newcomer newcomer) {
        List<RaftPeer> members = raft.members();
        boolean isAwaited = invited().contains(newcomer.address)
                && members.stream().noneMatch(member -> member.getAddress().equals(newcomer.address));
        if (isAwaited && isAdding.compareAndSet(false, true)) {
            threads.execute(() -> {
                try {
                    raft.setMembers(
                            Stream.concat(members.stream(), Stream.of(PeerCalls.peer(newcomer.id, newcomer.address)))
                                    .toList());
                    log.info("cluster: member {} at {} is in", newcomer.id, newcomer.address);
                } catch (ClusterException e) {
                    log.warn("cluster: the member at {} is not in yet: {}", newcomer.address, e.explanation());
                } finally {
                    isAdding.set(false);
                }
            });
        }
    }

    boolean isRegistered(int adminPort) {
        return Integer.toString(adminPort)
                .equals(tables.get(Tables.Table.MEMBERS, raft.id().toString()));
    }

    /** Records this member in the log. From then on, an empty folder at its address is known to have lost its data. */
    void register(int adminPort, String address) throws ClusterException {
        boolean isNew = tables.get(Tables.Table.MEMBERS, raft.id().toString()) == null;
        Step.Put row =
                new Step.Put(Tables.Table.MEMBERS, raft.id().toString(), Tables.ANY, Integer.toString(adminPort));
        shared.append(isNew ? new Step[] {row, invitation(address, false)} : new Step[] {row});
    }

    private static Step invitation(String address, boolean stands) {
        return new Step.Put(Tables.Table.INVITATIONS, address, Tables.ANY, stands ? "" : null);
    }

    /**
     * Throws unless the member at this address has an empty folder. It is asked directly, because a stopped member
     * still counts as up for a moment. If it does not answer, the caller tries again.
     */
    private void requireEmptied(String address) throws ClusterException {
        if (calls.groupAt(address) != null) {
            throw ClusterException.refused(
                    "the member at " + address + " is up, with its data. Stop it, and start it with an empty folder");
        }
    }

    /**
     * Throws unless the successor is up with an empty folder, so that a mistyped address cannot remove a healthy
     * member.
     */
    private void requireWaiting(Replacement wanted) throws ClusterException {
        String trouble;
        try {
            trouble = calls.groupAt(wanted.next) == null ? null : "the member at " + wanted.next + " has data already";
        } catch (ClusterException e) {
            trouble = e.explanation();
        }
        if (trouble != null) {
            throw ClusterException.refused(
                    wanted.old + " is up, so first start its successor, with an empty folder: " + trouble);
        }
    }

    private static boolean isAlone(RaftPeer member) {
        return member.getAddress().equals(Manifest.NOWHERE);
    }
}
