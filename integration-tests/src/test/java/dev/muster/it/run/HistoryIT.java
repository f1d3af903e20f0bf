package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;

class HistoryIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void whyAJobDiedOutlivesTheServer() throws IOException {
        Path file = lab.directory().resolve("history.jsonl");
        MusterProcess muster = lab.muster("--history-file", file).start();
        Node node = new Node(lab, Torch.newest(), Host.LOCAL, Agent.server(muster), "--job=night", "--stall-after=1s");
        Ranks ranks = node.ranks(lab, Ports.free(), 3);
        ranks.run("dist.init_process_group('gloo') or dist.barrier() or dist.destroy_process_group()");
        ranks.run("dist.init_process_group('gloo')");
        ranks.begin("dist.barrier()", 0, 1);
        // The agent keeps this job itself, and may see the hang a moment before the server does.
        muster.process().awaitLine("stuck-collective");
        long pid = ranks.pids().get(2);
        long killedAt = System.currentTimeMillis();
        Child.signal("KILL", pid);
        node.agent().process().awaitLine("was the first to fail");
        node.giveUp();
        Child.awaitSuccess(lab.python(Torch.newest(), "recipes/train.py")
                .env(muster.agentEnv())
                .startRanks(2));
        eventually().until(() -> Files.readAllLines(file).size() == 3);

        JsonNode before = muster.getJson("/api/v1/history").get("runs");

        Command.Result second = lab.musterCommand(
                        "--port=0", "--admin-port=0", "--bind=127.0.0.1", "--history-file", file)
                .run();
        assertThat(second.output()).contains("another Muster is using it");
        muster.process().kill();
        muster.process().awaitExit();
        Files.writeString(file, "{\"version\":1,\"id\":4,\"jo", StandardOpenOption.APPEND);
        MusterProcess morning = lab.muster("--history-file", file).start();

        assertThat(morning.log()).contains("skipped 1 damaged line");
        assertThat(morning.getJson("/api/v1/history").get("runs")).isEqualTo(before);
        assertThat(before.valueStream().map(run -> run.get("outcome").asString()))
                .containsExactly("unknown", "failed", "completed");
        assertThat(before.at("/1/firstFailure/atMillis").asLong())
                .isBetween(killedAt - 1000, System.currentTimeMillis());
        assertThat(morning.cli("history", "--outcome", "Failed").stdout().replaceAll("\\s+", " "))
                .matches("\\d{4}-\\d\\d-\\d\\d [\\d:]{8} night, run 2: failed \\(3 ranks, .*")
                .contains(
                        "first failure: rank 2, pid " + pid + " on ",
                        "it was killed",
                        "stuck-collective, from",
                        "Ranks 0-1 have waited")
                .doesNotContain("completed");
        assertThat(morning.cli("history", "--search", pid, "--json").stdout())
                .contains("\"number\" : 2")
                .doesNotContain("\"completed\"");
        assertThat(morning.cli("history", "--outcome=bad").status()).isEqualTo(2);
        assertThat(morning.cli("stacks", "default").output()).contains("not under `muster run`");
    }

    @Test
    void aCommandThatFailsAfterItsRunIsRecordedWithItsError() throws IOException {
        MusterProcess muster = lab.muster().start();
        Path script = Files.writeString(lab.directory().resolve("save.py"), """
                import torch.distributed as dist
                dist.init_process_group("gloo", "tcp://127.0.0.1:29500", rank=0, world_size=1)
                dist.destroy_process_group()
                raise OSError("no room for the model")
                """);

        Report report = Agent.start(lab, lab.python(Torch.newest(), script), Agent.server(muster), "--job=late")
                .report();

        assertThat(report.outcomes()).containsExactly("completed 1");
        eventually()
                .untilAsserted(
                        () -> assertThat(muster.cli("history", "late").stdout().replaceAll("\\s+", " "))
                                .containsSubsequence(
                                        "late, outside its runs: failed",
                                        "first failure: pid",
                                        "OSError: no room for the model",
                                        "late, run 1: completed"));
    }

    @Test
    void aPreemptedJobThatSavesAndLeavesInOrderIsRecordedAsStopped() throws IOException {
        MusterProcess muster = lab.muster().start();
        Path script = Files.writeString(lab.directory().resolve("preempted.py"), """
                import signal, sys, time
                import torch.distributed as dist
                told = []
                signal.signal(signal.SIGTERM, lambda *_: told.append(True))
                dist.init_process_group("gloo", "tcp://127.0.0.1:%d", rank=0, world_size=1)
                print("training", flush=True)
                while not told:
                    time.sleep(0.01)
                dist.destroy_process_group()
                sys.exit(75)
                """.formatted(Ports.free()));
        Agent agent = Agent.start(lab, lab.python(Torch.newest(), script), Agent.server(muster), "--job=spot");
        agent.process().awaitLine("training");

        agent.process().signal("TERM");

        assertThat(agent.report().outcomes()).containsExactly("stopped 1");
        eventually()
                .untilAsserted(() -> assertThat(muster.cli("history", "--outcome=stopped")
                                .stdout()
                                .replaceAll("\\s+", " "))
                        .contains("spot, outside its runs: stopped", "exited with status 75"));
    }

    @Test
    void aStatusThatOnlyTorchrunSawIsRecorded() {
        MusterProcess muster = lab.muster().start();

        Agent.start(
                        lab,
                        lab.torchrun(
                                Torch.newest(),
                                "--standalone",
                                "--local_addr=127.0.0.1",
                                "--no_python",
                                "sh",
                                "-c",
                                "exit 3"),
                        Agent.server(muster))
                .report();

        eventually()
                .untilAsserted(() -> assertThat(muster.cli("history").stdout().replaceAll("\\s+", " "))
                        .containsSubsequence("outside its runs: unformed", "torchrun's first failure:", "exitcode : 3")
                        .doesNotContain("====="));
    }

    @Test
    void aLaunchThatNeverStartsARankIsRecordedOnceWithItsFinding() {
        MusterProcess muster = lab.muster().start();
        List<Agent> twins = Stream.generate(() -> Agent.start(
                        lab,
                        lab.torchrun(
                                Torch.newest(),
                                "--nnodes=2",
                                "--node_rank=0",
                                "--master_addr=" + Node.NOBODY,
                                "--master_port=29500",
                                "--no_python",
                                "true"),
                        Agent.server(muster),
                        "--job=twins"))
                .limit(2)
                .toList();
        twins.forEach(agent -> agent.process().awaitLine("duplicate-rank"));

        twins.forEach(agent -> agent.process().signal("TERM"));
        twins.forEach(Agent::report);

        eventually()
                .untilAsserted(() -> assertThat(muster.cli("history").stdout().replaceAll("\\s+", " "))
                        .containsOnlyOnce("twins, outside its runs: unformed")
                        .contains("exited with status", "claim node rank 0"));
    }

    @Test
    void aRunOutlivesItsLease() {
        MusterProcess muster = lab.muster("--lease-ports", Ports.range(1)).start();
        int port = muster.lease("mine").getPort();
        Child.awaitSuccess(lab.python(Torch.newest(), "recipes/train.py")
                .env(muster.agentEnv())
                .env("MASTER_PORT", port)
                .startRanks(2));

        assertThat(muster.request("DELETE", "/api/v1/stores/mine", "").status()).isEqualTo(200);

        eventually()
                .untilAsserted(() ->
                        assertThat(muster.cli("history", "mine").stdout()).contains("mine, run 1: unknown (2 workers"));
    }

    @Test
    void aFullDiskHarmsNoJobAndNothingIsLostOnceThereIsRoom() throws IOException {
        Requires.root();
        Path disk = Files.createDirectory(lab.directory().resolve("disk"));
        String fill = "mount -t tmpfs -o size=4k none \"$0\" && head -c 4096 /dev/zero > \"$0/filler\" && exec \"$@\"";
        MusterProcess muster = lab.muster("--history-file", disk.resolve("history"))
                .prefix("unshare", "--mount", "sh", "-c", fill, disk.toString())
                .start();
        Path inside = Path.of("/proc/" + muster.pid() + "/root" + disk);

        Agent agent = Agent.start(
                lab,
                lab.python(Torch.newest(), "run/hangs.py", "uneventful", Ports.free(), lab.directory()),
                Agent.server(muster));

        agent.report().assertHealthy(3);
        muster.process().awaitLine("No space left on device");
        assertThat(muster.cli("history").stdout()).contains("completed (3 ranks");
        Files.delete(inside.resolve("filler"));
        muster.process().awaitLine("is being written again");
        assertThat(Files.readAllLines(inside.resolve("history")))
                .singleElement()
                .asString()
                .contains("\"outcome\":\"completed\"");
    }
}
