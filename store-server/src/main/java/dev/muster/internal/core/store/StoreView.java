package dev.muster.internal.core.store;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Departure;
import dev.muster.internal.core.runs.Duplicate;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Mistake;
import dev.muster.internal.core.runs.Worker;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A store at one moment, safe to read from any thread. It holds no values. Keys, prefixes, group names and launcher ids
 * are a client's bytes, one char each, and may hold anything. Times are milliseconds since the epoch.
 *
 * @param declared whether it is the store of a job under {@code muster run}
 * @param connections those that have spoken
 * @param runs numbered runs that still have members, oldest first
 * @param history the latest runs that have none, oldest first
 * @param historyCut whether older runs were dropped from the history
 * @param others connections that are in no numbered run
 * @param mistakes the latest, oldest first, however long ago
 */
public record StoreView(
        long atMillis,
        boolean declared,
        @Nullable Integer worldSize,
        int connections,
        long keys,
        long bytes,
        List<Run> runs,
        List<Run> history,
        boolean historyCut,
        List<Connection> others,
        List<Launch> launches,
        List<Mistake> mistakes) {

    /** The same, with the bytes that wait in the store's socket buffers counted too. */
    public StoreView plusBytes(long more) {
        return new StoreView(
                atMillis,
                declared,
                worldSize,
                connections,
                keys,
                bytes + more,
                runs,
                history,
                historyCut,
                others,
                launches,
                mistakes);
    }

    /**
     * One life of a process group.
     *
     * @param prefix empty for the default group, else the foreign prefix under which the group lives
     * @param peakMembers the most members it had at once
     * @param fenced how many connections were closed by a fence
     * @param emptySeats members that left before any exchange, and have not been replaced
     * @param duplicates ranks claimed twice by live processes, kept until this run forms
     * @param causeReturned whether the process that closed the run is still connected, as after a re-init
     * @param rival the newer run of other processes that has taken the port, although this one lost nobody
     * @param idUnreadSinceMillis when rank 0 published the group's id, if no two workers have exchanged yet
     * @param roster null if the run is inferred
     */
    public record Run(
            long number,
            String prefix,
            Phase state,
            long openedAtMillis,
            @Nullable Long formedAtMillis,
            @Nullable Ending ending,
            @Nullable Long goneAtMillis,
            int peakMembers,
            int fenced,
            long keys,
            List<Connection> members,
            List<Departure> emptySeats,
            List<Duplicate> duplicates,
            boolean causeReturned,
            @Nullable Long rival,
            @Nullable Long idUnreadSinceMillis,
            @Nullable Roster roster) {}

    public enum Phase {
        FORMING,
        RUNNING,
        /** Closed to newcomers; members remain. */
        DRAINING,
        /** Closed, and at least one member is stale. */
        STALE,
        /** In the history. */
        ENDED
    }

    public record Connection(
            Worker worker,
            Role role,
            Standing standing,
            long connectedAtMillis,
            @Nullable Wait waiting) {}

    public enum Role {
        MEMBER,
        /** A further connection of a member's process. It has that member's rank and standing. */
        CLONE,
        LAUNCHER,
        CLIENT
    }

    public enum Standing {
        /** Has used no group key yet, or is in no run. */
        JOINED,
        ACTIVE,
        /** In a closed run, and perhaps only slow. */
        DRAINING,
        /** In a closed run, but its process has gone on to a newer one. */
        MOVED_ON,
        /** Left over from a broken run that a newer one has replaced. */
        STALE
    }

    /**
     * What a connection waits for. Renewed waits and polls of one key count as one wait.
     *
     * @param key the first wire key that is missing
     * @param keyCount how many keys the request named
     * @param group the subgroup's name, or null for the default group and for keys of no group
     * @param awaitedRank for an address, whose it is, counted within {@code group}
     * @param held whether Muster holds the reply back itself, for {@code --world-size} or a suspected re-init
     */
    public record Wait(
            String key,
            int keyCount,
            WaitKind kind,
            @Nullable String group,
            @Nullable Integer awaitedRank,
            boolean held,
            long sinceMillis) {}

    public enum WaitKind {
        GLOO_ADDRESS,
        NCCL_ID,
        INIT_BARRIER,
        /** Rank 0 polls {@code init/} until every worker has connected. */
        WORKER_COUNT,
        OTHER
    }

    /**
     * A launcher id in use.
     *
     * @param elastic whether it is a c10d rendezvous, not a static one
     * @param assignedAtMillis when an agent last asked for ranks, which it does just before it starts workers
     * @param workersCame whether any worker has joined since then
     * @param passedOver whether its workers are not adopted, because another rendezvous had the port first
     */
    public record Launch(
            String id,
            boolean elastic,
            List<Worker> agents,
            @Nullable Long assignedAtMillis,
            boolean workersCame,
            boolean passedOver,
            Nodes nodes) {}

    /**
     * What is known of a launch's nodes.
     *
     * @param endpoint the host and port that its agents asked for; null unless they declared it
     * @param ranks the node rank of each agent that has announced one
     * @param counted how many nodes node rank 0 has asked after
     * @param shortSinceMillis null unless it is a c10d rendezvous with fewer nodes than it needs
     */
    public record Nodes(
            @Nullable String endpoint,
            Map<Worker, Integer> ranks,
            int counted,
            @Nullable Long shortSinceMillis) {}
}
