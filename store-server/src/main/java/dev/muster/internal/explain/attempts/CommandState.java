package dev.muster.internal.explain.attempts;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.text.Text;
import dev.muster.protocol.Blob;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one {@code muster run} tells the host of its job, whenever any of it changes.
 *
 * @param id its command's
 * @param listens whether it has a flag for which it needs a {@link PeersState}
 * @param notifies whether it has {@code --notify}
 */
public record CommandState(
        String id, Owner owner, boolean listens, boolean notifies, RecoveryFlags flags, Ties ties, Standing standing) {
    public static final int MOST_TIES = 8;
    static final int MOST_NAME_CHARS = 300;
    private static final int MOST_TIE_CHARS = 1000;

    public enum Phase {
        RUNNING,
        /** Its command has succeeded, and it stays in case another node's fails. */
        FINISHED,
        /** Its attempt is over, and its processes are being ended. */
        ENDING,
        /** They have gone, and their ports are free. */
        READY,
        /** It will not start its command again. */
        QUIT
    }

    /** For how long all of a command's processes have done nothing, outside any run. */
    public enum Stillness {
        MOVING,
        /** For {@code --stall-after}. */
        STILL,
        /** For {@code --hang-timeout}. */
        OVERDUE
    }

    /**
     * What shows which commands are peers. One job's name may cover several jobs, so the name does not.
     *
     * @param shared names of runs and of torchrun's launches. Commands that have one in common are peers from then on.
     * @param group and {@code groupSize} as it last heard them, for a server that has only just begun to lead
     * @param newestRun that it has had a rank in, or zero
     * @param newestFormedRun the same, of those to which every rank came
     */
    public record Ties(List<String> shared, String group, int groupSize, long newestRun, long newestFormedRun) {
        public Ties {
            shared = shared.stream()
                    .limit(MOST_TIES)
                    .map(tie -> Text.cut(tie, MOST_TIE_CHARS))
                    .toList();
            group = Text.cut(group, MOST_NAME_CHARS);
        }
    }

    /**
     * How far it has come.
     *
     * @param round rises at each start. Nodes that are started only to fall in step keep their attempt's number.
     * @param attempt the one under way, or after its end the one that it would start
     * @param setback null unless its own command has failed in this round
     * @param refusal why it has quit, as a sentence for the other nodes
     */
    public record Standing(
            Phase phase,
            int round,
            int attempt,
            Stillness stillness,
            @Nullable Setback setback,
            String refusal) {
        public static final Standing FIRST = running(0, 0);

        public Standing {
            refusal = Text.cut(Text.printable(refusal), 2 * MOST_NAME_CHARS);
        }

        public static Standing running(int round, int attempt) {
            return new Standing(Phase.RUNNING, round, attempt, Stillness.MOVING, null, "");
        }

        public Standing with(Stillness now) {
            return new Standing(phase, round, attempt, now, setback, refusal);
        }

        public Standing with(Setback failure) {
            return new Standing(phase, round, attempt, stillness, failure, refusal);
        }

        public Standing inRound(int later) {
            return new Standing(phase, later, attempt, stillness, null, refusal);
        }

        boolean isUnderWay() {
            return phase == Phase.RUNNING || phase == Phase.FINISHED;
        }
    }

    public CommandState {
        id = Text.cut(id, MOST_NAME_CHARS);
    }

    public Blob toBlob() {
        return Blob.of(StateWriter.toBytes(out -> {
            owner.writeTo(out.unicode(id));
            flags.writeTo(out.flag(listens).flag(notifies));
            out.each(ties.shared, out::unicode).unicode(ties.group).integer(ties.groupSize);
            out.number(ties.newestRun).number(ties.newestFormedRun);
            out.text(standing.phase.name()).integer(standing.round).integer(standing.attempt);
            out.text(standing.stillness.name()).optional(standing.setback, setback -> setback.writeTo(out));
            out.unicode(standing.refusal);
        }));
    }

    /** Throws a {@link RuntimeException} if it is none. */
    public static CommandState of(Blob bytes) {
        StateReader in = new StateReader(bytes.toByteArray());
        return new CommandState(
                in.unicode(),
                Owner.read(in),
                in.flag(),
                in.flag(),
                RecoveryFlags.read(in),
                new Ties(in.list(in::unicode), in.unicode(), in.integer(), in.number(), in.number()),
                new Standing(
                        Phase.valueOf(in.text()),
                        in.integer(),
                        in.integer(),
                        Stillness.valueOf(in.text()),
                        in.optional(() -> Setback.read(in)),
                        in.unicode()));
    }
}
