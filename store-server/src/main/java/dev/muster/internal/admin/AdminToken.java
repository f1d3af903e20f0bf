package dev.muster.internal.admin;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.MessageDigest;

/** The secret that lets another host change things. No message of this class quotes it. */
public final class AdminToken {
    static final int LEAST_CHARS = 8;
    static final int MOST_FILE_BYTES = 4096;

    private static final String SCHEME = "Bearer ";

    private final String secret;

    private AdminToken(String secret) {
        this.secret = secret;
    }

    /** Reads a file of one line, whichever editor saved it. The exception's message is fit for the user. */
    public static AdminToken read(Path file) throws IOException {
        byte[] bytes;
        try (InputStream in = Files.newInputStream(file)) {
            bytes = in.readNBytes(MOST_FILE_BYTES + 1);
        } catch (NoSuchFileException e) {
            throw unusable(file, "does not exist");
        } catch (AccessDeniedException e) {
            throw unusable(file, "may not be read by this user");
        } catch (IOException e) {
            throw unusable(file, "cannot be read: " + e.getMessage());
        }
        if (bytes.length > MOST_FILE_BYTES) {
            throw unusable(file, "is longer than " + MOST_FILE_BYTES + " bytes");
        }
        String secret = TypedText.decode(bytes).strip();
        if (secret.isEmpty()) {
            throw unusable(file, "is empty");
        } else if (secret.lines().count() > 1) {
            throw unusable(file, "has more than one line");
        } else if (!secret.chars().allMatch(c -> c > ' ' && c <= '~')) {
            throw unusable(file, "holds a space or a character outside ASCII, which an HTTP header cannot carry");
        } else if (secret.length() < LEAST_CHARS) {
            throw unusable(
                    file, "holds fewer than " + LEAST_CHARS + " characters; `openssl rand -hex 32` makes a token");
        }
        return new AdminToken(secret);
    }

    /** The value of an Authorization header. */
    public String authorization() {
        return SCHEME + secret;
    }

    boolean isIn(String authorization) {
        if (!authorization.regionMatches(true, 0, SCHEME, 0, SCHEME.length())) {
            return false;
        }
        byte[] offered = authorization.substring(SCHEME.length()).strip().getBytes(StandardCharsets.UTF_8);
        // The time depends only on the length of the first argument, which the caller knows already.
        return MessageDigest.isEqual(offered, secret.getBytes(StandardCharsets.UTF_8));
    }

    private static IOException unusable(Path file, String why) {
        return new IOException("--admin-token-file " + file + " " + why);
    }
}
