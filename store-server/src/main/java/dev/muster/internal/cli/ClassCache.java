package dev.muster.internal.cli;

import dev.muster.internal.node.process.Supervisor;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Has the JVM record the classes that a server or an agent loads in a {@link Rehearsal}, so that the next need not load
 * them. It fills a folder with the cache, and with {@code options}, an argument file that names it. Run it with the JVM,
 * the flags and the jar that they will have.
 */
public final class ClassCache {
    private static final boolean HAS_AOT = Runtime.version().feature() >= 25;
    /** Silences the JVM's warnings about a cache that it cannot use, as it then simply starts without one. */
    private static final String QUIET = "-Xlog:aot*=off:stderr\n";

    private static final long LONGEST_SECONDS = 120;
    private static final long POLL_MILLIS = 10;
    private static final Pattern STORE_PORT = Pattern.compile("MASTER_PORT=(\\d+)\\D");
    private static final Pattern ADMIN_PORT = Pattern.compile("http://[^/]*:(\\d+)/");

    /** Cached machine code would suit only this processor, and an image runs on others. */
    private static final String PORTABLE = "-XX:-AOTAdapterCaching";

    /** A server repeats the rehearsal's compilations as it starts. The JVM records them only at a level that counts calls. */
    private static final List<String> SERVER_TRAINING = List.of(PORTABLE, "-XX:TieredStopAtLevel=2");

    /** An agent repeats none, as they would delay its command. It warms up once that has started. */
    private static final List<String> AGENT_TRAINING = List.of(PORTABLE, "-XX:-AOTRecordTraining");

    private final boolean forAgent;
    private final Path draft;
    private final Path log;

    private ClassCache(boolean forAgent, Path draft) {
        this.forAgent = forAgent;
        this.draft = draft;
        this.log = draft.resolve("log");
    }

    public static void main(String[] args) throws InterruptedException {
        if (args.length != 2 || !List.of("server", "agent").contains(args[0])) {
            System.err.println(
                    "usage: java @jvm.options -cp muster.jar " + ClassCache.class.getName() + " server|agent FOLDER");
            System.exit(2);
        }
        try {
            Path folder = Files.createDirectories(Path.of(args[1]).toAbsolutePath());
            ClassCache cache = new ClassCache(args[0].equals("agent"), Files.createTempDirectory(folder, "draft"));
            // On Ctrl-C too.
            Runtime.getRuntime().addShutdownHook(new Thread(cache::cleanUp));
            cache.build(folder);
        } catch (IOException e) {
            System.err.println("muster: cannot build a class cache in " + args[1] + ": " + e);
            System.exit(1);
        }
    }

    /** Each file appears whole or not at all, as other servers may be starting from the same folder. */
    private void build(Path folder) throws IOException, InterruptedException {
        Path classes = folder.resolve("classes");
        if (forAgent) {
            recordAgent(draft.resolve("classes"));
        } else {
            recordServer(draft.resolve("classes"));
        }
        // The launcher reads the size, to notice a cache that was cut short.
        String size = "# " + Files.size(draft.resolve("classes")) + " bytes\n";
        Files.writeString(draft.resolve("options"), size + optionsFor(classes));
        for (String name : List.of("classes", "options")) {
            draft.resolve(name).toFile().setReadable(true, false);
            Files.move(draft.resolve(name), folder.resolve(name), StandardCopyOption.ATOMIC_MOVE);
        }
    }

    private void cleanUp() {
        ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
        try (Stream<Path> left = Files.list(draft)) {
            for (Path file : left.toList()) {
                Files.delete(file);
            }
            Files.delete(draft);
        } catch (IOException e) {
            System.err.println("muster: cannot remove " + draft + ": " + e);
        }
    }

    private void recordServer(Path cache) throws IOException, InterruptedException {
        Process server = start(recordingTo(cache), "--bind", "127.0.0.1", "--port", "0", "--admin-port", "0");
        Rehearsal rehearsal = new Rehearsal(awaitPort(server, ADMIN_PORT));
        rehearsal.directJobs(awaitPort(server, STORE_PORT));
        rehearsal.jobsBehindAgents();
        server.destroy();
        awaitSuccess(server);
    }

    private void recordAgent(Path cache) throws IOException, InterruptedException {
        List<String> arguments = new ArrayList<>(List.of("run", "--history-dir", draft.toString(), "--"));
        arguments.addAll(List.of("/bin/sh", "-c", "\"$@\" 1 & \"$@\" 0 && wait $! && ! read -r _", "sh"));
        arguments.addAll(java(List.of(), RehearsalRank.class));
        arguments.add(Integer.toString(freePort()));
        Process agent = start(recordingTo(cache), arguments.toArray(String[]::new));
        new Rehearsal(awaitPort(agent, ADMIN_PORT)).jobsBehindAgents();
        agent.getOutputStream().close();
        awaitSuccess(agent);
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }

    private List<String> recordingTo(Path cache) {
        List<String> flags = new ArrayList<>(List.of("-D" + Supervisor.RECORDS_CLASSES + "=true"));
        if (HAS_AOT) {
            flags.add("-XX:+UnlockDiagnosticVMOptions");
            flags.addAll(forAgent ? AGENT_TRAINING : SERVER_TRAINING);
        }
        flags.add((HAS_AOT ? "-XX:AOTCacheOutput=" : "-XX:ArchiveClassesAtExit=") + cache);
        return flags;
    }

    /** The command line of a JVM like this one. */
    private static List<String> java(List<String> flags, Class<?> program) {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(flags);
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), program.getName()));
        return command;
    }

    private Process start(List<String> flags, String... arguments) throws IOException {
        List<String> command = java(flags, Main.class);
        command.addAll(List.of(arguments));
        ProcessBuilder builder =
                new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile());
        // The settings of the real command, such as its ports, are not the rehearsal's.
        builder.environment().keySet().removeIf(name -> name.startsWith("MUSTER_") || name.startsWith("_MUSTER_"));
        return builder.start();
    }

    private int awaitPort(Process process, Pattern announcement) throws IOException, InterruptedException {
        for (long waited = 0; waited < TimeUnit.SECONDS.toMillis(LONGEST_SECONDS); waited += POLL_MILLIS) {
            Matcher port = announcement.matcher(output());
            if (port.find()) {
                return Integer.parseInt(port.group(1));
            } else if (process.waitFor(POLL_MILLIS, TimeUnit.MILLISECONDS)) {
                break;
            }
        }
        throw new IOException("the rehearsal did not start:\n" + output());
    }

    private void awaitSuccess(Process process) throws IOException, InterruptedException {
        if (!process.waitFor(LONGEST_SECONDS, TimeUnit.SECONDS) || process.exitValue() != 0) {
            throw new IOException("the rehearsal failed:\n" + output());
        }
    }

    private String output() throws IOException {
        return new String(Files.readAllBytes(log), StandardCharsets.UTF_8);
    }

    private String optionsFor(Path cache) {
        String quoted = '"' + cache.toString().replace("\\", "\\\\").replace("\"", "\\\"") + '"';
        return HAS_AOT ? "-XX:AOTCache=" + quoted + "\n" + QUIET : "-XX:SharedArchiveFile=" + quoted + "\n";
    }
}
