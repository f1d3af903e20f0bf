package dev.muster.internal.node.common;

import dev.muster.internal.core.limits.Recent;
import java.io.IOException;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Says where a running {@code muster run} shows its jobs, so that {@code muster status} needs no address.
 *
 * <p>It is a file that is deleted at once and kept open. So it goes with its process however that ends, no cleaner of
 * temporary files can remove it, and only the same user can read it, through {@code /proc}.
 */
public final class JobListing {
    /** How the file's name begins. */
    public static final String PREFIX = "muster-jobs-";

    private static final int MOST_ENTRIES = 64;
    private static final int FIELDS = 7;

    public enum Kind {
        /** The command's own admin port. */
        OWN,
        /** The same, while a server is shown all that it has. */
        OWN_WITH_SERVER,
        SERVER,
        /** Another node's {@code muster run}, whose admin port answers only there. */
        PEER
    }

    /**
     * One place to ask.
     *
     * @param address as {@code --server} takes it; for a peer, its host's name */
    public record Entry(Kind kind, String job, String address, AgentSettings.Security security) {
        String toLine() {
            return Stream.of(
                            kind.name(),
                            job,
                            address,
                            absolute(security.authority()),
                            absolute(security.certificate()),
                            absolute(security.key()),
                            absolute(security.tokenFile()))
                    .map(field -> URLEncoder.encode(field, StandardCharsets.UTF_8))
                    .collect(Collectors.joining(" ", "", "\n"));
        }

        /** Empty for a line that is being written, or is of another release. */
        public static Optional<Entry> parse(String line) {
            try {
                List<String> fields = Stream.of(line.split(" ", -1))
                        .map(field -> URLDecoder.decode(field, StandardCharsets.UTF_8))
                        .toList();
                return fields.size() < FIELDS
                        ? Optional.empty()
                        : Optional.of(new Entry(
                                Kind.valueOf(fields.get(0)),
                                fields.get(1),
                                fields.get(2),
                                new AgentSettings.Security(
                                        false,
                                        file(fields.get(3)),
                                        file(fields.get(4)),
                                        file(fields.get(5)),
                                        file(fields.get(6)))));
            } catch (IllegalArgumentException malformed) {
                return Optional.empty();
            }
        }

        private static String absolute(@Nullable Path file) {
            return file == null ? "" : file.toAbsolutePath().toString();
        }

        private static @Nullable Path file(String field) {
            return field.isEmpty() ? null : Path.of(field);
        }
    }

    private final String ownLine;
    private final Set<String> otherLines = Recent.set(MOST_ENTRIES);
    private @Nullable FileChannel file;

    public JobListing(Entry own) {
        ownLine = own.toLine();
        write();
    }

    public void add(Entry entry) {
        if (otherLines.add(entry.toLine())) {
            write();
        }
    }

    private void write() {
        byte[] text = (ownLine + String.join("", otherLines)).getBytes(StandardCharsets.UTF_8);
        try {
            if (file == null) {
                file = FileChannel.open(
                        Files.createTempFile(PREFIX, ""), StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE);
            }
            file.write(ByteBuffer.wrap(text), 0);
            file.truncate(text.length);
        } catch (IOException noRoom) {
            // The job runs all the same, and is found by the address that it prints.
        }
    }
}
