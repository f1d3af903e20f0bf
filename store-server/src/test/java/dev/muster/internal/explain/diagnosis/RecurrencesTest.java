package dev.muster.internal.explain.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class RecurrencesTest {
    private static final long STALL = 30_000;
    private static final String SAVE = "Rank 0 is 1 collective behind, in save (train.py:9).";

    private final Recurrences recurrences = new Recurrences();
    private long now;

    @Test
    void aPauseThatAlwaysEndsIsToldOnlyTheFirstTime() {
        assertThat(secondsTold(SAVE, 60)).isEqualTo(31);
        assertThat(secondsTold(SAVE.replace("1 collective", "2 collectives"), 45))
                .isZero();
        assertThat(secondsTold(SAVE, 150)).isZero();
    }

    @Test
    void oneThatGoesOnFarLongerThanEverIsToldAgain() {
        secondsTold(SAVE, 60);

        assertThat(secondsTold(SAVE, 300)).isEqualTo(300 - (3 * 60 + 30));
    }

    @Test
    void oneAtAnotherLineOrOfAnotherRankIsNews() {
        secondsTold(SAVE, 60);

        assertThat(secondsTold(SAVE.replace("train.py:9", "train.py:12"), 40)).isEqualTo(11);
        assertThat(secondsTold(SAVE.replace("Rank 0", "Rank 1"), 40)).isEqualTo(11);
    }

    /** Plays a pause of so many seconds, and its end. */
    private int secondsTold(String where, int seconds) {
        long since = now;
        int told = 0;
        for (now += STALL; now <= since + seconds * 1000L; now += 1000) {
            Finding finding = new Finding(
                    Finding.Kind.STUCK_COLLECTIVE,
                    new Finding.Place("job", 1L, null),
                    "",
                    "Rank 2 has waited " + Phrases.duration(now - since) + " in barrier. " + where,
                    "",
                    Ranks.NONE,
                    List.of(),
                    since);
            told += recurrences.news(List.of(finding), now, STALL).size();
        }
        assertThat(recurrences.news(List.of(), now, STALL)).isEmpty();
        return told;
    }
}
