package dev.muster.internal.host.replica;

import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.core.store.StoreEvents;
import dev.muster.protocol.Operation;
import java.util.List;

/** What a leader reports of its jobs. A follower reports nothing, so that a cluster counts each event once. */
public interface JobEvents extends StoreEvents {
    JobEvents NONE = new JobEvents() {};

    /** A request was served. It is on disk if it went through a data folder's log. */
    default void requested(Operation operation, boolean isOnDisk) {}

    default void commandFailed(FailedCommand command) {}

    /** What an earlier leader counted, but did not put in the history. */
    default void inherit(List<EndedRun> runs, List<FailedCommand> commands) {}
}
