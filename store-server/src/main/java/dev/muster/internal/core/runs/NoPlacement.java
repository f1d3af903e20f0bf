package dev.muster.internal.core.runs;

import dev.muster.internal.core.time.Timers;
import org.jspecify.annotations.Nullable;

/** For {@code --runs off}: nobody is in any run. */
public final class NoPlacement implements Placement {
    @Override
    public void counted(Session session) {}

    @Override
    public void stepAside(Session session) {}

    @Override
    public void usesDefaultStore(Session session) {}

    @Override
    public @Nullable Run place(KeyUse use) {
        return null;
    }

    @Override
    public boolean holds(KeyUse wait, Run run) {
        return false;
    }

    @Override
    public void left(Session session) {}

    @Override
    public void timerFired(Timers.Key timer) {}
}
