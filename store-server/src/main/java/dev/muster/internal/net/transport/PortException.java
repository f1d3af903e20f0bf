package dev.muster.internal.net.transport;

/** A port could not be opened. The message is one line that says why and what to do. */
public final class PortException extends Exception {
    PortException(String message, Throwable cause) {
        super(message, cause);
    }
}
