package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.extension.RegisterExtension;

/** No GPU is used: real ranks load a stand-in for the driver, which has no call that could create a context. */
class GpusIT {
    private static final String OPEN_OWN_GPU = """
            import ctypes, torch; \
            os.environ['LOCAL_RANK'] = os.environ['RANK']; \
            driver = ctypes.CDLL('%s'); \
            driver.open_context(dist.get_rank()); \
            torch.cuda.is_initialized = lambda: True""";

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(only = {"1.9", "2.14"})
    void aContextOnAnotherRanksGpuIsMarked(Torch torch) {
        Path driver = buildDriver();
        MusterProcess muster = lab.muster().start();
        Node node = new Node(lab, torch, Host.LOCAL, Agent.server(muster), "--job=gpus", "--stall-after=1s");
        Ranks ranks = node.ranks(lab, Ports.free(), 3);
        ranks.run("dist.init_process_group('gloo')");

        ranks.run(OPEN_OWN_GPU.formatted(driver), 0, 1);
        ranks.run("driver.open_context(0)", 1);

        eventually()
                .untilAsserted(() -> assertThat(gpusByRank(muster))
                        .containsOnly(
                                Map.entry(
                                        0,
                                        "[{'index':0,'uuid':'GPU-11111111-1111-1111-1111-111111111111','ownerRank':null}]"),
                                Map.entry(
                                        1,
                                        "[{'index':0,'uuid':'GPU-11111111-1111-1111-1111-111111111111','ownerRank':0},"
                                                + "{'index':1,'uuid':'GPU-22222222-2222-2222-2222-222222222222','ownerRank':null}]"),
                                Map.entry(2, "[]")));
        assertThat(muster.cli("status").stdout()).containsPattern("rank 1 .* GPU 0 \\(rank 0's\\), GPU 1");
        assertThat(ranks.run("'libcuda' in open('/proc/self/maps').read()", 2)).containsExactly("False");
        ranks.finish();
        node.end().assertHealthy(3);
    }

    /** A rank tells of its GPUs once, and nothing waits for a server on which the job is only shown. */
    @TorchTest(only = "2.14")
    void aServerThatSeatsTheRanksLateStillShowsTheirGpus(Torch torch) {
        Path driver = buildDriver();
        MusterProcess muster = lab.muster().start();
        Node node = new Node(lab, torch, Host.LOCAL, Agent.server(muster), "--job=gpus", "--stall-after=1s");
        Ranks ranks = node.ranks(lab, Ports.free(), 1);
        ranks.run("""
                from _muster_hook.agent import AGENT; \
                tell, told = AGENT.tell, []; \
                AGENT.tell = lambda message, *more: (tell(message, *more), told.append(message.request))[0]""");

        muster.process().signal("STOP");
        ranks.run("dist.init_process_group('gloo')");
        ranks.run(OPEN_OWN_GPU.formatted(driver));
        eventually().untilAsserted(() -> assertThat(ranks.run("'gpus' in told")).containsExactly("True"));
        muster.process().signal("CONT");

        eventually()
                .untilAsserted(() -> assertThat(gpusByRank(muster))
                        .containsOnly(Map.entry(
                                0,
                                "[{'index':0,'uuid':'GPU-11111111-1111-1111-1111-111111111111','ownerRank':null}]")));
        ranks.finish();
        node.end().assertHealthy(1);
    }

    private Path buildDriver() {
        Path driver = lab.directory().resolve("libcuda.so.1");
        lab.command("gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-Wl,-soname,libcuda.so.1")
                .args("-o", driver, Project.PYTHON.resolve("run/libcuda.c"))
                .output();
        return driver;
    }

    private static Map<Integer, String> gpusByRank(MusterProcess muster) {
        return muster.getJson("/api/v1/stores/gpus")
                .at("/runs/0/members")
                .valueStream()
                .collect(Collectors.toMap(
                        member -> member.path("rank").asInt(),
                        member -> member.path("gpus").toString().replace('"', '\'')));
    }
}
