package dev.muster.internal.explain.positions;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Where one rank is. Its text is the process's own, and may hold anything.
 *
 * @param call null unless it is, or was last seen, in a call of {@code torch.distributed}
 * @param code where it is, or was last seen
 */
public record Position(
        long run,
        int rank,
        State state,
        Stillness stillness,
        @Nullable Call call,
        Counts counts,
        Code code,
        Clues clues) {
    /** A rank that two samples happen to find in one place has not stalled, however low the setting. */
    private static final long SHORTEST_STALL_MILLIS = 500;

    /** Most programs sleep for a moment somewhere, so that is no news however low the setting. */
    private static final long SHORTEST_IDLENESS_MILLIS = 5000;

    public Position(
            long run, int rank, State state, Stillness stillness, @Nullable Call call, Counts counts, Code code) {
        this(run, rank, state, stillness, call, counts, code, Clues.NONE);
    }

    public enum State {
        WORKING,
        /** It may be waiting for a collective that it began earlier, as in a backward pass or a call of CUDA's. */
        MAY_WAIT,
        /** It sleeps in a backward pass on the CPU, where only a collective keeps a thread from working. */
        IN_BACKWARD,
        IN_CALL,
        /** By a signal or a debugger. */
        FROZEN,
        /** It runs no Python. */
        SILENT,
        /** It has left its run, and these were its last counts. */
        LEFT
    }

    /** How much of a rank's code is to leave its node. */
    public enum Detail {
        NONE,
        SITE,
        STACK
    }

    /**
     * How lately a rank has moved.
     *
     * @param moves how often it has been seen to move, which tells one wait from the next
     * @param stillMillis for how long nothing has changed
     * @param countedMillisAgo since it last began a collective
     */
    public record Stillness(long moves, long stillMillis, long countedMillisAgo) {}

    /**
     * A call of {@code torch.distributed}.
     *
     * @param group empty for the default group
     * @param peers the other end of a send or receive, or the ranks of a small subgroup; otherwise empty
     */
    public record Call(String name, String group, List<Integer> peers) {
        public static final int MOST_PEERS = 256;

        public boolean isPointToPoint() {
            return name.contains("send") || name.contains("recv");
        }

        /** For an operation that was begun earlier, in a group that is not known. */
        public boolean isBareWait() {
            return name.equals("wait");
        }
    }

    /**
     * How many collectives it has begun in each group. Only differences between ranks mean anything.
     *
     * @param exact false if sends and receives may have been counted too
     */
    public record Counts(Map<String, Long> byGroup, boolean exact) {
        public static final int MOST_GROUPS = 128;
        public static final Counts NONE = new Counts(Map.of(), true);
    }

    /**
     * The code that a rank is in.
     *
     * @param site the innermost frame of the user's own code
     * @param stack innermost first
     * @param cut whether its outer frames are missing
     */
    public record Code(@Nullable CodeLine site, List<CodeLine> stack, boolean cut) {
        public static final int MOST_FRAMES = 64;
        public static final Code HIDDEN = new Code(null, List.of(), false);

        public Code in(Detail detail) {
            return switch (detail) {
                case NONE -> HIDDEN;
                case SITE -> new Code(site, List.of(), false);
                case STACK -> this;
            };
        }

        public long bytes() {
            return (site == null ? 0 : site.bytes())
                    + stack.stream().mapToLong(CodeLine::bytes).sum();
        }
    }

    /** Whether it waits, or may be waiting, and has for so long. */
    public boolean hasStalledFor(long millis) {
        return (state == State.IN_CALL || mayWait())
                && stillness.stillMillis >= Math.max(millis, SHORTEST_STALL_MILLIS);
    }

    /** Whether it may wait for a collective, in a call that does not say so. */
    public boolean mayWait() {
        return state == State.MAY_WAIT || state == State.IN_BACKWARD;
    }

    public boolean isUnresponsive() {
        return state == State.FROZEN || state == State.SILENT;
    }

    /** Whether it does nothing, and not because it waits in a call of torch.distributed. */
    public boolean hasIdledFor(long millis) {
        long idleMillis =
                state == State.FROZEN ? stillness.stillMillis : state == State.IN_CALL ? 0 : clues.idleMillis();
        return idleMillis >= Math.max(millis, SHORTEST_IDLENESS_MILLIS);
    }

    public Position with(Code other) {
        return new Position(run, rank, state, stillness, call, counts, other, clues);
    }

    public Position in(Detail detail) {
        return new Position(run, rank, state, stillness, call, counts, code.in(detail), clues.in(detail));
    }

    /** For a rank that has left, where it was just before. */
    public Position lastSeen() {
        Clues.Fate fate = clues.fate();
        return fate == null ? this : new Position(run, rank, fate.lastState(), stillness, call, counts, code, clues);
    }

    /** About how much memory it takes, apart from its code. */
    public long bytes() {
        return 512
                + clues.bytes()
                + (call == null ? 0 : 2L * (call.name.length() + call.group.length()) + 24L * call.peers.size())
                + counts.byGroup.keySet().stream()
                        .mapToLong(group -> 128 + 2L * group.length())
                        .sum();
    }
}
