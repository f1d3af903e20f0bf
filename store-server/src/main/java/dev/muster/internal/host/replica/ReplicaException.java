package dev.muster.internal.host.replica;

/** This member cannot apply the log, and must stop. The message is fit for the user. */
public final class ReplicaException extends RuntimeException {
    ReplicaException(String message) {
        super(message);
    }
}
