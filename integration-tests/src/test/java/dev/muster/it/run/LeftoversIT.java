package dev.muster.it.run;

import static dev.muster.it.run.Shells.isRunning;
import static dev.muster.it.run.Shells.pid;
import static dev.muster.it.run.Shells.run;
import static dev.muster.it.run.Shells.signalGroup;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Requires;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code muster run} leaves what is not the job's running, and names it. */
@EnabledOnOs(OS.LINUX)
@Execution(CONCURRENT)
class LeftoversIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @RegisterExtension
    final Orphans orphans = new Orphans();

    @ParameterizedTest
    @CsvSource({"false, 0", "true, 0", "true, 7"})
    void aDetachedUploadAndASlowLogConsumerFinishAfterTheCommand(boolean isWrapped, int status) {
        String script = """
                exec > >(echo consumer=$BASHPID >&2; until [ -e go ]; do sleep 0.1; done; cat > log)
                RANK=0 WORLD_SIZE=1 setsid sh -c '
                  echo upload=$$ >&2; until [ -e go ]; do sleep 0.1; done; seq 6 > parts; echo uploaded >&2' &
                seq 100
                exit $0
                """;
        List<Object> command = List.of("bash", "-c", script, status);
        Child job = (isWrapped ? run(lab, command) : lab.command(command)).start();

        assertThat(job.awaitExit()).isEqualTo(status);
        long consumer = orphans.pid(job, "consumer");
        long upload = orphans.pid(job, "upload");
        lab.command("touch", "go").output();

        eventually().until(() -> !isRunning(consumer) && !isRunning(upload));
        assertThat(lab.directory().resolve("parts")).content().hasLineCount(6);
        assertThat(lab.directory().resolve("log")).content().hasLineCount(100);
        if (isWrapped) {
            assertThat(job.awaitLine("left running")).contains("pid " + consumer + " (bash", "pid " + upload + " (sh");
            assertThat(hasFolder()).isFalse();
        }
    }

    @Test
    void aTmuxServerCanStillBeUsedAfterCtrlC() {
        List<Object> tmux = List.of(
                Requires.program("tmux"), "-f", "/dev/null", "-S", lab.scratch().resolve("socket"));
        String script = "\"$@\" new -d cat; \"$@\" display -p 'server=#{pid}'; exec sleep 300";
        Child agent = run(lab, "sh", "-c", script, "sh", tmux).start();
        long server = orphans.pid(agent, "server");

        signalGroup(lab, "INT", agent);

        assertThat(agent.awaitExit()).isEqualTo(130);
        assertThat(agent.awaitLine("left running")).contains("pid " + server + " (tmux");
        assertThat(lab.command(tmux, "new", "-d", "-P", "-F", "#{pid}", "cat").output())
                .isEqualTo(server + "\n");
    }

    @Test
    void namesOnlySoManyAndSoMuch() {
        String script = "for i in $(seq 12); do sleep 300 $(seq -f %g.0 100) & echo sleeper$i=$!; done";
        Child agent = run(lab, "sh", "-c", script).start();
        for (int i = 1; i <= 12; i++) {
            orphans.pid(agent, "sleeper" + i);
        }

        agent.awaitSuccess();

        assertThat(agent.awaitLine("left running")).endsWith("...) and 2 more.").hasSizeLessThan(1200);
    }

    @Test
    void aBusyPythonThatNeverBecomesARankIsLeftRunning() {
        Child agent = run(lab, "sh", "-c", "python3 -c 'while True: pass' & echo busy=$!")
                .start();
        long busy = orphans.pid(agent, "busy");

        assertThat(agent.awaitSuccess()).contains("left running: pid " + busy);
        assertThat(isRunning(busy)).isTrue();
    }

    @Test
    void saysNothingOfChildrenFromBeforeExecAndTheirLaterOrphans() {
        String script = """
                mkfifo go
                sleep 300 & echo elder=$!
                (read _ < go; (sleep 300 & echo foundling=$!); echo orphaned) &
                exec "$@" sh -c 'echo > go; (env -i sleep 301 & echo own=$!); read _'
                """;
        Child agent = Shells.bash(lab, script, Shells.jar(lab)).start();
        long elder = orphans.pid(agent, "elder");
        long foundling = orphans.pid(agent, "foundling");
        long own = orphans.pid(agent, "own");
        agent.awaitLine("orphaned");
        assertThat(Shells.children(agent.pid())).contains(elder, foundling);

        agent.send("");

        agent.awaitSuccess();
        assertThat(agent.lines()).contains("muster: left running: pid " + own + " (sleep 301).");
        assertThat(List.of(elder, foundling, own)).allMatch(Shells::isRunning);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aKilledAgentTakesItsCommandAlongAndNothingElse(boolean withItsGroup) {
        String script = "sleep 300 & echo upload=$!; trap 'echo heard' USR1; echo command=$$; while :; do wait; done";
        Child agent = run(lab, "setsid", "sh", "-c", script).start();
        long upload = orphans.pid(agent, "upload");
        orphans.pid(agent, "command");
        // Signals are passed on only once the guard knows of the command.
        agent.signal("USR1");
        agent.awaitLine("heard");
        List<Long> withHelpers = Shells.children(agent.pid());
        assertThat(hasFolder()).isTrue();

        if (withItsGroup) {
            signalGroup(lab, "KILL", agent);
        } else {
            agent.kill();
        }

        eventually().untilAsserted(() -> assertThat(withHelpers).noneMatch(Shells::isRunning));
        assertThat(hasFolder()).isFalse();
        assertThat(isRunning(upload)).isTrue();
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

    private boolean hasFolder() {
        return Stream.of(lab.directory().toFile().list()).anyMatch(name -> name.startsWith("muster-"));
    }
}
