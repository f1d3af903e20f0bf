package dev.muster.it.deploy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** How {@code muster env} finds the store. RecipesIT runs what it prints. */
class EnvCommandIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void itAsksTheServerForALeasesPort() {
        int port = Ports.free();
        MusterProcess muster = lab.muster("--lease-ports", port + "-" + port).start();
        muster.request("PUT", "/api/v1/stores/job", "");

        assertThat(muster.cli("env", "--store", "job").stdout().lines())
                .contains(
                        "export MASTER_ADDR=127.0.0.1",
                        "export MASTER_PORT=" + port,
                        "export MUSTER_ADMIN_PORT=" + muster.adminPort())
                .anyMatch(line -> line.startsWith("# Only this host reaches"));
        assertFails(muster.cli("env", "--store", "other"), 1, "no job named \"other\"");
        muster.process().kill();
        assertFails(muster.cli("env"), 3, "--master HOST:PORT");
    }

    @Test
    void itNeedsNoServerWhenGivenTheAddress() {
        Command env = lab.musterCommand("env", "--for", "torchrun-elastic", "--master");

        JsonNode recipe = JsonMapper.shared()
                .readTree(env.args("[::1]:1234", "--placement", "remote", "--json")
                        .output());

        assertThat(recipe.get("environment").toString())
                .isEqualTo("{\"MASTER_ADDR\":\"::1\",\"MASTER_PORT\":\"1234\"}");
        assertThat(recipe.at("/serverFlags/0").asString()).isEqualTo("--adopt-workers");
        assertThat(recipe.get("command").asString()).contains("[$MASTER_ADDR]:$MASTER_PORT");
        assertFails(env.args("$(echo host)").run(), 2, "--master must be HOST:PORT");
    }

    @Test
    void aWrongFlagFailsTheEvalToo() {
        assertFails(lab.musterCommand("env", "--for", "ray").run(), 2, "torchrun-elastic");
    }

    private static void assertFails(Command.Result result, int status, String cause) {
        assertThat(result.status()).isEqualTo(status);
        assertThat(result.stderr()).contains(cause);
        assertThat(result.stdout()).isEqualTo("false\n");
    }
}
