package dev.muster.internal.core.runs;

/** Work that a change to a run causes. The store does it afterwards, so that no rule runs in the middle of another. */
public sealed interface FollowUp {
    /** The keys of the connection's parked request may now live elsewhere, or its hold may be over. */
    record PlaceAgain(Session session) implements FollowUp {}

    /** The same for all connections that have formed no group, as they see whichever run is the newest. */
    record PlaceVisitorsAgain() implements FollowUp {}

    record Fence(Session session) implements FollowUp {}

    /** The member has used its first formation key in this run. */
    record Formed(Member member, Run run) implements FollowUp {}

    /** Two of its members have exchanged for the first time. */
    record Met(Run run) implements FollowUp {}

    record RankZeroShown(Member member, Run run) implements FollowUp {}

    record Report(RunEvent event) implements FollowUp {}

    /** A numbered run has lost its last member. */
    record Ended(RunSummary run) implements FollowUp {}

    /** torchrun is starting its workers once more. */
    record Restarted() implements FollowUp {}

    record Noted(Mistake mistake) implements FollowUp {}

    /** The first agent of a rendezvous id has come. */
    record Launched(String id) implements FollowUp {}
}
