package dev.muster.internal.explain.attempts;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.causes.RootCause;
import org.jspecify.annotations.Nullable;

/**
 * The failure of one node's command, as the job's other nodes hear of it.
 *
 * @param cause null until that node has ended its processes, and has worked it out
 */
public record Setback(String host, int exitStatus, @Nullable RootCause cause) {
    /** That of a command which {@code --hang-timeout} has ended, as for timeout(1). */
    public static final int HUNG = 124;

    public Setback {
        host = Text.cut(Text.printable(host), CommandState.MOST_NAME_CHARS);
    }

    void writeTo(StateWriter out) {
        out.unicode(host).integer(exitStatus).optional(cause, known -> known.writeTo(out));
    }

    static Setback read(StateReader in) {
        return new Setback(in.unicode(), in.integer(), in.optional(() -> RootCause.read(in)));
    }
}
