package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.run.Agent;
import dev.muster.it.run.Node;
import dev.muster.it.support.Child;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** A lone server is away for longer than elastic torchrun's own timers allow. */
@Slow
class ElasticOutageIT {
    private static final int ALLOWED_SILENCE_SECONDS = 8;

    @RegisterExtension
    final Lab lab = new Lab();

    private final int port = Ports.free();

    @Execution(CONCURRENT)
    @TorchTest(usually = "2.14")
    void noNodeIsDroppedForTheHeartbeatsThatItCouldNotSend(Torch torch) {
        Member server = Members.onLoopback(lab, 1).start().get(0);
        Node node = new Node(lab, torch, Host.LOCAL, "--server=" + server.adminAddress(), "--job=elastic");
        Console host = launcher(node, "True");
        Console peer = launcher(node, "False");
        List.of(host, peer).forEach(launcher -> launcher.begin("_ = handler.next_rendezvous()"));
        List.of(host, peer).forEach(Console::value);

        server.kill();
        host.run("time.sleep(%d)".formatted(ALLOWED_SILENCE_SECONDS));
        server.start();
        assertThat(host.run("nodes(handler)")).as("in the job, and waiting").isEqualTo("(2, 0)");

        launcher(node, "False").begin("handler.next_rendezvous()");
        eventually("a newcomer is noticed").until(() -> host.run("nodes(handler)"), "(2, 1)"::equals);

        peer.process().kill();
        eventually("a dead node is dropped").until(() -> host.run("nodes(handler)"), "(1, 1)"::equals);
    }

    @Execution(CONCURRENT)
    @Test
    void aLauncherOutlastsItsReadTimeoutButAStoppedCommandDoesNotWait() throws IOException {
        Member server = Members.onLoopback(lab, 1).start().get(0);
        String flag = "--server=" + server.adminAddress();
        Node elastic = new Node(lab, Torch.newest(), Host.LOCAL, flag, "--job=elastic");
        // With room for a second node, its keys are on the server.
        Child torchrun = elastic.own(
                        lab.torchrun(Torch.newest(), "--nnodes=1:2", "--max_restarts=0", "--rdzv_backend=c10d"))
                .args(
                        "--rdzv_endpoint=127.0.0.1:" + Ports.free(),
                        "--rdzv_conf=read_timeout=8,last_call_timeout=1",
                        "--start_method=fork")
                .args("--run_path", Project.PYTHON.resolve("cluster/counting_job.py"), "elastic")
                .start();
        // Whether torchrun itself is reading when the server goes depends on where its heartbeat falls.
        Console reader = console(elastic);
        reader.run("backend = state_reader(%d, read_timeout=8)".formatted(port));
        Agent stopped = Agent.start(
                lab,
                lab.torchrun(Torch.newest(), "--nnodes=1:2", "--rdzv_backend=c10d", "--rdzv_conf=last_call_timeout=1")
                        .args("--rdzv_endpoint=127.0.0.1:" + Ports.free(), "--start_method=fork", "--run_path")
                        .args(Project.PYTHON.resolve("cluster/counting_job.py"), "stopped"),
                flag,
                "--job=stopped");
        for (String job : List.of("elastic", "stopped")) {
            eventually(job + " counts").until(() -> Files.exists(lab.directory().resolve(job + "-0.progress")));
        }

        server.kill();
        reader.begin("backend.get_state()");
        stopped.process().awaitLine("requests wait");
        stopped.process().signal("TERM");
        stopped.process().awaitExit();
        assertThat(stopped.process().output()).contains("gave up, as it was told to stop");
        reader.process().awaitLine("timed out after 8000ms");

        server.start();
        assertThat(reader.value()).as("the state of a job that nobody joined").isEqualTo("None");
        Files.createFile(lab.directory().resolve("stop"));
        assertThat(torchrun.awaitSuccess()).contains("elastic counted");
        assertThat(lab.musterCommand(
                                "status", "stopped", "--server=127.0.0.1:" + Ports.free() + "," + server.adminAddress())
                        .run()
                        .stdout())
                .contains("Out of touch");
    }

    private Console launcher(Node node, String isHost) {
        Console launcher = console(node);
        launcher.run("handler = launcher(%d, %s, %d)".formatted(port, isHost, ALLOWED_SILENCE_SECONDS));
        return launcher;
    }

    private Console console(Node node) {
        Console console = node.console(lab, "127.0.0.1", port);
        console.run("import time; sys.path.insert(0, r'%s'); from elastic_node import *"
                .formatted(Project.PYTHON.resolve("cluster")));
        return console;
    }
}
