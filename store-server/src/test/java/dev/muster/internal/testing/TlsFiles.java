package dev.muster.internal.testing;

import java.nio.file.Path;

/** Keys and certificates as openssl wrote them. {@code make.sh} beside them says what each is. */
public final class TlsFiles {
    private TlsFiles() {}

    public static Path named(String name) {
        return Path.of("src/test/resources/tls", name);
    }
}
