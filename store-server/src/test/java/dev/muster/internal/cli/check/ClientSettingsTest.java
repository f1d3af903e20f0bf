package dev.muster.internal.cli.check;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.ServerAddress;
import java.io.EOFException;
import java.net.ProtocolException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How the client subcommands read --server and a worker's environment. */
class ClientSettingsTest {
    private final Map<String, String> variables = new HashMap<>(Map.of(
            "MASTER_ADDR", "node-1",
            "MASTER_PORT", "29500",
            "TORCHELASTIC_USE_AGENT_STORE", "True",
            "TORCHELASTIC_RESTART_COUNT", "0",
            "RANK", "0",
            "WORLD_SIZE", "4"));

    private static List<Check.Result> results(List<Check> checks) {
        return checks.stream().map(Check::result).toList();
    }

    @ParameterizedTest
    @CsvSource({
        "node:1,node:1",
        "' node ',node:29580",
        "http://node.ns:8080/,node.ns:8080",
        "https://node.ns:8080/,node.ns:8080",
        ":9,127.0.0.1:9",
        "[::1]:9,[::1]:9",
        "fd00::7,[fd00::7]:29580"
    })
    void readsAServer(String flag, String meant) throws ClientException {
        assertThat(ServerAddress.choose(flag, Map.of())).hasToString(meant);
    }

    @ParameterizedTest
    @ValueSource(strings = {"node:0", "node:65536", "node:port", "ftp://node", "a b", "node/api"})
    void refusesABadServer(String flag) {
        assertThatThrownBy(() -> ServerAddress.choose(flag, Map.of())).hasMessageContaining("HOST:ADMIN_PORT");
    }

    @Test
    void theDefaultServerFollowsTheEnvironment() throws ClientException {
        assertThat(ServerAddress.choose(null, variables)).hasToString("node-1:29580");
        assertThat(ServerAddress.choose(null, Map.of("MUSTER_ADMIN_PORT", "81")))
                .hasToString("127.0.0.1:81");
        assertThat(ServerAddress.choose(null, Map.of("MUSTER_ADMIN_PORT", "tcp://10.0.0.1:81")))
                .hasToString("127.0.0.1:29580");
    }

    @ParameterizedTest
    @CsvSource(
            quoteCharacter = '|',
            value = {
                "RANK,3,OK,well formed",
                "RANK,4,FAIL,below WORLD_SIZE",
                "WORLD_SIZE,four,FAIL,whole number",
                "MASTER_ADDR,|node-1 |,FAIL,stray spaces",
                "MASTER_ADDR,|node-1\r|,FAIL,stray spaces",
                "MASTER_ADDR,node-1:29500,FAIL,bare host",
                "MASTER_ADDR,::1,OK,well formed",
                "MASTER_ADDR,||,WARN,not set",
                "MASTER_PORT,| 29500|,WARN,stray spaces",
                "MASTER_PORT,'29500',FAIL,quotes",
                "MASTER_PORT,tcp://10.0.0.1:1,FAIL,Kubernetes",
                "TORCHELASTIC_USE_AGENT_STORE,true,FAIL,spelling True",
                "TORCHELASTIC_RESTART_COUNT,||,WARN,Up to PyTorch 2.5"
            })
    void judgesAVariable(String name, String value, Check.Result result, String words) {
        variables.put(name, value);
        List<Check> checks = new EnvironmentCheck(variables).spelling();
        assertThat(results(checks)).containsExactly(result);
        assertThat(checks.get(0).message()).contains(words);
    }

    @Test
    void theAgentFlagIsNamedOnlyWhereItIsSet() {
        EnvironmentCheck check = new EnvironmentCheck(variables);
        assertThat(results(check.agentFlag())).containsExactly(Check.Result.OK);
        assertThat(check.agentFlag().get(0).message()).contains("its own MASTER_PORT", "--master-port", "muster run");
        assertThat(check.whyNobodyListens()).contains("TORCHELASTIC_USE_AGENT_STORE", "muster run");
        variables.put("TORCHELASTIC_USE_AGENT_STORE", "False");
        assertThat(check.agentFlag()).isEmpty();
        assertThat(check.whyNobodyListens()).isEmpty();
    }

    @Test
    void onlyAClosedConnectionSuggestsAProxy() {
        assertThat(Preflight.whatElseListens(new EOFException())).contains("without a byte", "proxy or service mesh");
        assertThat(Preflight.whatElseListens(new SocketException("Connection reset")))
                .contains("proxy");
        assertThat(Preflight.whatElseListens(new SocketTimeoutException())).doesNotContain("proxy");
        assertThat(Preflight.whatElseListens(new ProtocolException())).contains("another program");
    }

    @Test
    void aSidecarNeedsTheAgentFlagAndSizesMustAgree() {
        EnvironmentCheck check = new EnvironmentCheck(variables);
        assertThat(check.against(true, 4)).isEmpty();
        assertThat(results(check.against(true, 8))).containsExactly(Check.Result.FAIL);
        variables.remove("TORCHELASTIC_USE_AGENT_STORE");
        assertThat(check.against(false, null)).isEmpty();
        assertThat(results(check.against(true, null))).containsExactly(Check.Result.FAIL);
    }
}
