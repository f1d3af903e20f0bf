package dev.muster.protocol;

/** Bytes that the decoder will not accept. The stream cannot be resumed, so close the connection. */
public final class BadRequestException extends RuntimeException {
    public enum Kind {
        /** The first bytes are an HTTP request. */
        HTTP,
        /** The first bytes are some other protocol. */
        NOT_PYTORCH,
        UNKNOWN_OPERATION,
        KEY_TOO_LONG,
        VALUE_TOO_LARGE,
        TOO_MANY_KEYS
    }

    private final Kind kind;

    BadRequestException(Kind kind, String message) {
        super(message, null, false, false);
        this.kind = kind;
    }

    public Kind kind() {
        return kind;
    }
}
