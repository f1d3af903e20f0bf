package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class DuplicateRuleTest {
    @Test
    void aRankClaimedTwiceWhileFormingIsReported() {
        play("""
            a, b join
            a sets pg/cpu//0/0
            a gets pg/cpu//0/1 -> waits
            b sets pg/cpu//0/0
            b gets pg/cpu//0/1 -> waits
            findings -> duplicate-rank: a b
            """);
    }

    @Test
    void aLazyReinitIsNot() {
        play("""
            a joins
            a sets pg/cpu//0/0
            a2 joins with a's pid
            a2 sets pg/cpu//0/0
            findings -> none
            """);
    }
}
