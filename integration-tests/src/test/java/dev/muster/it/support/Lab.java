package dev.muster.it.support;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.TestExecutionExceptionHandler;
import org.opentest4j.TestAbortedException;

/**
 * Starts a test's processes, adds their output to a failure, and ends them all afterwards.
 *
 * <pre>{@code
 * @RegisterExtension
 * final Lab lab = new Lab();
 *
 * @TorchTest(since = "2.1")
 * void trains(Torch torch) {
 *     MusterProcess muster = lab.muster("--world-size", 4).start();
 *     Child.awaitSuccess(lab.python(torch, "job.py").env(muster.agentEnv()).startRanks(4));
 * }
 * }</pre>
 *
 * For processes that a whole class shares, make a lab in {@code @BeforeAll} and close it in {@code @AfterAll}.
 */
public final class Lab implements BeforeEachCallback, AfterEachCallback, TestExecutionExceptionHandler, AutoCloseable {
    private static final int REPORTED_CHARS = 6000;

    private final List<Child> children = new CopyOnWriteArrayList<>();
    private final List<MusterProcess> servers = new CopyOnWriteArrayList<>();
    private final List<Path> scratch = new CopyOnWriteArrayList<>();
    private final AtomicInteger logs = new AtomicInteger();
    private String name;
    private Path directory;
    private volatile Path jar = Project.JAR;

    private record StockStore(String address, int port, Child process) implements Store {}

    public Lab() {
        this("lab");
    }

    Lab(String name) {
        this.name = name;
    }

    /** Every server, agent and subcommand that starts from now on is this build. */
    public void use(Path musterJar) {
        jar = musterJar;
    }

    /** The end of Java's options, which names the build in use. */
    public List<String> jarOptions() {
        return jar.equals(Project.JAR)
                ? List.of(ClassArchive.OPTION, "-jar", jar.toString())
                : List.of("-jar", jar.toString());
    }

    /** A server with these flags, on loopback and free ports unless they say otherwise. Call {@code start()}. */
    public MusterProcess.Builder muster(Object... flags) {
        return new MusterProcess.Builder(this, flags);
    }

    /** {@code java -jar muster.jar} with exactly these arguments. */
    public Command musterCommand(Object... args) {
        return command(Project.JAVA, MusterProcess.QUICK_JVM, jarOptions())
                .args(args)
                .named("muster");
    }

    /** Any program. An argument that is a list is spread out. */
    public Command command(Object... argv) {
        Object program = argv[0] instanceof List<?> list ? list.get(0) : argv[0];
        return new Command(this, Path.of(program.toString()).getFileName().toString(), null).args(argv);
    }

    /** A script under {@code src/test/python}, or at an absolute path, forked with PyTorch already imported. */
    public Command python(Torch torch, Object script, Object... args) {
        Path path = Project.PYTHON.resolve(script.toString());
        return forked(torch, path.getFileName().toString()).args(path).args(args);
    }

    /**
     * Name its script with {@code Project.PYTHON.resolve(...)}. Each worker imports PyTorch anew, unless the arguments
     * include {@code --start_method=fork --run_path}.
     */
    public Command torchrun(Torch torch, Object... args) {
        return forked(torch, "torchrun").args("-m", "torch.distributed.run").args(args);
    }

    public Console console(Torch torch) {
        return new Console(consoleCommand(torch));
    }

    public Command consoleCommand(Torch torch) {
        return python(torch, "support/console.py");
    }

    /** PyTorch's own server. */
    public Store stockStore(Torch torch) {
        return stockStore(torch, Host.LOCAL);
    }

    public Store stockStore(Torch torch, Host host) {
        int port = Ports.free();
        Child process = python(torch, "support/stock_store.py", port).on(host).start();
        process.awaitLine("store ready");
        return new StockStore(host.address(), port, process);
    }

    /** Two hosts of this test's own. Skips the test where the system allows none. */
    public Network network() {
        return Network.create(this);
    }

    /** A folder for this test's files and logs. */
    public synchronized Path directory() {
        if (directory == null) {
            directory =
                    Io.unchecked(() -> Files.createTempDirectory(Files.createDirectories(Project.LOGS), name + "-"));
        }
        return directory;
    }

    /** A new folder outside the checkout that anybody may read, for large files. It goes when the lab closes. */
    public Path scratch() {
        Path folder = Io.unchecked(() -> Files.createTempDirectory("muster-test-"));
        scratch.add(folder);
        return Io.unchecked(() -> Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwxr-xr-x")));
    }

    /** The end of every process's output. */
    public String report() {
        StringBuilder report = new StringBuilder("Logs are in " + directory() + "\n");
        for (Child child : children) {
            String output = child.output().strip();
            if (!output.isEmpty() || child.isAlive() || child.awaitExit() != 0) {
                report.append("----- ").append(child).append(" -----\n");
                report.append(output, Math.max(0, output.length() - REPORTED_CHARS), output.length());
                report.append('\n');
            }
        }
        return report.toString();
    }

    @Override
    public void beforeEach(ExtensionContext context) {
        name = context.getRequiredTestClass().getSimpleName() + "."
                + context.getRequiredTestMethod().getName();
    }

    @Override
    public void handleTestExecutionException(ExtensionContext context, Throwable failure) throws Throwable {
        if (failure instanceof TestAbortedException) {
            throw failure;
        }
        throw new AssertionError(context.getDisplayName() + ": " + failure + "\n" + report(), failure);
    }

    @Override
    public void afterEach(ExtensionContext context) {
        close();
    }

    /** Kills every process, newest first. Fails if a server logged a leak or a stack trace. */
    @Override
    public void close() {
        for (int i = children.size() - 1; i >= 0; i--) {
            children.get(i).close();
        }
        scratch.forEach(folder -> command("rm", "-rf", folder).run());
        scratch.clear();
        children.clear();
        List<MusterProcess> ended = new ArrayList<>(servers);
        servers.clear();
        ended.forEach(MusterProcess::close);
    }

    Path newLog(String process) {
        String file = logs.incrementAndGet() + "-" + process.replaceAll("[^\\w.-]", "_") + ".log";
        return Io.unchecked(() -> Files.createFile(directory().resolve(file)));
    }

    Child adopt(Child child) {
        children.add(child);
        return child;
    }

    MusterProcess adopt(MusterProcess server) {
        servers.add(server);
        return server;
    }

    private Command forked(Torch torch, String process) {
        return new Command(this, process, torch)
                .env("GLOO_SOCKET_IFNAME", "lo")
                // PyTorch looks up the name of each peer, and a lost DNS reply would cost it five seconds.
                .env("RES_OPTIONS", "attempts:0")
                .env("OMP_NUM_THREADS", 1)
                .env("PYTHONUNBUFFERED", 1)
                .env("PYTHONNOUSERSITE", 1);
    }
}
