package dev.muster.internal.net.access;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.Base64;

/** The secret that lets another host in. No message of this class quotes it. */
public final class Token {
    static final int LEAST_CHARS = 8;
    public static final int MOST_FILE_BYTES = 4096;

    private static final String SCHEME = "Bearer ";
    private static final String BROWSERS_SCHEME = "Basic ";

    private final String secret;

    private Token(String secret) {
        this.secret = secret;
    }

    public static Token read(Path file) throws IOException {
        return read("--admin-token-file", file);
    }

    /** Reads a file of one line, whichever editor saved it. The exception's message is fit for the user. */
    public static Token read(String flag, Path path) throws IOException {
        FlagFile file = new FlagFile(flag, path);
        String secret = TypedText.decode(file.read(MOST_FILE_BYTES)).strip();
        if (secret.isEmpty()) {
            throw file.unusable("is empty");
        } else if (secret.lines().count() > 1) {
            throw file.unusable("has more than one line");
        } else if (!secret.chars().allMatch(c -> c > ' ' && c <= '~')) {
            throw file.unusable("holds a space or a character outside ASCII, which an HTTP header cannot carry");
        } else if (secret.length() < LEAST_CHARS) {
            throw file.unusable(
                    "holds fewer than " + LEAST_CHARS + " characters; `openssl rand -hex 32` makes a token");
        }
        return new Token(secret);
    }

    /** The value of an Authorization header. */
    public String authorization() {
        return SCHEME + secret;
    }

    public boolean isIn(String authorization) {
        if (!authorization.regionMatches(true, 0, SCHEME, 0, SCHEME.length())) {
            return false;
        }
        return isEqualTo(authorization.substring(SCHEME.length()).strip());
    }

    /** A browser can send a token only as the password of its own sign-in dialog. The user's name does not matter. */
    public boolean isPasswordIn(String authorization) {
        if (!authorization.regionMatches(true, 0, BROWSERS_SCHEME, 0, BROWSERS_SCHEME.length())) {
            return false;
        }
        try {
            byte[] pair = Base64.getDecoder()
                    .decode(authorization.substring(BROWSERS_SCHEME.length()).strip());
            String text = new String(pair, StandardCharsets.UTF_8);
            return isEqualTo(text.substring(text.indexOf(':') + 1).strip());
        } catch (IllegalArgumentException notBase64) {
            return false;
        }
    }

    private boolean isEqualTo(String text) {
        byte[] offered = text.getBytes(StandardCharsets.UTF_8);
        // The time depends only on the length of the first argument, which the caller knows already.
        return MessageDigest.isEqual(offered, secret.getBytes(StandardCharsets.UTF_8));
    }
}
