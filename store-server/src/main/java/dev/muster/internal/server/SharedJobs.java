package dev.muster.internal.server;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** The jobs that a cluster keeps, beside this server's own stores. Any thread may use it. */
public interface SharedJobs {
    /** Those that have declared anything. It blocks. */
    List<ServedJob> all();

    @Nullable
    ServedJob find(String name);

    /** Whether any node still has a link of that job, in touch or not. */
    boolean isInUse(String name);

    /** Whether this member can serve them, or can point to one that does. */
    boolean isReady();
}
