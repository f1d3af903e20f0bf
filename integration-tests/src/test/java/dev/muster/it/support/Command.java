package dev.muster.it.support;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** A process yet to start. Each method returns a changed copy, so one command can be the model for many. */
public final class Command {
    /** How a process ended. The output is stdout, then stderr. */
    public record Result(int status, String stdout, String stderr) {
        public String output() {
            return stdout + stderr;
        }
    }

    /** Settings of the user's shell that would change what a test sees. */
    private static final String NOT_INHERITED =
            "(MUSTER|MASTER|TORCH|TORCHELASTIC|PET|GLOO)_.*|RANK|WORLD_SIZE|NO_COLOR"
                    + "|JAVA_TOOL_OPTIONS|_JAVA_OPTIONS|JDK_JAVA_OPTIONS|JAVA_OPTS";

    private final Lab lab;
    private final List<String> argv = new ArrayList<>();
    private final Map<String, String> env = new HashMap<>();
    private String name;
    private Torch forkedFrom;
    private Zygote zygote;
    private Host host = Host.LOCAL;
    private Path directory;

    Command(Lab lab, String name, Torch forkedFrom) {
        this.lab = lab;
        this.name = name;
        this.forkedFrom = forkedFrom;
        this.directory = lab.directory();
    }

    public Command args(Object... more) {
        Command copy = copy();
        for (Object argument : more) {
            if (argument instanceof List<?> list) {
                list.forEach(item -> copy.argv.add(item.toString()));
            } else {
                copy.argv.add(argument.toString());
            }
        }
        return copy;
    }

    public Command env(String variable, Object value) {
        return env(Map.of(variable, value.toString()));
    }

    public Command env(Map<String, String> variables) {
        Command copy = copy();
        copy.env.putAll(variables);
        return copy;
    }

    /** The name under which a failure shows this process's output. */
    public Command named(String newName) {
        Command copy = copy();
        copy.name = newName;
        return copy;
    }

    public Command rank(int rank, int worldSize) {
        return env("RANK", rank).env("WORLD_SIZE", worldSize).named(name + "-rank" + rank);
    }

    /** Runs in that host's network namespace. Gloo then uses its link to the other host. */
    public Command on(Host newHost) {
        Command copy = env("GLOO_SOCKET_IFNAME", newHost.device());
        copy.host = newHost;
        return copy;
    }

    /** The default is the lab's own folder. */
    public Command in(Path workingDirectory) {
        Command copy = fresh();
        copy.directory = workingDirectory;
        return copy;
    }

    /** Starts a new interpreter instead of forking: seconds slower, but {@code import torch} sees the variables. */
    public Command fresh() {
        Command copy = copy();
        if (forkedFrom != null) {
            copy.argv.add(0, forkedFrom.python().toString());
            copy.forkedFrom = null;
        }
        return copy;
    }

    /** Makes this the last arguments of another program. */
    public Command wrappedIn(List<?> wrapper) {
        Command copy = fresh();
        copy.argv.addAll(0, wrapper.stream().map(Object::toString).toList());
        return copy;
    }

    /** For a process that has to be a descendant of whatever started that zygote. */
    public Command forkedBy(Zygote parent) {
        Command copy = copy();
        copy.zygote = parent;
        return copy;
    }

    public Child start() {
        Path log = lab.newLog(name);
        if (forkedFrom == null) {
            return lab.adopt(Io.unchecked(() -> spawn(log, null)));
        }
        Zygote parent = zygote == null ? Zygote.of(forkedFrom) : zygote;
        return lab.adopt(Io.unchecked(() -> parent.fork(name, argv, env, host, log)));
    }

    /** Starts ranks 0 to {@code worldSize - 1}. */
    public List<Child> startRanks(int worldSize) {
        return IntStream.range(0, worldSize)
                .mapToObj(rank -> rank(rank, worldSize).start())
                .toList();
    }

    /** Runs to the end, whatever the status. */
    public Result run() {
        Path stdout = lab.newLog(name);
        Path stderr = Path.of(stdout + ".stderr");
        int status =
                lab.adopt(Io.unchecked(() -> fresh().spawn(stdout, stderr))).awaitExit();
        return new Result(status, Child.read(stdout), Child.read(stderr));
    }

    /** Runs to the end, requires the status 0, and returns stdout. */
    public String output() {
        Result result = run();
        if (result.status() != 0) {
            throw new AssertionError(argv + " exited with " + result.status() + ":\n" + result.output());
        }
        return result.stdout();
    }

    private Child spawn(Path log, Path stderr) throws IOException {
        List<String> command = new ArrayList<>(host.prefix());
        command.addAll(argv);
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(Files.createDirectories(directory).toFile())
                .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()));
        if (stderr == null) {
            builder.redirectErrorStream(true);
        } else {
            builder.redirectError(stderr.toFile());
        }
        builder.environment().keySet().removeIf(variable -> variable.matches(NOT_INHERITED));
        // Where `muster run` saves its history.
        builder.environment()
                .put("XDG_STATE_HOME", lab.directory().resolve("state").toString());
        builder.environment().putAll(env);
        Process process = builder.start();
        return new Child(
                name,
                process.pid(),
                log,
                process.getOutputStream(),
                process.onExit().thenApply(Process::exitValue),
                () -> {
                    if (process.isAlive()) {
                        List<ProcessHandle> descendants = process.descendants().toList();
                        process.destroyForcibly();
                        descendants.forEach(ProcessHandle::destroyForcibly);
                        Io.unchecked(process::waitFor);
                    }
                });
    }

    private Command copy() {
        Command copy = new Command(lab, name, forkedFrom);
        copy.argv.addAll(argv);
        copy.env.putAll(env);
        copy.zygote = zygote;
        copy.host = host;
        copy.directory = directory;
        return copy;
    }
}
