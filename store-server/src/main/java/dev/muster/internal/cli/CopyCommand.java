package dev.muster.internal.cli;

import dev.muster.internal.core.text.Text;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Parameters;

/** The image has no {@code cp}, and an init container has to put Muster on a volume. */
@Command(
        name = "copy",
        mixinStandardHelpOptions = true,
        description = {
            "Copy this Muster, with its Java, into a folder. That may be a pod's volume.",
            "",
            "  muster copy /opt/muster"
        },
        footer = {"It then runs as FOLDER/bin/muster.", "Exit status: 0 copied; 1 failed."})
final class CopyCommand implements Callable<Integer> {
    /**
     * Only these are copied, as the prefix may be a whole Python environment. The launcher comes last, so that it
     * never exists without the files that it needs.
     */
    private static final List<String> PARTS = List.of("libexec/muster", "share/doc/muster", "bin/muster");

    /** The image stores the agent's class cache gzipped, at a quarter of its size. */
    private static final String PACKED_CACHE = "agent/classes.gz";

    @Parameters(paramLabel = "FOLDER", description = "It is made if need be. Other files in it stay.")
    Path folder = Path.of("");

    @Override
    public Integer call() {
        String prefix = System.getProperty("muster.prefix");
        if (prefix == null) {
            return fail("a checkout has no Java of its own to copy. Build the archive with scripts/dist.");
        } else if (folder.toString().isBlank()) {
            return fail("the folder's name is empty.");
        }
        try {
            for (String part : PARTS) {
                copy(Path.of(prefix, part), folder.resolve(part));
            }
        } catch (IOException e) {
            return fail(explain(e));
        } catch (UncheckedIOException e) {
            return fail(explain(Objects.requireNonNull(e.getCause())));
        }
        System.out.println(
                "Copied to " + Text.printable(folder.resolve("bin/muster").toString()));
        return ExitCode.OK;
    }

    private static void copy(Path from, Path to) throws IOException {
        List<Path> files;
        try (Stream<Path> all = Files.walk(from)) {
            files = all.filter(Files::isRegularFile).toList();
        }
        for (Path file : files) {
            Path target = to.resolve(from.relativize(file));
            Files.createDirectories(target.resolveSibling(""));
            if (file.endsWith(PACKED_CACHE)) {
                try (InputStream cache = new GZIPInputStream(Files.newInputStream(file))) {
                    Files.copy(cache, target.resolveSibling("classes"), StandardCopyOption.REPLACE_EXISTING);
                }
            } else {
                // The class cache is valid only for a jar of the same time.
                Files.copy(file, target, StandardCopyOption.REPLACE_EXISTING, StandardCopyOption.COPY_ATTRIBUTES);
            }
        }
    }

    private static String explain(IOException failure) {
        if (failure instanceof AccessDeniedException) {
            return failure.getMessage() + ": permission denied";
        }
        return failure.getMessage() + (failure instanceof FileAlreadyExistsException ? " is not a folder" : "");
    }

    private static int fail(String why) {
        System.err.println("muster copy: " + Text.printable(why));
        return ExitCode.SOFTWARE;
    }
}
