package dev.muster.it.diagnosis;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Store;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The commands that a job script runs before its workers: {@code muster check} and {@code muster wait}. */
class CheckAndWaitIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private Command check(MusterProcess muster) {
        return lab.musterCommand("check", "--server", muster.address() + ":" + muster.adminPort())
                .env(muster.agentEnv());
    }

    /** Asserts that exactly this check fails, and returns its message. */
    private static String failure(Command check, String name) {
        Command.Result result = check.args("--json").run();
        JsonNode answer = JsonMapper.shared().readTree(result.stdout());
        List<JsonNode> failed = answer.path("checks")
                .valueStream()
                .filter(one -> one.path("result").asString().equals("fail"))
                .toList();
        assertThat(failed.stream().map(one -> one.path("name").asString()))
                .as("%s", answer)
                .containsExactly(name);
        assertThat(result.status()).isEqualTo(1);
        return failed.get(0).path("message").asString();
    }

    @Test
    void checkPassesWithoutTouchingAFormingJobAndJudgesTheEnvironment() {
        MusterProcess muster = lab.muster("--world-size", 2).start();
        Job job = Job.beside(muster, lab, Torch.newest(), 2).start(0);
        eventually().until(() -> muster.metric("muster_waiters") == 1);

        assertThat(check(muster).output().lines().map(line -> line.replaceFirst("^OK +(\\S+) .*", "$1")))
                .containsExactly("environment", "name", "port", "protocol", "allowed", "muster", "agent-flag");
        assertThat(failure(check(muster).env("MASTER_ADDR", "127.0.0.1 "), "environment"))
                .contains("stray spaces");
        assertThat(failure(check(muster).env("TORCHELASTIC_USE_AGENT_STORE", ""), "sidecar"))
                .contains("address already in use");
        assertThat(failure(check(muster).env("WORLD_SIZE", 8), "world-size")).contains("expects 2");

        job.form().assertWorks();
        assertThat(muster.metric("muster_runs_opened_total")).isEqualTo(1);
        assertThat(muster.metric("muster_findings_raised_total")).isZero();
    }

    @TorchTest(since = "2.5")
    void checkTellsMusterFromWhateverElseIsOnThePort(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Store stock = lab.stockStore(torch);

        assertThat(failure(check(muster).env("MASTER_PORT", stock.port()), "muster"))
                .contains("PyTorch's own");
        assertThat(failure(check(muster).env("MASTER_PORT", muster.adminPort()).args("--timeout=1s"), "protocol"))
                .contains("the admin port");
        assertThat(muster.cli("wait", "--server", "127.0.0.1:" + muster.port(), "--timeout", 0)
                        .stderr())
                .contains("its admin port, " + muster.adminPort());
    }

    @Test
    void checkTellsAProxyThatClosesFromAProgramThatAnswers() {
        MusterProcess muster = lab.muster().start();
        Console listener = lab.console(Torch.newest());
        String port = listener.run("(server := __import__('socket').create_server(('127.0.0.1', 0))).getsockname()[1]");
        Command check = check(muster).env("MASTER_PORT", port);

        listener.begin("server.accept()[0].close()");
        assertThat(failure(check, "protocol")).contains("closed it without a byte", "proxy or service mesh");

        listener.begin("peer = server.accept()[0]; peer.sendall(b'220 ready')");
        assertThat(failure(check, "protocol")).contains("another program").doesNotContain("proxy");
    }

    /** These hosts reach nothing but each other, so no name server is asked. */
    @Test
    void checkFindsWhatKeepsAnotherHostOut() {
        Network network = lab.network();
        MusterProcess muster =
                lab.muster("--allow", "127.0.0.1").on(network.storeHost()).start();
        Command check = check(muster).on(network.workerHost());

        assertThat(failure(check, "allowed"))
                .contains("Add " + network.workerHost().address() + " to its --allow");
        assertThat(failure(check.env("MASTER_PORT", 9), "port")).contains("Connection refused");
        assertThat(failure(check.env("MASTER_ADDR", "no-such-host.invalid"), "name"))
                .contains("does not resolve");
    }

    @Test
    void waitBlocksUntilTheServerIsReady() {
        int adminPort = Ports.free();
        Command wait = lab.musterCommand("wait", "--server", "127.0.0.1:" + adminPort);
        Child patient = wait.args("--timeout", "10m").start();
        Command.Result hasty = wait.args("--timeout", "300ms").run();
        assertThat(hasty.status()).isEqualTo(3);
        assertThat(hasty.stderr()).contains("Not ready after 300ms");
        assertThat(patient.isAlive()).isTrue();

        MusterProcess muster =
                lab.muster("--admin-port", adminPort, "--drain", "10m").start();

        assertThat(patient.awaitSuccess()).isEqualTo("Muster is ready at 127.0.0.1:" + adminPort + ".\n");

        lab.console(Torch.newest()).run("store = connect(" + muster.port() + ")");
        muster.process().signal("TERM");
        eventually().until(() -> muster.request("GET", "/readyz", "").status() == 503);
        Command.Result draining = wait.args("--timeout", 0).run();
        assertThat(draining.status()).isEqualTo(1);
        assertThat(draining.stderr()).contains("draining");
    }
}
