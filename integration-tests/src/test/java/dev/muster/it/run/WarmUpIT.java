package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.cli.RehearsalRank;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The stand-in ranks with which {@code muster run} prepares for real ones. */
class WarmUpIT {
    /** Most tests leave the warm-up out, as they have no core to spare for it. */
    private static final String WARM_UP = "-Dmuster.warmUpRounds=6 -XX:ActiveProcessorCount=2";

    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void theWarmUpLeavesNoTrace() {
        Path loaded = lab.directory().resolve("classes.log");
        Agent agent = Agent.start(
                lab,
                lab.command("sh", "-c", "read -r _")
                        .env("_JAVA_OPTIONS", WARM_UP + " -Xlog:class+load:file=" + loaded));
        Stores stores = Stores.of(agent);
        eventually("its stand-in ranks have come")
                .until(() -> Files.readString(loaded).contains("StandInRank"));
        eventually("it has ended").until(() -> !hasThread(agent.process().pid(), "warm-up"));

        assertThat(stores.get().apply("/api/v1/stores").toString()).doesNotContain("simulated");
        assertThat(stores.lastRun()).isZero();
        agent.process().send("");
        Report report = agent.report();
        assertThat(report.exitStatus()).isZero();
        assertThat(report.runs()).isEmpty();
        assertThat(report.findings()).isEmpty();
        assertThat(agent.lines()).hasSize(2).last().asString().contains("no call of init_process_group was seen");
    }

    /** If they were not served, the class cache would quietly lack what a real init needs. */
    @Test
    void theRanksOfTheClassCachesRehearsalAreServed() {
        Agent agent = Agent.start(
                lab,
                lab.command("sh", "-c", "\"$@\" 1 & \"$@\" 0 && wait $!", "sh")
                        .args(Project.JAVA, "-XX:TieredStopAtLevel=1", "-cp", Project.JAR)
                        .args(RehearsalRank.class.getName(), Ports.free())
                        .env("_JAVA_OPTIONS", WARM_UP));

        assertThat(agent.report().outcomes()).containsExactly("completed 2");
    }

    private static boolean hasThread(long pid, String name) throws IOException {
        try (Stream<Path> threads = Files.list(Path.of("/proc/" + pid + "/task"))) {
            return threads.anyMatch(thread -> nameOf(thread).equals(name));
        }
    }

    private static String nameOf(Path thread) {
        try {
            return Files.readString(thread.resolve("comm")).strip();
        } catch (IOException hasEnded) {
            return "";
        }
    }
}
