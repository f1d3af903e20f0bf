package dev.muster.internal.explain.history;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HistoryFolderTest {
    private static final long NOW = 1_800_000_000_000L;

    @TempDir
    Path home;

    private final List<String> warnings = new ArrayList<>();

    @Test
    void whatIsSavedIsReadBackWholeAndIsPrivate() throws IOException {
        HistoryFolder folder = HistoryFolder.usual(Map.of("HOME", home.toString()));
        List<PastRun> runs = List.of(run(1, "failed"), run(2, "completed"));

        folder.save(runs, "a", NOW);

        assertThat(folder.read(warnings::add)).isEqualTo(runs);
        assertThat(warnings).isEmpty();
        assertThat(PosixFilePermissions.toString(
                        Files.getPosixFilePermissions(home.resolve(".local/state/muster/history"))))
                .isEqualTo("rwx------");
        assertThat(PosixFilePermissions.toString(
                        Files.getPosixFilePermissions(folder.path().resolve(NOW + "-a.trouble.jsonl"))))
                .isEqualTo("rw-------");
    }

    @Test
    void goodJobsAndGoodRunsPushOutNoFailureAndNoFileOfTheUsers() throws IOException {
        HistoryFolder folder = new HistoryFolder(home, true);
        Path own = Files.writeString(home.resolve("0-notes.jsonl"), "mine");
        folder.save(
                IntStream.rangeClosed(1, 200)
                        .mapToObj(id -> run(id, id == 1 ? "failed" : "completed"))
                        .toList(),
                "loop",
                NOW);

        for (int job = 1; job <= 510; job++) {
            folder.save(List.of(run(1, "completed")), "trial" + job, NOW + job);
        }

        assertThat(folder.read(warnings::add)).hasSize(1 + 50 + 500).first().isEqualTo(run(1, "failed"));
        assertThat(own).hasContent("mine");
        assertThat(warnings).isEmpty();
    }

    @Test
    void aFileThatCannotBeReadIsNamedAndCostsNoOther() throws IOException {
        HistoryFolder folder = new HistoryFolder(home, true);
        folder.save(List.of(run(1, "failed")), "a", NOW);
        Files.writeString(home.resolve(NOW + "-b.jsonl"), "{\"version\":2}\n");

        assertThat(folder.read(warnings::add)).containsExactly(run(1, "failed"));
        assertThat(warnings).singleElement().asString().contains("-b.jsonl", "newer Muster");
    }

    @Test
    void nodesThatShareTheFolderSaveALostNodesRunsOnce() throws IOException {
        HistoryFolder folder = new HistoryFolder(home, true);

        folder.saveInPlaceOf("lost", List.of(run(1, "failed")), NOW);
        folder.saveInPlaceOf("lost", List.of(run(1, "failed")), NOW + 700);

        assertThat(folder.read(warnings::add)).containsExactly(run(1, "failed"));
    }

    @Test
    void aCommandWithNoRunLeavesNothing() throws IOException {
        HistoryFolder.usual(Map.of("XDG_STATE_HOME", home.toString())).save(List.of(), "a", NOW);

        assertThat(home).isEmptyDirectory();
    }

    @ParameterizedTest
    @CsvSource({
        "2027-01-15, true",
        "2027-01-15 13:30, true",
        "13:30:00, true",
        "08:00, false",
        "2027-01-16, false",
        "30, false"
    })
    void aSearchFindsATimeAsItIsShownInTheReadersZone(String text, boolean isFound) {
        assertThat(new Search(text, ZoneId.of("Asia/Kolkata")).finds(run(1, "failed")))
                .isEqualTo(isFound);
    }

    private static PastRun run(long id, String outcome) {
        return new PastRun(
                id,
                "night",
                id,
                true,
                "",
                null,
                2,
                2,
                outcome,
                NOW,
                NOW,
                NOW + 5000,
                null,
                null,
                null,
                List.of(),
                false,
                List.of(),
                "me",
                "train.py",
                List.of("node-a"));
    }
}
