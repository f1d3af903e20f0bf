package dev.muster.internal.core.limits;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Why a client is turned away. The protocol cannot tell the client, so this goes to logs, metrics and findings. */
public enum Refusal {
    NOT_ALLOWED("--allow"),
    NOT_PYTORCH(null),
    BAD_REQUEST(null),
    NOT_A_NUMBER(null),
    KEY_LENGTH("--max-key-length"),
    VALUE_SIZE("--max-value-size"),
    KEYS_PER_REQUEST("--max-keys-per-request"),
    QUEUE_LENGTH("--max-queue-length"),
    CONNECTIONS("--max-connections"),
    RUNS("--max-runs"),
    LEASES("--max-leases"),
    JOBS("--max-jobs"),
    STORE_BYTES("--max-store-bytes"),
    SERVER_BYTES("--max-bytes"),
    /** The data folder's volume has room for less than {@code --max-bytes}. */
    DISK_BYTES("--data-dir"),
    FILE_DESCRIPTORS(null),
    /** A bug, or a heap that ran out in the middle of a command. */
    STORE_FAILED(null),
    /** An admin request or a link without its token, certificate or TLS, or a request from a foreign web page. */
    UNAUTHORIZED(null);

    private final @Nullable String flag;

    Refusal(@Nullable String flag) {
        this.flag = flag;
    }

    /** The flag that governs this refusal, if one does. */
    public @Nullable String flag() {
        return flag;
    }

    public String label() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    /** The detail is Muster's own wording: it never holds a key or a value. */
    public RefusedException because(String detail) {
        return new RefusedException(this, detail);
    }
}
