package dev.muster.internal.web.monitor;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.history.PastRun;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RunNotesTest {
    private final RunNotes notes = new RunNotes();

    @Test
    void eachPlaceOfAHangIsKeptOnceWithItsLastTime() {
        saw("waited 30s (a.py:1)", 100, 130);
        saw("waited 30s (b.py:2)", 200, 230);
        saw("waited up to 1m1s (a.py:1)", 300, 361);
        saw("waited up to 1m9s (a.py:1)", 300, 369);

        assertThat(notes.seenSince(0))
                .extracting(note -> note.message() + " " + note.sinceMillis() + "-" + note.lastSeenMillis())
                .containsExactly("waited 30s (b.py:2) 200-230", "waited up to 1m1s (a.py:1) 300-369");
        assertThat(notes.isCut()).isFalse();
    }

    @Test
    void ofTooManyTheFirstAndTheLastAreKept() {
        IntStream.range(0, 100).forEach(line -> saw("a.py:" + line, line, line));

        assertThat(notes.seenSince(0))
                .extracting(PastRun.Note::message)
                .hasSize(RunNotes.MOST_FINDINGS)
                .startsWith("a.py:0", "a.py:1")
                .endsWith("a.py:98", "a.py:99");
        assertThat(notes.isCut()).isTrue();
    }

    private void saw(String message, long sinceMillis, long nowMillis) {
        Finding.Place place = new Finding.Place("job", 1L, null);
        notes.saw(
                new Finding(Finding.Kind.STUCK_COLLECTIVE, place, "", message, "", Ranks.NONE, List.of(), sinceMillis),
                nowMillis);
    }
}
