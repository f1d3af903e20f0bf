package dev.muster.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine.Model.CommandSpec;

class StrayVariablesTest {
    private static final CommandSpec ALL = Main.allCommands();
    private static final CommandSpec SERVER = Main.commandLine().getCommandSpec();

    @ParameterizedTest
    @CsvSource({
        "MUSTER_WORLDSIZE, MUSTER_WORLD_SIZE",
        "MUSTER_WORLD-SIZE, MUSTER_WORLD_SIZE",
        "muster_world_size, MUSTER_WORLD_SIZE",
        "MUSTER_SEVER, MUSTER_SERVER",
        "MUSTER_SERVER_ADDR, MUSTER_SERVER",
        "MUSTER_JOB_NAME, MUSTER_JOB",
        "MUSTER_PROT, MUSTER_PORT",
        "MUSTER_LEASE_PORT, MUSTER_LEASE_PORTS",
        "MUSTER_JAVA_OPT, MUSTER_JAVA_OPTS"
    })
    void aSlipIsNamedWithWhatWasMeantAndWithoutItsValue(String typed, String meant) {
        Map<String, String> environment = Map.of(typed, "secret");
        String warning = typed + " is set, but Muster has no such variable. Did you mean " + meant + "?";

        assertThat(forServer(environment)).containsExactly(warning);
        assertThat(StrayVariables.forSubcommand(
                        environment, Main.commandLine("run").getCommandSpec(), () -> ALL))
                .containsExactly(warning);
    }

    @ParameterizedTest
    @ValueSource(strings = {"MUSTER_HOME", "MUSTER_ROOT", "MUSTER_VERSION", "MUSTER_LISTEN_PORT", "MUSTER_"})
    void onlyTheServerMentionsANameThatResemblesNone(String name) {
        assertThat(forServer(Map.of(name, "1"))).containsExactly(name + " is set, but Muster has no such variable.");
        assertThat(StrayVariables.forSubcommand(
                        Map.of(name, "1"), Main.commandLine("run").getCommandSpec(), () -> ALL))
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "MUSTER_ON_FAILURE, stop",
        "MUSTER_AGENT, name",
        "MUSTER_TOKEN, secret",
        "MUSTER_WORLDSIZE, ''",
        "MUSTER_SERVICE_HOST, 10.0.0.1",
        "MUSTER_SERVICE_PORT_ADMIN, 29580",
        "MUSTER_PORT_29500_TCP_ADDR, 10.0.0.1",
        "MUSTER_BLUE_PORT, tcp://10.0.0.1:29500",
        "MASTER_ADDR, 10.0.0.1"
    })
    void whatOtherCommandsReadOrKubernetesSetsIsNoNews(String name, String value) {
        assertThat(forServer(Map.of(name, value))).isEmpty();
    }

    @Test
    void aNameStaysText() {
        assertThat(forServer(Map.of("MUSTER_\u001b[2J", "1")))
                .singleElement()
                .asString()
                .startsWith("MUSTER_\\x1b[2J is set");
    }

    private static List<String> forServer(Map<String, String> environment) {
        return StrayVariables.forServer(environment, SERVER, () -> ALL);
    }
}
