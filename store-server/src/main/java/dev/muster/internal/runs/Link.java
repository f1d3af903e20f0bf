package dev.muster.internal.runs;

import dev.muster.internal.limits.RefusedException;
import dev.muster.protocol.Reply;

/** The way back to one client. No method may call into the store: a disconnect is reported later. */
public interface Link {
    void send(Reply reply);

    /** Closes the connection. */
    void fence();

    /** Closes the connection, whose request was not applied. */
    void refuse(RefusedException why);

    /** The address of this server that the client reached. */
    String serverAddress();

    int serverPort();
}
