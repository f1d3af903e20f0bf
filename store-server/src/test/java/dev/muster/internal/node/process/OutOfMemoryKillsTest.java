package dev.muster.internal.node.process;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OutOfMemoryKillsTest {
    @TempDir
    Path groups;

    @ParameterizedTest
    @CsvSource({
        "0::/jobs/7/step, jobs/7/memory.events",
        "4:memory:/jobs/7, memory/jobs/7/memory.oom_control",
        "4:memory:/outside/the/container, memory/memory.oom_control"
    })
    void eachRecentKillExplainsOneProcess(String membership, String file) throws IOException {
        Path count = groups.resolve(file);
        Files.createDirectories(count.getParent());
        Files.writeString(count, "oom_kill_disable 0\noom_kill 5\n");
        OutOfMemoryKills kills = new OutOfMemoryKills(groups, "7:cpu:/jobs\n" + membership + "\n");
        assertThat(kills.claim()).isFalse();

        Files.writeString(count, "oom_kill 6\n");
        kills.age();
        assertThat(List.of(kills.claim(), kills.claim())).containsExactly(true, false);

        Files.writeString(count, "oom_kill 7\n");
        kills.age();
        kills.age();
        assertThat(kills.claim()).isFalse();
    }
}
