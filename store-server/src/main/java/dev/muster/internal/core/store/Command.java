package dev.muster.internal.core.store;

import dev.muster.internal.core.declared.Agent;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.lifetimes.Launches;
import dev.muster.protocol.Request;
import org.jspecify.annotations.Nullable;

/** Something that has happened, with its time and every other input that the store needs. */
public sealed interface Command {
    long atMillis();

    /**
     * A connection was accepted.
     *
     * @param connection higher than every id before it
     * @param reached how it reached this store; needed only under {@code --adopt-workers}
     */
    record Connect(long atMillis, long connection, String address, int port, Launches.@Nullable Endpoint reached)
            implements Command {}

    /**
     * A request has arrived whole.
     *
     * @param bytesInOtherStores what the server's other stores hold, which counts against the server's limit
     */
    record Receive(long atMillis, long connection, Request request, long bytesInOtherStores) implements Command {}

    /** A connection has come through an agent, on the port of one of its declarations. Its id rises as any other's. */
    record Attach(long atMillis, long connection, Agent agent, int declaration) implements Command {}

    /**
     * An agent has made a statement about one of its declarations.
     *
     * @param isFollowOn whether the leader judged the statement's error to come from the loss of a peer
     */
    record Hear(long atMillis, Agent agent, Statement statement, boolean isFollowOn, long bytesInOtherStores)
            implements Command {}

    /** The agent's link has closed. Its connections are disconnected one by one. */
    record LoseAgent(long atMillis, int agent) implements Command {}

    /** An agent's connection has ended, and a rank of another is about to report that it has lost a peer. */
    record Suspect(long atMillis, int suspect, int agent, int declaration) implements Command {}

    record Disconnect(long atMillis, long connection) implements Command {}

    /** Some agent is out of touch with the server. That is no evidence against its ranks, so no timer fires for now. */
    record Interrupt(long atMillis) implements Command {}

    /** Every agent is in touch again, or lost. */
    record Proceed(long atMillis) implements Command {}

    /** Only time has passed. */
    record Tick(long atMillis) implements Command {}

    /** Closes every run, and drops the launcher and application keys. Members keep their run's keys. */
    record Reset(long atMillis) implements Command {}
}
