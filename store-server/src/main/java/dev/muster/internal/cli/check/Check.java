package dev.muster.internal.cli.check;

/** One line of {@code muster check}. The name is for programs and never changes. */
record Check(String name, Result result, String message) {
    enum Result {
        OK,
        WARN,
        FAIL
    }

    static Check ok(String name, String message) {
        return new Check(name, Result.OK, message);
    }

    static Check warn(String name, String message) {
        return new Check(name, Result.WARN, message);
    }

    static Check fail(String name, String message) {
        return new Check(name, Result.FAIL, message);
    }
}
