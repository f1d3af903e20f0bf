package dev.muster.internal.core.limits;

/** A request that was not applied, and whose connection must be closed. */
public final class RefusedException extends RuntimeException {
    private final Refusal reason;
    private final String detail;

    RefusedException(Refusal reason, String detail) {
        super(detail, null, false, false);
        this.reason = reason;
        this.detail = detail;
    }

    public Refusal reason() {
        return reason;
    }

    public String detail() {
        return detail;
    }
}
