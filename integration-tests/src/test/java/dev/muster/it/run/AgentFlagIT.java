package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What the manual says of the README's exports, where a script or torchrun chooses the port. */
class AgentFlagIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(only = "2.14")
    void aScriptThatSetsItsOwnPortFindsNoStoreUnlessItIsUnderMusterRun(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Command script = lab.consoleCommand(torch).env(muster.agentEnv()).rank(0, 1);
        int port = Ports.free();
        String init =
                "os.environ['MASTER_PORT'] = '%d'; dist.init_process_group('gloo', timeout=timedelta(seconds=%%d))"
                        .formatted(port);
        Agent agent = Agent.start(lab, script);

        assertThat(new Console(script).fail(init.formatted(1))).contains("timed out");
        Command check = lab.musterCommand("check", "--server", "127.0.0.1:" + muster.adminPort())
                .env(muster.agentEnv());
        assertThat(check.output())
                .containsSubsequence("agent-flag", "TORCHELASTIC_USE_AGENT_STORE", "its own MASTER_PORT", "muster run");
        assertThat(check.env("MASTER_PORT", port).run().stdout())
                .containsSubsequence(
                        "FAIL", "TORCHELASTIC_USE_AGENT_STORE", "no rank will start a store", "muster run");

        Console wrapped = new Console(agent.process());
        wrapped.run(init.formatted(2));
        wrapped.finish();
        agent.report().assertHealthy(1);
    }

    @TorchTest(only = "2.14")
    void plainTorchrunBypassesTheStoreUnlessItIsGivenThePort(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Command torchrun = lab.torchrun(torch, "--nproc_per_node=2", "--start_method=fork", "--local_addr=127.0.0.1")
                .env(muster.agentEnv());
        List<Object> script = List.of("--run_path", Project.PYTHON.resolve("diagnosis/idle_job.py"));

        Child plain = torchrun.args(script).start();
        plain.awaitLine("formed");
        assertThat(muster.metric("muster_requests_total")).isZero();

        torchrun.args("--master_port", muster.port()).args(script).start().awaitLine("formed");
        assertThat(muster.metric("muster_runs_opened_total")).isEqualTo(1);
    }
}
