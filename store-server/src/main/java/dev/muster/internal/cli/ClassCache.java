package dev.muster.internal.cli;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/**
 * Has the JVM record the classes that a {@link Rehearsal} loads, so that a server need not load them at its start or in
 * its first job. It fills a folder with the cache, and with {@code options}, an argument file that names it. Run it
 * with the JVM, the flags and the jar that the server will have.
 */
public final class ClassCache {
    private static final boolean AHEAD_OF_TIME = Runtime.version().feature() >= 25;
    private static final long LONGEST_SECONDS = 120;

    private ClassCache() {}

    public static void main(String[] args) throws InterruptedException {
        if (args.length != 1) {
            System.err.println("usage: java @jvm.options -cp muster.jar " + ClassCache.class.getName() + " FOLDER");
            System.exit(2);
        }
        try {
            build(Path.of(args[0]).toAbsolutePath());
        } catch (IOException e) {
            System.err.println("muster: cannot build a class cache in " + args[0] + ": " + e);
            System.exit(1);
        }
    }

    /** Each file appears whole or not at all, as other servers may be starting from the same folder. */
    private static void build(Path folder) throws IOException, InterruptedException {
        Path draft = Files.createTempDirectory(Files.createDirectories(folder), "draft");
        try {
            Path classes = folder.resolve("classes");
            rehearse(draft.resolve("classes"), draft.resolve("log"));
            // The launcher reads the size, to notice a cache that was cut short.
            String size = "# " + Files.size(draft.resolve("classes")) + " bytes\n";
            Files.writeString(draft.resolve("options"), size + optionsFor(classes));
            for (String name : List.of("classes", "options")) {
                draft.resolve(name).toFile().setReadable(true, false);
                Files.move(draft.resolve(name), folder.resolve(name), StandardCopyOption.ATOMIC_MOVE);
            }
        } finally {
            try (Stream<Path> left = Files.list(draft)) {
                for (Path file : left.toList()) {
                    Files.delete(file);
                }
            }
            Files.delete(draft);
        }
    }

    private static void rehearse(Path cache, Path log) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        if (AHEAD_OF_TIME) {
            // Cached machine code would suit only this processor, and an image runs on others.
            command.addAll(List.of("-XX:+UnlockDiagnosticVMOptions", "-XX:-AOTAdapterCaching"));
        }
        command.add((AHEAD_OF_TIME ? "-XX:AOTCacheOutput=" : "-XX:ArchiveClassesAtExit=") + cache);
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), Rehearsal.class.getName()));
        ProcessBuilder builder =
                new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile());
        // The settings of the real server, such as its ports, are not the rehearsal's.
        builder.environment().keySet().removeIf(name -> name.startsWith("MUSTER_"));
        Process process = builder.start();
        if (!process.waitFor(LONGEST_SECONDS, TimeUnit.SECONDS)) {
            process.descendants().forEach(ProcessHandle::destroyForcibly);
            process.destroyForcibly().waitFor();
        }
        if (process.exitValue() != 0 || !Files.exists(cache)) {
            throw new IOException("the rehearsal failed:\n" + Files.readString(log));
        }
    }

    private static String optionsFor(Path cache) {
        String quoted = '"' + cache.toString().replace("\\", "\\\\").replace("\"", "\\\"") + '"';
        return AHEAD_OF_TIME
                ? "-XX:AOTCache=" + quoted + "\n-Xlog:aot*=off:stderr\n"
                : "-XX:SharedArchiveFile=" + quoted + "\n";
    }
}
