package dev.muster.internal.core.declared;

import dev.muster.internal.core.limits.Refusal;

/** What a store tells an agent. */
public sealed interface Notice {
    /** The rank has a seat in this run, and may have to wait for {@link Ready}. */
    record Seated(int declaration, long run) implements Notice {}

    /** The process may connect. */
    record Ready(int declaration) implements Notice {}

    /** A guest is not taken, as no server would be at its address. */
    record Declined(int declaration) implements Notice {}

    /** A limit was met. The reason is the name of a {@link Refusal}, which an older agent may not know. */
    record Refused(int declaration, String reason, String detail) implements Notice {}

    /** The run closed while the rank waited for {@link Ready}. */
    record CutOff(int declaration) implements Notice {}

    /** Sent whenever the result changes, to every agent that has had a rank in the run. */
    record Progress(RunResult result) implements Notice {}
}
