package dev.muster.it.run;

import static dev.muster.it.run.Shells.bash;
import static dev.muster.it.run.Shells.jar;
import static dev.muster.it.run.Shells.launcher;
import static dev.muster.it.run.Shells.pid;
import static dev.muster.it.run.Shells.run;
import static dev.muster.it.run.Shells.signalGroup;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A command under {@code muster run} gets what it would get without it. */
@EnabledOnOs(OS.LINUX)
class WrapperIT {
    private static final List<String> SIGNALS = List.of("HUP", "INT", "QUIT", "USR1", "USR2", "ALRM", "TERM");
    private static final String LISTENER = """
            import os, signal, sys
            if sys.argv[1:] == ["apart"]:
                os.setpgid(0, 0)
            heard = signal.valid_signals() - {signal.SIGTSTP, signal.SIGCONT}
            signal.pthread_sigmask(signal.SIG_BLOCK, heard)
            print(f"listener={os.getpid()}\\nagent={os.getppid()}", flush=True)
            while True:
                print("got", signal.Signals(signal.sigwait(heard)).name[3:], flush=True)
            """;

    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void passesStreamsAndTheStatus() {
        Command.Result result = bash(lab, "echo typed | \"$@\" sh -c 'cat; echo complaint >&2; exit 42'", launcher())
                .run();

        assertThat(result.stdout()).isEqualTo("typed\n");
        assertThat(result.stderr()).contains("complaint\n");
        assertThat(result.status()).isEqualTo(42);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void passesArgumentsAndVariablesByteForByte(boolean byLauncher) {
        String script = """
                echo surprise > file
                show='printf "[%s]" "$@"; cat /proc/$$/environ'
                big=$(printf %0100000d 1)
                for way in bare wrapped; do
                  [ $way = bare ] && wrapper=() || wrapper=("$@")
                  env LC_ALL=C ODD=$'\\xff\\xc3\\xa9\\n' a.b=c 'BASH_FUNC_module%%=() { :; }' root=1 jar=2 java=3 big=$big \
                    "${wrapper[@]}" sh -c "$show" sh '' 'a b' $'\\xff\\xc3\\xa9' @file -- --help --keep-leftovers \
                    status '"q"' '*' '' | tr '\\0' '\\n' | grep -av '^PYTHONPATH=\\|^MUSTER_' | cat -v > $way
                done
                cat wrapped
                diff bare wrapped | cut -c -200 >&2
                cmp bare wrapped
                """;

        assertThat(bash(lab, script, byLauncher ? launcher() : jar(lab)).output())
                .startsWith("[][a b][M-^?M-CM-)][@file][--][--help]")
                .contains("BASH_FUNC_module%%=", "root=1");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void passesInheritedDescriptorsAndNoOthers(boolean byLauncher) {
        String script = """
                "$@" sh -c 'cat <&3; cat $0; ls /proc/$$/fd' <(echo substituted) 3<<< third
                """;

        assertThat(bash(lab, script, byLauncher ? launcher() : jar(lab))
                        .output()
                        .lines())
                .containsExactly("third", "substituted", "0", "1", "2", "3", "63");
    }

    @ParameterizedTest
    @CsvSource({"false, HUP INT QUIT", "true, QUIT PIPE USR2", "true, WINCH"})
    void passesIgnoredSignalsAndBlocksNone(boolean byLauncher, String ignored) {
        String script =
                "trap '' " + ignored + "; grep ^Sig[BI] /proc/self/status; \"$@\" grep ^Sig[BI] /proc/self/status";

        List<Long> sets = bash(lab, script, byLauncher ? launcher() : jar(lab))
                .output()
                .lines()
                // The C library keeps signals 32 and 33 to itself.
                .map(line -> Long.parseUnsignedLong(line.substring(line.indexOf('\t') + 1), 16) & ~(3L << 31))
                .toList();

        assertThat(sets.subList(2, 4)).isEqualTo(sets.subList(0, 2));
    }

    @Test
    void passesTheLimitOnOpenFiles() {
        assertThat(bash(lab, "ulimit -Sn 200; \"$@\" sh -c 'ulimit -Sn'", launcher())
                        .output())
                .isEqualTo("200\n");
    }

    @Test
    void writesNothingInTheHomeFolder() throws IOException {
        Path home = Files.createDirectory(lab.directory().resolve("home"));

        run(lab, "true")
                .env("HOME", home)
                .env("XDG_CACHE_HOME", home)
                .env("JAVA_TOOL_OPTIONS", "-Duser.home=" + home)
                .output();

        assertThat(home).isEmptyDirectory();
    }

    @Test
    void runsAScriptWithNoInterpreterLine() throws IOException {
        executable("plain", "echo \"ran with $1\"\n");

        assertThat(run(lab, "--", "plain", "this")
                        .env("PATH", lab.directory() + ":" + System.getenv("PATH"))
                        .output())
                .isEqualTo("ran with this\n");
    }

    @ParameterizedTest
    @CsvSource({
        "no-such-program, 127, command not found",
        "SEED=1, 127, 'command not found. To set a variable, put `env` first'",
        "train.py, 127, 'command not found. To run a script, put `python` first'",
        "./orphaned, 127, its interpreter was not found",
        "./data, 126, cannot execute",
        "./foreign, 126, cannot execute"
    })
    void saysWhyACommandCannotStart(String program, int status, String reason) throws IOException {
        Files.writeString(lab.directory().resolve("data"), "echo no\n");
        executable("orphaned", "#!/no/such/shell\n");
        executable("foreign", "\177ELF\0\0\0\0");

        Command.Result result = run(lab, program).run();

        assertThat(result.status()).isEqualTo(status);
        assertThat(result.stderr()).containsOnlyOnce("muster: " + program + ": " + reason);
        assertThat(lab.directory()).isDirectoryNotContaining("glob:**/muster-*");
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 3, 9, 11})
    void diesOfTheCommandsSignal(int signal) {
        String waiter = "import os, sys; print(os.waitpid(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[1])";
        String script =
                "ulimit -Sc hard; python3 -c '" + waiter + "' \"$@\" sh -c 'ulimit -c 0; kill -" + signal + " $$'";

        // A core dump would add 128.
        assertThat(bash(lab, script, jar(lab)).output()).isEqualTo(signal + "\n");
        assertThat(lab.directory()).isDirectoryNotContaining("glob:**/hs_err*");
    }

    @Test
    void theCommandGetsEachSignalOnceWhoeverItWasSentTo() {
        Child agent = run(lab, "python3", "-c", LISTENER).start();
        agent.awaitLine("agent=");
        List<String> expected = new ArrayList<>();

        for (String signal : SIGNALS) {
            signalGroup(lab, signal, agent);
            agent.awaitLine("got " + signal);
        }
        expected.addAll(SIGNALS);
        expected.add(drain(agent, agent.pid(), 1));
        for (String signal : SIGNALS) {
            agent.signal(signal);
            agent.awaitLines("got " + signal, 2);
        }
        expected.addAll(SIGNALS);
        expected.add(drain(agent, agent.pid(), 2));
        // As Slurm does it.
        lab.command("bash", "-c", "kill -s USR1 \"$@\"", "bash", Shells.children(agent.pid()), agent.pid())
                .output();
        agent.awaitLines("got USR1", 3);
        expected.add("USR1");
        expected.add(drain(agent, agent.pid(), 3));

        assertThat(heard(agent)).isEqualTo(expected);
        assertThat(agent.output()).doesNotContain("thread dump");
    }

    @Test
    void aCommandThatLeftTheGroupStillGetsTheGroupsSignals() {
        Child agent = run(lab, "python3", "-c", LISTENER, "apart").start();
        agent.awaitLine("agent=");

        signalGroup(lab, "TERM", agent);
        drain(agent, agent.pid(), 1);

        assertThat(heard(agent)).containsExactly("TERM", "PWR");
    }

    @Test
    void theTerminalsKeysWork() throws IOException {
        Files.writeString(lab.directory().resolve("listener.py"), LISTENER);
        Child terminal = Shells.terminal(lab).start();
        terminal.send("\"$@\" sh -c 'echo a$0; read x < /dev/tty; echo read $x; exec python3 listener.py' sking");
        terminal.awaitLine("asking");
        terminal.send("answer");
        terminal.awaitLine("read answer");
        long listener = pid(terminal, "listener");
        long agent = pid(terminal, "agent");

        terminal.send("\032");
        terminal.awaitLine("Stopped");
        eventually().until(() -> Shells.proc(listener, "stat").contains(") T "));
        terminal.send("fg");
        eventually().until(() -> !Shells.proc(listener, "stat").contains(") T "));
        terminal.send("\003");
        terminal.awaitLine("got INT");
        drain(terminal, agent, 1);

        assertThat(heard(terminal)).containsExactly("INT", "PWR");
    }

    @Test
    void ctrlCStopsAShellLoop() {
        String script = "for round in 1 2; do \"$@\" sh -c 'echo round; [ $0 = 2 ] || exec sleep 300' $round; done";
        Child loop = bash(lab, script, jar(lab)).start();
        loop.awaitLine("round");

        signalGroup(lab, "INT", loop);

        assertThat(loop.awaitExit()).isEqualTo(130);
        assertThat(loop.lines()).containsOnlyOnce("round");
    }

    @Test
    void jstackAndJcmdGetTheirAnswerAndTheCommandNoSignal() {
        Child agent = run(lab, "python3", "-c", LISTENER).start();
        agent.awaitLine("agent=");

        assertThat(lab.command(Project.JAVA.resolveSibling("jstack"), agent.pid())
                        .output())
                .contains("\"reaper\"");
        assertThat(lab.command(Project.JAVA.resolveSibling("jcmd"), agent.pid(), "VM.version")
                        .output())
                .contains("JDK");
        drain(agent, agent.pid(), 1);
        agent.signal("QUIT");
        agent.awaitLine("got QUIT");
        Child.signal("KILL", pid(agent, "listener"));
        agent.awaitExit();

        assertThat(heard(agent)).containsExactly("PWR", "QUIT");
        assertThat(agent.output()).doesNotContain("thread dump");
        assertThat(Path.of("/tmp/.java_pid" + agent.pid())).doesNotExist();
    }

    @Execution(CONCURRENT)
    @Test
    void endsThoughStandardErrorIsAFullPipe() {
        String caller = """
                import os, subprocess, sys
                _, pipe = os.pipe()
                os.set_blocking(pipe, False)
                os.write(pipe, bytes(1 << 20))
                os.set_blocking(pipe, True)
                commands = (["sh", "-c", "exit 3"], ["no-such-program"])
                agents = [subprocess.Popen(sys.argv[1:] + command, stderr=pipe) for command in commands]
                print(*(agent.wait() for agent in agents))
                """;

        // The slip in this name draws a warning before the command starts.
        assertThat(lab.command("python3", "-c", caller, jar(lab))
                        .env("MUSTER_KILL_AFTR", "1s")
                        .output())
                .isEqualTo("3 127\n");
    }

    /** With 16 the JVM starts and the agent does not. With 8 only the launcher can speak. */
    @ParameterizedTest
    @CsvSource({"16, false", "8, true"})
    void saysInOneLineThatTheLimitOnProcessesIsTooLow(int limit, boolean byLauncher) {
        Requires.root();
        Path copy = lab.scratch();
        List<String> files = List.of(
                "muster",
                "packaging/inheritance.sh",
                "store-server/jvm.options",
                "store-server/agent.options",
                "store-server/target/muster.jar");
        lab.command("cp", "--parents", files, copy).in(Project.ROOT).output();
        lab.command("chmod", "-R", "a+rX", copy).output();
        List<Object> muster = byLauncher
                ? List.of("./muster")
                : List.of(
                        Project.JAVA,
                        "@store-server/jvm.options",
                        "@store-server/agent.options",
                        "-XX:-UsePerfData",
                        "-jar",
                        files.get(4));
        // The limit counts all of a user's processes, and does not bind root.
        List<String> asNewUser = List.of("setpriv", "--reuid=54322", "--regid=54322", "--clear-groups");

        Command.Result result = lab.command(asNewUser, "prlimit", "--nproc=" + limit, muster, "run", "true")
                .in(copy)
                .run();

        assertThat(result.status()).isEqualTo(125);
        assertThat(result.output()).hasLineCount(1).startsWith("muster: ").contains("`ulimit -u`");
    }

    /** Signals are passed on lowest first, so any repeat of an earlier one would come before this. */
    private static String drain(Child output, long agent, int count) {
        Child.signal("30", agent);
        output.awaitLines("got PWR", count);
        return "PWR";
    }

    private static List<String> heard(Child child) {
        return child.lines().stream()
                .filter(line -> line.contains("got "))
                .map(line -> line.substring(line.indexOf("got ") + 4))
                .toList();
    }

    private void executable(String name, String content) throws IOException {
        Path file = Files.writeString(lab.directory().resolve(name), content);
        assertThat(file.toFile().setExecutable(true)).isTrue();
    }
}
