package dev.muster.internal.net.access;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/** A small file that a flag names. Its errors are fit for the user, and never quote what it holds. */
public record FlagFile(String flag, Path path) {
    public byte[] read(int mostBytes) throws IOException {
        if (path.toString().contains("-----BEGIN")) {
            // The usual message would print a private key.
            throw new IOException(flag + " takes the name of a file, not its text");
        }
        byte[] bytes;
        try (InputStream in = Files.newInputStream(path)) {
            bytes = in.readNBytes(mostBytes + 1);
        } catch (NoSuchFileException e) {
            throw unusable("does not exist");
        } catch (AccessDeniedException e) {
            throw unusable("may not be read by this user");
        } catch (IOException e) {
            throw unusable("cannot be read: " + e.getMessage());
        }
        if (bytes.length > mostBytes) {
            throw unusable("is longer than " + mostBytes + " bytes");
        }
        return bytes;
    }

    public IOException unusable(String why) {
        return new IOException(this + " " + why);
    }

    @Override
    public String toString() {
        return flag + " " + path;
    }
}
