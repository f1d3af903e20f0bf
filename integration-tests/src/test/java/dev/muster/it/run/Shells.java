package dev.muster.it.run;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Project;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Ways to start {@code muster run} as a user's shell would, and to look at the processes. */
final class Shells {
    /** The test's own JVM may have been started with signals ignored, and blocks QUIT. */
    static final List<String> CLEAN = List.of("env", "--default-signal");

    private static final String TERMINAL = "import pty, sys; pty.spawn(sys.argv[1:])";

    private Shells() {}

    /** Its pid is the agent's, and that of a new process group. */
    static Command run(Lab lab, Object... args) {
        return lab.command(CLEAN, "setsid", jar(lab)).args(args).named("muster");
    }

    /** In the script, {@code "$@"} is the given way to say {@code muster run}. */
    static Command bash(Lab lab, String script, List<String> musterRun) {
        return lab.command(CLEAN, "setsid", "bash", "-c", script, "bash", musterRun)
                .env("JAVA_HOME", System.getProperty("java.home"))
                .named("bash");
    }

    /** An interactive shell on a terminal, where {@code "$@"} is {@code muster run}. What is sent is typed. */
    static Command terminal(Lab lab) {
        return lab.command(CLEAN, "python3", "-c", TERMINAL, "bash", "--norc", "--noediting", "-is", jar(lab))
                .env("HISTFILE", "/dev/null")
                .named("terminal");
    }

    /** Its temporary files are in the lab's folder. */
    static List<String> jar(Lab lab) {
        List<String> command = new ArrayList<>(List.of(Project.JAVA.toString(), "-Djava.io.tmpdir=" + lab.directory()));
        command.addAll(MusterProcess.QUICK_JVM);
        command.addAll(lab.jarOptions());
        command.add("run");
        return command;
    }

    static List<String> launcher() {
        return List.of(Project.LAUNCHER.toString(), "run");
    }

    static void signalGroup(Lab lab, String signal, Child leader) {
        lab.command("bash", "-c", "kill -s $0 -- -$1", signal, leader.pid()).output();
    }

    /** The number in the line {@code NAME=NUMBER}. */
    static long pid(Child child, String name) {
        child.awaitLine(name + "=");
        return Long.parseLong(child.find(name + "=(\\d+)"));
    }

    static List<Long> children(long pid) {
        return ProcessHandle.of(pid).stream()
                .flatMap(ProcessHandle::children)
                .map(ProcessHandle::pid)
                .toList();
    }

    /** A zombie does not count. */
    static boolean isRunning(long pid) {
        String stat = proc(pid, "stat");
        return !stat.isEmpty() && !stat.contains(") Z ");
    }

    static String proc(long pid, String file) {
        try {
            return Files.readString(Path.of("/proc/" + pid, file), StandardCharsets.ISO_8859_1);
        } catch (IOException gone) {
            return "";
        }
    }
}
