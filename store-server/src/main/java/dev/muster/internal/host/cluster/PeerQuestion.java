package dev.muster.internal.host.cluster;

/** What one member may ask another. The names are part of the protocol. All but the first two are for the leader. */
public enum PeerQuestion {
    IDENTITY,
    /** The newest rules that you know. A release that knows only the first does not know this question. */
    RULES,
    STATUS,
    /** Put this entry in the log. */
    APPEND,
    /** Take a member out, and invite another. */
    REPLACE,
    /** An invited member is ready to be taken in. */
    JOIN,
    FINDINGS,
    STACKS;

    /** It may block. */
    public interface Answerer {
        byte[] answer(byte[] detail) throws ClusterException;
    }
}
