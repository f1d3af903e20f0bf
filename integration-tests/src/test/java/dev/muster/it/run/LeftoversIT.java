package dev.muster.it.run;

import static dev.muster.it.run.Shells.isRunning;
import static dev.muster.it.run.Shells.pid;
import static dev.muster.it.run.Shells.run;
import static dev.muster.it.run.Shells.signalGroup;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Lab;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code muster run} ends what its command left behind, and nothing else. */
@EnabledOnOs(OS.LINUX)
class LeftoversIT {
    private static final Duration GRACE = Duration.ofSeconds(3);
    private static final String APART = "setsid sh -c 'echo apart=$$; exec sleep 300' &";
    /** Outlives TERM, and says that it came. */
    private static final String STUBBORN = """
            mkfifo never
            setsid bash -c 'trap "echo got TERM" TERM; echo stubborn=$$; while :; do read <> never; done' &
            read _
            """;

    @RegisterExtension
    final Lab lab = new Lab();

    /** The lab cannot find orphans. */
    private final List<ProcessHandle> started = new ArrayList<>();

    @AfterEach
    void endWhatIsLeft() {
        started.forEach(ProcessHandle::destroyForcibly);
    }

    @Test
    void endsEveryKindOfLeftoverAndNoBystander() {
        Child bystander = lab.command("sleep", 300).start();
        Child agent = run(lab, "sh", "-c", APART + """
                        sleep 300 & echo plain=$!
                        (env -i sleep 300 & echo orphan=$!)
                        sh -c 'sleep 300 & echo loader=$!; exec sleep 300' &
                        sh -c 'trap "echo cleaned up; exit" TERM; echo stopped=$$; kill -STOP $$' &
                        read _
                        exit 7
                        """).start();
        List<Long> leftovers = Stream.of("apart", "plain", "orphan", "loader", "stopped")
                .map(name -> remember(agent, name))
                .toList();
        eventually().until(() -> Shells.proc(leftovers.get(4), "stat").contains(") T "));
        List<Long> withHelpers = Shells.children(agent.pid());

        agent.send("");

        assertThat(agent.awaitExit()).isEqualTo(7);
        assertThat(leftovers).noneMatch(Shells::isRunning);
        assertThat(withHelpers).noneMatch(Shells::isRunning);
        assertThat(agent.lines()).contains("cleaned up", "muster: ended 6 leftover processes");
        assertThat(isRunning(bystander.pid())).isTrue();
        assertThat(hasFolder()).isFalse();
    }

    @Test
    void doesNotWaitWhenNothingIsLeft() {
        Child agent = run(lab, "sh", "-c", "echo ready; read _").start();
        agent.awaitLine("ready");
        long start = System.nanoTime();

        agent.send("");

        assertThat(agent.awaitSuccess()).doesNotContain("leftover");
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(GRACE.dividedBy(2));
    }

    @ParameterizedTest
    @ValueSource(strings = {"INT", "KILL"})
    void endsLeftoversAfterCtrlCOrAKilledLauncher(String signal) {
        Child agent =
                run(lab, "sh", "-c", APART + "echo command=$$; exec sleep 300").start();
        long apart = remember(agent, "apart");
        long command = remember(agent, "command");

        if (signal.equals("INT")) {
            signalGroup(lab, signal, agent);
        } else {
            Child.signal(signal, command);
        }

        assertThat(agent.awaitExit()).isEqualTo(signal.equals("INT") ? 130 : 137);
        assertThat(isRunning(apart)).isFalse();
    }

    @Test
    void killsWhatIgnoresTermAndKeepsForkingAfterTheGrace() throws IOException {
        // Each generation holds the lock, and lives only a moment. There is an end to them if nobody steps in.
        Files.writeString(lab.directory().resolve("hop"), "sleep 0.02; [ $1 = 0 ] || { sh hop $(($1 - 1)) & }");
        String script = "exec 9> lock; flock 9; trap '' TERM; sh hop 3000 & echo ready; read _";
        Child agent = run(lab, "sh", "-c", script).start();
        agent.awaitLine("ready");
        long start = System.nanoTime();

        agent.send("");

        agent.awaitSuccess();
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(GRACE);
        assertThat(lab.command("flock", "-n", "lock", "true").run().status()).isZero();
    }

    @Test
    void ctrlCCutsTheGraceShort() {
        Child agent = run(lab, "sh", "-c", STUBBORN).start();
        long stubborn = remember(agent, "stubborn");
        long start = System.nanoTime();
        agent.send("");
        agent.awaitLine("got TERM");

        signalGroup(lab, "INT", agent);

        agent.awaitSuccess();
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(GRACE);
        assertThat(isRunning(stubborn)).isFalse();
    }

    @Test
    void theCtrlCThatEndedTheCommandLeavesTheGraceWholeAndKillingTheAgentDoesNotSaveALeftover() {
        Child agent = run(lab, "sh", "-c", STUBBORN).start();
        long stubborn = remember(agent, "stubborn");
        signalGroup(lab, "INT", agent);
        agent.awaitLine("got TERM");
        eventually().during(GRACE.dividedBy(6)).atMost(GRACE).until(() -> isRunning(stubborn));

        agent.kill();

        eventually().until(() -> !isRunning(stubborn));
    }

    @Test
    void keepsLeftoversWhenAsked() {
        Child agent = run(lab, "--keep-leftovers", "sh", "-c", APART + "read _").start();
        long apart = remember(agent, "apart");
        List<Long> withHelpers = Shells.children(agent.pid());

        agent.send("");

        agent.awaitSuccess();
        assertThat(withHelpers).noneMatch(Shells::isRunning);
        assertThat(isRunning(apart)).isTrue();
    }

    @Test
    void sparesChildrenFromBeforeExecAndTheirLaterOrphans() {
        String script = """
                mkfifo go
                sleep 300 & echo elder=$!
                (read _ < go; (sleep 300 & echo foundling=$!); echo orphaned) &
                exec "$@" sh -c 'echo > go; (env -i sleep 300 & echo own=$!); read _'
                """;
        Child agent = Shells.bash(lab, script, Shells.jar(lab)).start();
        long elder = remember(agent, "elder");
        long foundling = remember(agent, "foundling");
        long own = remember(agent, "own");
        agent.awaitLine("orphaned");
        assertThat(Shells.children(agent.pid())).contains(elder, foundling);

        agent.send("");

        agent.awaitSuccess();
        assertThat(isRunning(own)).isFalse();
        assertThat(List.of(elder, foundling)).allMatch(Shells::isRunning);
    }

    @Test
    void aKilledAgentTakesItsCommandAlongEvenWhenLeftoversAreKept() {
        Child bystander = lab.command("sleep", 300).start();
        Child agent = run(lab, "--keep-leftovers", "sh", "-c", APART + "echo command=$$; exec sleep 300")
                .start();
        List<Long> all = new ArrayList<>(List.of(remember(agent, "apart"), remember(agent, "command")));
        awaitGuarded(agent);
        all.addAll(Shells.children(agent.pid()));
        assertThat(hasFolder()).isTrue();

        agent.kill();

        eventually().untilAsserted(() -> assertThat(all).noneMatch(Shells::isRunning));
        assertThat(hasFolder()).isFalse();
        assertThat(isRunning(bystander.pid())).isTrue();
    }

    @Test
    void theGuardOutlivesTheAgentsWholeGroup() {
        Child agent = run(lab, "setsid", "sh", "-c", "echo command=$$; exec sleep 300")
                .start();
        long command = remember(agent, "command");
        awaitGuarded(agent);

        signalGroup(lab, "KILL", agent);

        eventually().until(() -> !isRunning(command) && !hasFolder());
    }

    @Test
    void helpersHoldNothingOfTheUsersAndDoNotBearMustersName() throws IOException {
        Child agent = run(lab, "sh", "-c", "echo command=$$; read _").start();
        long command = pid(agent, "command");
        List<Long> helpers = new ArrayList<>(Shells.children(agent.pid()));
        helpers.remove(Long.valueOf(command));

        assertThat(helpers).hasSize(2);
        for (long helper : helpers) {
            assertThat(Shells.proc(helper, "cmdline")).isNotEmpty().doesNotContainIgnoringCase("muster");
            for (int descriptor = 0; descriptor <= 2; descriptor++) {
                assertThat(Files.readSymbolicLink(Path.of("/proc/" + helper + "/fd/" + descriptor)))
                        .isNotEqualTo(Files.readSymbolicLink(Path.of("/proc/" + command + "/fd/" + descriptor)));
            }
        }
    }

    /** The command is running a moment before the guard has its pid. The reaper starts after that. */
    private static void awaitGuarded(Child agent) {
        eventually().until(() -> {
            try (Stream<Path> threads = Files.list(Path.of("/proc/" + agent.pid() + "/task"))) {
                return threads.anyMatch(thread -> Shells.proc(agent.pid(), "task/" + thread.getFileName() + "/comm")
                        .equals("reaper\n"));
            }
        });
    }

    private long remember(Child child, String name) {
        long pid = pid(child, name);
        ProcessHandle.of(pid).ifPresent(started::add);
        return pid;
    }

    private boolean hasFolder() {
        return Stream.of(lab.directory().toFile().list()).anyMatch(name -> name.startsWith("muster-"));
    }
}
