package dev.muster.internal.cli.client;

import dev.muster.internal.node.common.JobListing;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.UserPrincipal;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Finds this user's {@code muster run} commands on this host, by the {@link JobListing} that each keeps open. */
final class RunningCommands {
    private static final Path PROC = Path.of("/proc");
    private static final int MOST_COMMANDS = 1024;
    private static final int MOST_LISTING_BYTES = 1 << 20;

    record Command(long pid, List<JobListing.Entry> entries) {
        boolean showsOnAServer(String job) {
            return entries.stream()
                    .anyMatch(entry -> entry.kind() == JobListing.Kind.SERVER
                            && entry.job().equals(job));
        }
    }

    private RunningCommands() {}

    /** Oldest first, as a rule. There are none off Linux. */
    static List<Command> find() {
        try (Stream<Path> all = Files.list(PROC)) {
            Path self = PROC.resolve("self");
            UserPrincipal user = Files.getOwner(self);
            Path network = Files.readSymbolicLink(self.resolve("ns/net"));
            return all.filter(process -> nameOf(process).matches("\\d+"))
                    .flatMap(process -> read(process, user, network).stream())
                    .limit(MOST_COMMANDS)
                    .toList();
        } catch (IOException | UncheckedIOException noProc) {
            return List.of();
        }
    }

    /** A command in another network namespace has another loopback. */
    private static Optional<Command> read(Path process, UserPrincipal user, Path network) {
        try {
            if (!Files.getOwner(process).equals(user)
                    || !Files.readString(process.resolve("cmdline"), StandardCharsets.ISO_8859_1)
                            .contains("\0run\0")
                    || !Files.readSymbolicLink(process.resolve("ns/net")).equals(network)) {
                return Optional.empty();
            }
            try (Stream<Path> descriptors = Files.list(process.resolve("fd"))) {
                Path listing = descriptors
                        .filter(RunningCommands::isListing)
                        .findFirst()
                        .orElse(null);
                return listing == null
                        ? Optional.empty()
                        : Optional.of(new Command(Long.parseLong(nameOf(process)), entriesIn(listing)));
            }
        } catch (IOException | UncheckedIOException hasEnded) {
            return Optional.empty();
        }
    }

    private static List<JobListing.Entry> entriesIn(Path listing) throws IOException {
        try (InputStream in = Files.newInputStream(listing)) {
            return new String(in.readNBytes(MOST_LISTING_BYTES), StandardCharsets.UTF_8)
                    .lines()
                    .flatMap(line -> JobListing.Entry.parse(line).stream())
                    .toList();
        }
    }

    private static boolean isListing(Path descriptor) {
        try {
            return nameOf(Files.readSymbolicLink(descriptor)).startsWith(JobListing.PREFIX)
                    && Files.isRegularFile(descriptor);
        } catch (IOException hasClosed) {
            return false;
        }
    }

    private static String nameOf(Path path) {
        return String.valueOf(path.getFileName());
    }
}
