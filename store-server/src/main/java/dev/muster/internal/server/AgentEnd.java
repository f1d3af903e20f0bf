package dev.muster.internal.server;

import dev.muster.internal.link.Frame;

/** The server's end of a link, of any version. */
public interface AgentEnd {
    /** Answers an agent's questions, away from the store's loop. */
    interface Questions {
        void asked(AgentEnd link, Frame.Ask question);
    }

    ServedStore store();

    long openedAtMillis();

    /** Any thread may call it. */
    void post(Frame frame);
}
