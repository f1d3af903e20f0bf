package dev.muster.internal.explain.history;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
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

        assertThat(read(folder)).isEqualTo(runs);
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

        assertThat(read(folder)).hasSize(1 + 50 + 500).first().isEqualTo(run(1, "failed"));
        assertThat(own).hasContent("mine");
        assertThat(warnings).isEmpty();
    }

    @Test
    void aFileThatCannotBeReadIsNamedAndCostsNoOther() throws IOException {
        HistoryFolder folder = new HistoryFolder(home, true);
        folder.save(List.of(run(1, "failed")), "a", NOW);
        Files.writeString(home.resolve(NOW + "-b.jsonl"), "{\"version\":2}\n");

        assertThat(read(folder)).containsExactly(run(1, "failed"));
        assertThat(warnings).singleElement().asString().contains("-b.jsonl", "newer Muster");
    }

    @Test
    void nodesThatShareTheFolderSaveALostNodesRunsOnce() throws IOException {
        HistoryFolder folder = new HistoryFolder(home, true);

        folder.saveInPlaceOf("lost", List.of(run(1, "failed")), NOW);
        folder.saveInPlaceOf("lost", List.of(run(1, "failed")), NOW + 700);

        assertThat(read(folder)).containsExactly(run(1, "failed"));
    }

    @Test
    void aDraftFromAnotherMachineIsReadOnlyOnceItHasFallenSilent() throws IOException {
        HistoryFolder folder = new HistoryFolder(home, true);
        folder.saveDraft(List.of(run(1, "unknown")), "a", NOW);
        List<PastRun> runs = List.of(run(1, "failed"), run(2, "unknown"));

        Path draft = Files.move(folder.saveDraft(runs, "a", NOW), draftOf("a", "elsewhere"));

        assertThat(home.toFile().list()).hasSize(1);
        assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(draft)))
                .isEqualTo("rw-------");
        written(draft, NOW - 179_000);
        assertThat(read(folder)).isEmpty();
        written(draft, NOW - 181_000);
        assertThat(read(folder)).isEqualTo(runs);
    }

    @Test
    void aDraftFromThisMachineIsReadOnceItsProcessHasGoneHoweverOldItIs() throws IOException {
        HistoryFolder folder = new HistoryFolder(home, true);
        Path own = folder.saveDraft(List.of(run(1, "unknown")), "a", NOW);
        written(own, System.currentTimeMillis() + 5000);
        assertThat(folder.read(Long.MAX_VALUE, warnings::add)).isEmpty();

        written(own, 1000);
        assertThat(read(folder)).as("a later process has its pid").containsExactly(run(1, "unknown"));

        written(Files.move(own, draftOf("a", SavedFile.Writer.self().machine())), NOW);
        assertThat(read(folder)).containsExactly(run(1, "unknown"));
    }

    @Test
    void anotherNodeSaysHowARunEndedAndTheDraftWhatWasFoundInIt() throws IOException {
        HistoryFolder folder = new HistoryFolder(home, true);
        PastRun.Note wait = new PastRun.Note("stuck-collective", "Rank 1 is behind.", "", NOW, NOW, List.of());
        written(folder.saveDraft(List.of(run(1, "completed"), run(2, "unknown", wait)), "lost", NOW), 0);

        folder.saveInPlaceOf("lost", List.of(run(2, "failed")), NOW);
        folder.save(List.of(run(1, "stopped")), "other", NOW + 1);

        assertThat(read(folder))
                .containsExactlyInAnyOrder(run(1, "completed"), run(2, "failed", wait), run(1, "stopped"));
    }

    @Test
    void onlyTheDraftsOfDeadCommandsCountTowardsTheirLimit() throws IOException {
        HistoryFolder folder = new HistoryFolder(home, true);
        for (int job = 100; job <= 600; job++) {
            written(Files.createFile(draftOf("dead" + job, "elsewhere")), 0);
            written(Files.createFile(draftOf("live" + job, "elsewhere")), NOW);
        }

        folder.saveDraft(List.of(run(1, "unknown")), "a", NOW);

        assertThat(draftOf("dead100", "elsewhere")).doesNotExist();
        assertThat(home.toFile().list()).hasSize(500 + 501 + 1);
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

    private List<PastRun> read(HistoryFolder folder) {
        return folder.read(NOW, warnings::add);
    }

    /** No process has such a pid. */
    private Path draftOf(String commandId, String machine) {
        return SavedFile.of(home, NOW, commandId, new SavedFile.Writer(machine, 999_999_999), SavedFile.Kind.DRAFT)
                .path();
    }

    private static Path written(Path file, long atMillis) throws IOException {
        return Files.setLastModifiedTime(file, FileTime.fromMillis(atMillis));
    }

    private static PastRun run(long id, String outcome, PastRun.Note... findings) {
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
                List.of(findings),
                false,
                List.of(),
                "me",
                "train.py",
                List.of("node-a"));
    }
}
