package dev.muster.internal.explain.history;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Set;

/** Files that hold ranks' error texts, which are for their owner alone. */
public final class PrivateFiles {
    private static final Set<PosixFilePermission> OWNER_ONLY = PosixFilePermissions.fromString("rw-------");

    private PrivateFiles() {}

    /**
     * Opens the file, which is private if it is new. So is one that every user could read. One that only a group can read
     * has been shared on purpose, and stays so.
     */
    public static FileChannel open(Path path, StandardOpenOption... options) throws IOException {
        // A link may lead to something of another kind, as /dev/stdout does.
        if (Files.isRegularFile(path, LinkOption.NOFOLLOW_LINKS)
                && Files.getPosixFilePermissions(path).contains(PosixFilePermission.OTHERS_READ)) {
            try {
                Files.setPosixFilePermissions(path, OWNER_ONLY);
            } catch (FileSystemException notOursOrNoModes) {
                // It is another user's, or on a volume that has no modes. Refusing it would lose what is to be written.
            }
        }
        return FileChannel.open(path, Set.of(options), PosixFilePermissions.asFileAttribute(OWNER_ONLY));
    }
}
