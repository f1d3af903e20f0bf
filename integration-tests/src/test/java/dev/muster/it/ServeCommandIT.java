package dev.muster.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.protocol.Blob;
import dev.muster.protocol.StoreClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Starting the server: the jar, the launcher, flags, variables and logs. */
class ServeCommandIT {
    private static final List<String> ANY_PORTS = List.of("--bind", "127.0.0.1", "--port", "0", "--admin-port", "0");

    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void theJarRunsByItselfFromAnyDirectory() throws IOException {
        Path elsewhere = Files.createDirectory(lab.directory().resolve("some where"));
        Path copy = Files.copy(Project.JAR, elsewhere.resolve("muster.jar"));

        Child server = lab.command(Project.JAVA, "-jar", "muster.jar", ANY_PORTS)
                .in(elsewhere)
                .start();

        server.awaitLine("# Status page");
        assertThat(server.output()).contains("export MASTER_ADDR=", "export MASTER_PORT=");
        assertThat(elsewhere.toFile().list()).containsExactly("muster.jar");
        server.close();
        Files.delete(copy);
    }

    @Test
    void theLauncherWorksThroughALinkAndBecomesTheServer() throws IOException {
        Path link = Files.createSymbolicLink(lab.directory().resolve("muster"), Project.LAUNCHER);

        MusterProcess muster = lab.muster().launcher(link).start();

        try (StoreClient client = muster.client()) {
            assertThat(client.add("/n", 3)).isEqualTo(3);
        }
        // So a signal to the launcher's pid reaches the server.
        assertThat(ProcessHandle.of(muster.pid()).orElseThrow().info().command().orElseThrow())
                .endsWith("/java");
    }

    @Test
    void helpAndVersionPrintAndExit() {
        assertThat(lab.musterCommand("--help").output()).containsSubsequence("muster run --", "status", "serve");
        assertThat(lab.musterCommand("serve", "--help").output())
                .contains("--port", "--admin-port", "--bind", "MUSTER_");
        assertThat(lab.musterCommand("--version").output()).containsPattern("(?i)muster \\d+\\.\\d+\\.\\d+");
    }

    @Test
    void variablesStandForFlagsAndAFlagWins() {
        int fromFlag = Ports.free();
        int fromVariable = Ports.free();

        MusterProcess muster = lab.muster("--port", fromFlag)
                .env("MUSTER_PORT", Ports.free())
                .env("MUSTER_ADMIN_PORT", fromVariable)
                .start();

        assertThat(muster.port()).isEqualTo(fromFlag);
        assertThat(muster.adminPort()).isEqualTo(fromVariable);
    }

    /** In a namespace, where the default ports are sure to be free. */
    @Test
    void theVariableThatAKubernetesServiceInjectsIsIgnored() {
        Child server = lab.musterCommand()
                .env("MUSTER_PORT", "tcp://10.77.0.1:1234")
                .on(lab.network().storeHost())
                .start();

        assertThat(server.awaitLine("# Status page")).contains(":29580/");
        assertThat(server.lines()).contains("export MASTER_PORT=29500");
    }

    @ParameterizedTest
    @CsvSource({
        "--port, http, 65535",
        "--port, 65536, 65535",
        "--admin-port, -1, 65535",
        "--stall-after, 30, 500ms",
        "--dead-after, soon, 500ms",
        "--max-value-size, big, MiB",
        "--world-size, -4, number",
        "--log-format, xml, json",
        "--runs, maybe, auto",
        "--allow, 10.0.0.0/33, 10."
    })
    void aBadValueNamesTheFlagAndTheAcceptedForm(String flag, String value, String form) {
        Command.Result result =
                lab.musterCommand(flag + "=" + value, "--bind", "127.0.0.1").run();

        assertThat(result.status()).isEqualTo(2);
        assertThat(result.stdout()).isEmpty();
        assertThat(result.stderr()).contains(flag, value).doesNotContain("Exception", "\tat ");
        assertThat(result.stderr().replace(value, "")).containsIgnoringCase(form);
    }

    @Test
    void aBadVariableIsNamed() {
        Command.Result result =
                lab.musterCommand(ANY_PORTS).env("MUSTER_STALL_AFTER", "soon").run();

        assertThat(result.status()).isEqualTo(2);
        assertThat(result.stderr()).contains("MUSTER_STALL_AFTER", "soon", "500ms");
    }

    @Test
    void aMisspeltVariableDrawsAWarningAndNothingElse() {
        MusterProcess muster = lab.muster("--max-bytes", "64Mi", "--stall-after", "1h30m")
                .env("MUSTER_WORLDSIZE", 4)
                .start();
        Command.Result run = lab.musterCommand("run", "--", "true")
                .env("MUSTER_SEVER", "node0")
                .run();

        muster.process().awaitLine("Did you mean MUSTER_WORLD_SIZE?");
        assertThat(muster.metric("muster_max_bytes")).isEqualTo(64 << 20);
        assertThat(run.stderr()).contains("muster: MUSTER_SEVER is set", "Did you mean MUSTER_SERVER?");
        assertThat(run.status()).isZero();
    }

    @Test
    void theStartUpLinesLeadTheOtherCommandsToAFreeAdminPort() {
        MusterProcess muster = lab.muster().start();
        String exports = String.join(
                "\n",
                muster.process().lines().stream()
                        .filter(line -> line.startsWith("export "))
                        .toList());
        Command shell = lab.musterCommand().wrappedIn(List.of("sh", "-c", exports + "\nexec \"$@\"", "sh"));

        assertThat(shell.args("status").output()).contains(":" + muster.adminPort());
        assertThat(shell.args("reap").output()).contains("No stale worker");
        assertThat(shell.args("run", "--server", "127.0.0.1", "--", "true")
                        .run()
                        .status())
                .isZero();
    }

    @Test
    void jsonLogsAreOneFilledInObjectALine() throws IOException {
        MusterProcess muster = lab.muster("--log-format", "json").start();
        try (StoreClient client = muster.client()) {
            // The prefix of a run is logged.
            client.set("/a\"b\\c\nd/0//cpu//0/0", Blob.EMPTY);
            muster.process().awaitLine("opened by");
        }
        muster.process().signal("TERM");
        muster.process().awaitExit();

        List<JsonNode> events = muster.log()
                .lines()
                .filter(line -> !line.isBlank() && !line.startsWith("export ") && !line.startsWith("#"))
                .map(JsonMapper.shared()::readTree)
                .toList();

        assertThat(events).hasSizeGreaterThan(1).allSatisfy(event -> {
            assertThat(Instant.parse(event.get("time").asString()))
                    .isBeforeOrEqualTo(Instant.now().plusSeconds(1));
            assertThat(event.get("level").asString()).isIn("INFO", "WARN");
            assertThat(event.get("message").asString()).doesNotContain("{}");
        });
        assertThat(events).anyMatch(event -> event.get("message").asString().contains("" + muster.port()));
    }
}
