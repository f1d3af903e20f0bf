package dev.muster.internal.host.jobs;

import dev.muster.internal.host.replica.Sequencer;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.Survival;

/** The host's end of a {@linkplain Frame.Lifeline lifeline}. */
final class HostedLifeline {
    private final Sequencer sequencer;
    private final long link;
    private boolean showsTheEnd;

    HostedLifeline(Sequencer sequencer, Frame.Lifeline opened, HostedLink.Request request) {
        this.sequencer = sequencer;
        this.link = opened.link();
        // A proxy dials from a port of its own, and closes in good order whatever has happened behind it.
        // Its close counts only where the link's own would.
        this.showsTheEnd = opened.port() == request.peer().getPort() || request.survival() == Survival.RESETS;
        sequencer.lifelineOpened(link);
    }

    /** The agent lives on, and has another. */
    void letGo() {
        showsTheEnd = false;
    }

    void closed(boolean wasBroken) {
        sequencer.lifelineClosed(link, showsTheEnd && !wasBroken);
    }
}
