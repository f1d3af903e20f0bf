package dev.muster.internal.net.link;

import java.time.Duration;

/** One end of a connection that carries a link's frames: a socket, or memory inside an agent. One loop owns it. */
public interface FramePipe {
    interface Receiver {
        void received(Frame frame);

        /** No more frames are waiting, for now. */
        default void caughtUp() {}

        default void hasRoomAgain() {}

        /** It was broken if it ended by a reset or a timeout, and not because either side closed it. */
        void closed(boolean wasBroken);

        /** The other end sent something that is no frame, or {@link #received} threw. The pipe is still open. */
        void failed(Throwable cause);
    }

    /** Call it once, before anything else. */
    void open(Receiver receiver);

    /** Whether the other end keeps up. A write is taken either way. */
    boolean hasRoom();

    void write(Frame frame);

    void setReading(boolean reading);

    /** Has the connection break once the other end's host has been unreachable for this long. */
    default void breakAfter(Duration unreachable) {}

    /** Whether the other end's host has stopped acknowledging packets. A frozen process's host still does. */
    default boolean isUnanswered() {
        return false;
    }

    /** Closes it after what has been written. */
    void finish();

    void close();

    /** Drops what is unsent, and ends it so that the other end finds it broken. */
    default void reset() {
        close();
    }
}
