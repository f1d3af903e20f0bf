package dev.muster.internal.core.store;

import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.RunEvent;
import dev.muster.internal.core.runs.RunSummary;
import dev.muster.internal.core.runs.Worker;
import dev.muster.protocol.Reply;
import org.jspecify.annotations.Nullable;

/** Something that the store's owner must do, in the order given. */
public sealed interface Effect {
    record Send(long connection, Reply reply) implements Effect {}

    /** Close the connection, which can no longer succeed. The store has forgotten it. */
    record Fence(long connection) implements Effect {}

    /** Close the connection, whose request was not applied. The store has forgotten it. */
    record Refuse(long connection, Worker worker, Refusal reason, String detail) implements Effect {}

    /** The agent may have gone by now. */
    record Tell(int agent, Notice notice) implements Effect {}

    /** A key has changed since it was lent. Agents must drop their copies, before they hear of what follows. */
    record Recall() implements Effect {}

    /** Log and count this. */
    record Report(RunEvent event) implements Effect {}

    /** Keep this run in the history. The roster is null if it was inferred. */
    record Ended(RunSummary run, @Nullable Roster roster) implements Effect {}

    /** Count that torchrun is starting its workers once more. */
    record Restarted() implements Effect {}
}
