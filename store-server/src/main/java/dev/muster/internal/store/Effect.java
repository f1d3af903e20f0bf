package dev.muster.internal.store;

import dev.muster.internal.declared.Notice;
import dev.muster.internal.limits.Refusal;
import dev.muster.internal.runs.RunEvent;
import dev.muster.internal.runs.Worker;
import dev.muster.protocol.Reply;

/** Something that the store's owner must do, in the order given. */
public sealed interface Effect {
    record Send(long connection, Reply reply) implements Effect {}

    /** Close the connection, which can no longer succeed. The store has forgotten it. */
    record Fence(long connection) implements Effect {}

    /** Close the connection, whose request was not applied. The store has forgotten it. */
    record Refuse(long connection, Worker worker, Refusal reason, String detail) implements Effect {}

    /** The agent may have gone by now. */
    record Tell(int agent, Notice notice) implements Effect {}

    /** Log and count this. */
    record Report(RunEvent event) implements Effect {}
}
