package dev.muster.it.benchmark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.it.support.Child;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Keeps the benchmark working. Nothing here judges a time. */
class BenchmarkIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(only = "2.14")
    @Slow
    void aTinyRunMeasuresEveryWorkload(Torch torch) {
        List<String> ids = Workload.all(true).stream().map(Workload::id).toList();
        Child benchmark = tiny(torch, "--muster-only", "--only", String.join(",", ids));
        ids.forEach(id -> benchmark.awaitLine(", " + id + ", "));

        String table = tableIn(benchmark.awaitSuccess());

        Workload.all(true).forEach(workload -> assertThat(table).contains("| " + workload.title() + " "));
    }

    @TorchTest(only = "2.14")
    @Slow
    void aRunBesidePyTorchsServerWritesThePage(Torch torch) throws IOException {
        Path page = Files.copy(
                Project.ROOT.resolve("docs/performance.md"), lab.directory().resolve("page.md"));
        String before = Files.readString(page);

        String table = tableIn(tiny(torch, "--only=run,join", "--write", page).awaitSuccess());

        assertThat(table)
                .contains("PyTorch 2.14")
                .containsPattern("`init_process_group` +\\| [\\d.,]+ ms +\\| [\\d.,]+ ms \\(");
        assertThat(Files.readString(page))
                .startsWith(before.substring(0, before.indexOf(Page.BEGIN)))
                .contains(table, "(page.png)")
                .endsWith(before.substring(before.indexOf(Page.END)));
        assertThat(lab.directory().resolve("page.png")).isNotEmptyFile();
    }

    @Test
    void aWrongReplyFailsTheRun() throws IOException {
        MusterProcess muster = lab.muster().start();
        try (Swarm swarm = new Swarm(muster.socketAddress(), 1)) {
            swarm.connect(swarm.greetings(Exchange.send(new Request.Set("/key", Blob.of("one")))));
            Exchange read = Exchange.call(new Request.Get("/key"), new Reply.Value(Blob.of("two")));

            assertThatThrownBy(() -> swarm.play(List.of(List.of(read))))
                    .hasMessage("rank 0, at GET: the reply is wrong");
        }
    }

    @Test
    void theTableShowsMediansAndMarksAMissedTarget() {
        Contender libuv = new Contender.Libuv(new Torch("2.14.1", Path.of("python")));
        Contender muster = new Contender.Muster(Project.ROOT, Path.of("jdk"), "25.0.1");
        List<Row> rows =
                List.of(Row.of(Figure.CPU).atMost(0.25), Row.of(Figure.MEMORY).under(128));
        Workload workload = new Workload("storm", "Storm", false, trial -> {}, rows, 1);
        Results results = new Results(List.of(workload), List.of(libuv, muster));
        results.add(workload, libuv, Map.of(Figure.CPU, 1000.0, Figure.MEMORY, 200.0));
        for (double millis : new double[] {900, 100, 300}) {
            results.add(workload, muster, Map.of(Figure.CPU, millis, Figure.MEMORY, 100.0));
        }

        assertThat(results.table().replaceAll(" +", " "))
                .contains("| Storm | Server CPU | 1,000 ms | 300 ms (0.30) **missed** | at most 1/4 |")
                .contains("| | Peak memory | 200 MiB | 100 MiB (0.50) | under 128 MiB |");
    }

    private Child tiny(Torch torch, Object... flags) {
        return lab.command(Project.JAVA, "-XX:TieredStopAtLevel=1", "-Djava.awt.headless=true")
                .args("-Dtorch=" + torch.version(), "-cp", System.getProperty("java.class.path"))
                .args(Benchmark.class.getName(), "--tiny", "--rounds", 1)
                .args(flags)
                .in(Project.ROOT.resolve("integration-tests"))
                .start();
    }

    private static String tableIn(String output) {
        return output.substring(output.indexOf("| Workload"), output.lastIndexOf('|') + 1);
    }
}
