package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Io;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The job of {@code faulty_training.py}, which must end with the same weights whatever faults it meets. */
public final class FaultyTraining {
    public static final Path SCRIPT = Project.PYTHON.resolve("benchmark/faulty_training.py");

    private static final List<String> KINDS = List.of("exception", "hung-loader", "sigkill", "frozen", "hung-rank");
    private static final Map<String, String> CAUSES = Map.of("exception", "exception", "sigkill", "signal");

    private final Lab lab;
    private final List<String> faults;
    private final Path folder;

    /** It meets two faults, from this one of the five kinds on, or as many as {@code -Dfaults} says. */
    public FaultyTraining(Lab lab, int firstKind) {
        this.lab = lab;
        this.faults = IntStream.range(0, Integer.getInteger("faults", 2))
                .mapToObj(i -> KINDS.get((firstKind + i) % KINDS.size()))
                .toList();
        this.folder = lab.scratch();
    }

    public Object[] flags() {
        return new Object[] {"--hang-timeout=6s", "--restarts=" + faults.size()};
    }

    /** Those of the script. */
    public Object[] arguments() {
        return Stream.concat(Stream.of(folder), faults.stream()).toArray();
    }

    /** Compares the weights with those of the same job without Muster and without a fault. */
    public void assertRecovered(Torch torch, int size, List<Report> reports) {
        for (Report report : reports) {
            assertThat(report.exitStatus()).isZero();
            assertThat(report.attempts()).hasSize(faults.size() + 1);
            for (int i = 0; i < faults.size(); i++) {
                Report.Cause cause = report.attempts().get(i).rootCause();
                assertThat(List.of(cause.kind(), cause.ranks()))
                        .as("%s", report)
                        .containsExactly(CAUSES.getOrDefault(faults.get(i), "hang"), List.of((i + 1) % size));
            }
        }
        Path bare = lab.scratch();
        lab.python(torch, SCRIPT, bare)
                .env(Map.of("NODE", "0/1", "START_METHOD", "fork", "MASTER_ADDR", "127.0.0.1"))
                .env("MASTER_PORT", Ports.free())
                .env("WORLD_SIZE", size)
                .output();
        assertThat(weightsIn(folder)).isEqualTo(weightsIn(bare));
    }

    private static String weightsIn(Path folder) {
        String events = Io.unchecked(() -> Files.readString(folder.resolve("events")));
        assertThat(events).contains("weights ");
        return events.substring(events.lastIndexOf("weights "));
    }
}
