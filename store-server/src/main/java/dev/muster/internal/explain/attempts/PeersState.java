package dev.muster.internal.explain.attempts;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.explain.attempts.CommandState.Stillness;
import dev.muster.protocol.Blob;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How a command and its peers stand together. Each of them is told the same.
 *
 * @param size with the command itself
 * @param round and {@code attempt} are the highest that any of them has
 * @param awaited some of the hosts that keep them from the next stage
 * @param setback the first failure of the round
 * @param refusal why there can be no further attempt, or empty
 * @param stillness of all the job's commands, peers or not. A spare node waits while others work.
 * @param speakers the commands that post to {@code --notify}: the first, and one in case its node is lost
 * @param flagWarning says how their {@link RecoveryFlags} differ, or is empty
 */
public record PeersState(
        String group,
        int size,
        int round,
        int attempt,
        Stage stage,
        List<String> awaited,
        @Nullable Setback setback,
        String refusal,
        Stillness stillness,
        List<String> speakers,
        String flagWarning) {
    public enum Stage {
        RUNNING,
        /** No command runs any longer, and none has failed. */
        FINISHED,
        /** The round is over, and some nodes have yet to say that they know. */
        CALLED_OFF,
        /** All know, and some still have processes to end. */
        ENDING,
        /** Nothing of the round is left on any node. */
        READY;

        public boolean isOver() {
            return this != RUNNING && this != FINISHED;
        }
    }

    public Blob toBlob() {
        return Blob.of(StateWriter.toBytes(out -> {
            out.unicode(group).integer(size).integer(round).integer(attempt).text(stage.name());
            out.each(awaited, out::unicode).optional(setback, known -> known.writeTo(out));
            out.unicode(refusal).text(stillness.name()).each(speakers, out::unicode);
            out.unicode(flagWarning);
        }));
    }

    /** Throws a {@link RuntimeException} if it is none. */
    public static PeersState of(Blob bytes) {
        StateReader in = new StateReader(bytes.toByteArray());
        return new PeersState(
                in.unicode(),
                in.integer(),
                in.integer(),
                in.integer(),
                Stage.valueOf(in.text()),
                in.list(in::unicode),
                in.optional(() -> Setback.read(in)),
                in.unicode(),
                Stillness.valueOf(in.text()),
                in.list(in::unicode),
                in.unicode());
    }
}
