package dev.muster.internal.explain.history;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.explain.causes.KeptStack;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.positions.CodeLine;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class HistoryFileTest {
    private static final Path RECORDED = Path.of("src/test/resources/history/version-1.jsonl");
    private static final History.Filter ALL = new History.Filter(null, null, null, null, 0, Long.MAX_VALUE);

    @TempDir
    Path folder;

    @Test
    void theRecordingOfVersionOneOpensWholeAndIsWrittenAsItWas() throws IOException {
        List<PastRun> runs = reopen(Files.readString(RECORDED));

        assertThat(runs)
                .extracting(run -> run.job() + " " + run.outcome())
                .containsExactly("default unknown", "night failed", "night completed");
        assertThat(runs.get(1).firstFailure())
                .extracting(PastRun.Failure::rank, PastRun.Failure::error)
                .containsExactly(2, "it was killed, or crashed outside Python");
        assertThat(runs.get(1).findings())
                .extracting(PastRun.Note::kind)
                .containsExactly("stuck-collective", "lost-worker");
        for (PastRun run : runs) {
            // A later release may add fields, but must keep every one of these.
            JsonNode written = JsonMapper.shared().readTree(HistoryLines.write(run));
            JsonNode recorded =
                    JsonMapper.shared().readTree(Files.readAllLines(RECORDED).get((int) run.id() - 1));
            assertThat(written.properties()).containsAll(recorded.properties());
        }
    }

    @Test
    void aFileThatIsTornAnywhereKeepsItsWholeLinesAndTakesNewOnes() throws IOException {
        String line = new String(HistoryLines.write(run(2, "failed", "é")), StandardCharsets.UTF_8).strip();
        for (String whole : List.of("", new String(HistoryLines.write(run(1, "failed", "")), StandardCharsets.UTF_8))) {
            for (int length = 1; length < line.length(); length += length < 30 ? 1 : 17) {
                Files.writeString(file(), whole + line.substring(0, length));
                append("after");

                assertThat(reopen(Files.readString(file())))
                        .as("torn at %d", length)
                        .hasSize(whole.isEmpty() ? 1 : 2)
                        .first()
                        .extracting(PastRun::prefix)
                        .isEqualTo("after");
            }
        }
    }

    @Test
    void aFileThatAnEditorHasSavedReadsTheSame() throws IOException {
        String text = Files.readString(RECORDED);

        assertThat(reopen("\uFEFF" + text.replace("\n", " \r\n\r\n").strip())).isEqualTo(reopen(text));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "{\"version\":2,\"id\":1}|from a newer Muster",
                "root:x:0:0|something other",
                "{\"loss\":0.3}|something other"
            })
    void aNewerOrForeignFileIsRefusedAndLeftAsItWas(String text, String why) {
        assertThatThrownBy(() -> reopen(text)).hasMessageContainingAll("--history-file", why);
        assertThat(file()).hasContent(text);
    }

    @Test
    void theFileIsBoundedAndKeepsTheNewest() throws IOException {
        History history = new History();
        try (HistoryFile saved = HistoryFile.read(file(), history)) {
            for (int i = 0; i < 600; i++) {
                history.add(id -> run(id, "failed", "x".repeat(100_000)));
                saved.save();
                assertThat(Files.size(file())).isLessThan(17 << 20);
            }
        }

        assertThat(reopen(Files.readString(file())).get(0).id()).isEqualTo(600);
    }

    @Test
    void aFileThatWasRotatedAwayIsWrittenAgainInFull() throws IOException {
        History history = new History();
        try (HistoryFile saved = HistoryFile.read(file(), history)) {
            history.add(id -> run(id, "failed", ""));
            saved.save();
            Files.delete(file());
            history.add(id -> run(id, "completed", ""));
        }

        assertThat(reopen(Files.readString(file()))).hasSize(2);
    }

    @ParameterizedTest
    @CsvSource({"true, scrubbed", "true, SECRET", "false, x", "false, a much longer text"})
    void aLiveFileThatIsEditedKeepsTheEditAndTakesLaterRuns(boolean isReplaced, String replacement) throws IOException {
        History history = new History();
        try (HistoryFile saved = HistoryFile.read(file(), history)) {
            history.add(id -> run(id, "failed", "secret"));
            saved.save();
            String edited = Files.readString(file()).replace("secret", replacement);
            // `sed -i` puts a new file in its place, and some editors write into the old one.
            Files.move(
                    Files.writeString(isReplaced ? folder.resolve("sed") : file(), edited),
                    file(),
                    StandardCopyOption.REPLACE_EXISTING);
            for (String later : List.of("second", "third")) {
                history.add(id -> run(id, "completed", later));
                saved.save();
            }
        }
        assertThat(reopen(Files.readString(file())))
                .isEqualTo(history.find(ALL, 9))
                .extracting(PastRun::prefix)
                .containsExactly("third", "second", replacement);
        assertThat(modeOfFile()).isEqualTo("rw-------");
    }

    @ParameterizedTest
    @CsvSource({"'', rw-------", "rw-r--r--, rw-------", "rw-r-----, rw-r-----"})
    void theFileIsPrivateUnlessItWasSharedWithAGroupAlone(String before, String after) throws IOException {
        if (!before.isEmpty()) {
            Files.setPosixFilePermissions(Files.createFile(file()), PosixFilePermissions.fromString(before));
        }
        History history = new History();
        try (HistoryFile saved = HistoryFile.read(file(), history)) {
            assertThat(modeOfFile()).isEqualTo(after);
            Files.delete(file());
            history.add(id -> run(id, "failed", ""));
            saved.save();
            assertThat(modeOfFile()).isEqualTo("rw-------");
        }
    }

    @Test
    void besideADataFolderItsRunsAreMergedOnceAndItBecomesACopy() throws IOException {
        Files.copy(RECORDED, file());
        History ofFolder = new History();
        ofFolder.add(id -> run(id, "completed", "earlier"));
        for (String later : List.of("first start", "second start")) {
            try (HistoryFile saved = HistoryFile.read(file(), new History())) {
                assertThat(saved.mergeInto(ofFolder, ofFolder)).isTrue();
                ofFolder.add(id -> run(id, "completed", later));
            }
        }
        assertThat(reopen(Files.readString(file()))).hasSize(6).isEqualTo(ofFolder.find(ALL, 9));
    }

    private String modeOfFile() throws IOException {
        return PosixFilePermissions.toString(Files.getPosixFilePermissions(file()));
    }

    @Test
    void aLoopOfGoodRunsDoesNotPushOutAFailure() {
        History history = new History();
        history.add(id -> run(id, "failed", "Needle"));
        IntStream.range(0, 2 * History.MOST_RUNS).forEach(i -> history.add(id -> run(id, "completed", "")));

        assertThat(history.find(ALL, Integer.MAX_VALUE)).hasSize(History.MOST_RUNS / 2 + 1);
        assertThat(history.find(new History.Filter("job", "failed", new Search("needle", null), null, 0, 2), 9))
                .hasSize(1);
        assertThat(history.find(new History.Filter("job", "failed", new Search("needle", null), null, 0, 1), 9))
                .isEmpty();
    }

    private void append(String prefix) throws IOException {
        History history = new History();
        try (HistoryFile saved = HistoryFile.read(file(), history)) {
            history.add(id -> run(id, "completed", prefix));
            saved.save();
        }
    }

    private List<PastRun> reopen(String text) throws IOException {
        History history = new History();
        HistoryFile.read(Files.writeString(file(), text), history).close();
        return history.find(ALL, Integer.MAX_VALUE);
    }

    @Test
    void theOldestRunsLoseTheirStacksBeforeAnyRunIsLost() {
        History history = new History();
        List<CodeLine> frames = Collections.nCopies(24, new CodeLine("x".repeat(200), 1, "f"));
        List<KeptStack> stacks = List.of(new KeptStack(1, "1", "", null, frames, false, List.of()));
        RootCause cause = new RootCause("hang", List.of(1), List.of("node-b"), "Rank 1 hung.");
        for (int i = 0; i < 2000; i++) {
            history.add(id -> new PastRun(
                    id,
                    "job",
                    id,
                    true,
                    "",
                    null,
                    2,
                    2,
                    "stopped",
                    1,
                    2L,
                    3,
                    null,
                    null,
                    cause,
                    List.of(),
                    false,
                    stacks,
                    "ml-team",
                    "train.py",
                    List.of("node-b")));
        }

        List<PastRun> found = history.find(
                new History.Filter("job", "failed", new Search("hung", null), null, 0, Long.MAX_VALUE), 5000);

        assertThat(found).hasSize(2000);
        assertThat(found.get(0).stacks()).isEqualTo(stacks);
        assertThat(found.get(1999).stacks()).isEmpty();
        assertThat(PastRun.read(new StateReader(StateWriter.toBytes(found.get(0)::writeTo))))
                .isEqualTo(found.get(0));
    }

    private Path file() {
        return folder.resolve("history.jsonl");
    }

    private static PastRun run(long id, String outcome, String prefix) {
        return new PastRun(
                id,
                "job",
                id,
                true,
                prefix,
                "localhost:29500",
                2,
                2,
                outcome,
                1,
                2L,
                3,
                null,
                null,
                null,
                List.of(),
                false,
                List.of(),
                null,
                null,
                List.of());
    }
}
