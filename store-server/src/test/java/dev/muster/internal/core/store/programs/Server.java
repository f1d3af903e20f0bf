package dev.muster.internal.core.store.programs;

import dev.muster.internal.core.store.programs.Op.Socket;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;

/** A store as a program sees it. */
interface Server {
    /** The program cannot go on. */
    final class Failure extends RuntimeException {
        Failure(String why) {
            super(why, null, false, false);
        }
    }

    /** Returns false if nobody listens yet. PyTorch then tries again. */
    boolean open(Socket socket);

    void send(Socket socket, Request request);

    /** The next reply, or null if none has come. */
    Reply receive(Socket socket);

    void close(Socket socket);

    void reset(boolean groupIsAlive);

    /** Lets a long time pass, during which those who poll go on doing so. */
    void sleep(Runnable poll);
}
