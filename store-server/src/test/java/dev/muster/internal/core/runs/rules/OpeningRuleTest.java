package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class OpeningRuleTest {
    @Test
    void glooAfterNcclIsANewRunThoughNoKeyRepeats() {
        play("""
            a, b join without a pid
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            a2 joins without a pid
            a2 sets pg/cpu//0/0
            b leaves
            b2 joins without a pid
            b2 sets pg/cpu//0/1
            b2 gets pg/cpu//0/0 -> a2
            runs -> 1 (superseded): a; 2: a2 b2
            """);
    }

    @Test
    void soIsARendezvousAfterAGivenStore() {
        play("""
            a, b join
            a sets /0//cpu//0/0
            b sets /0//cpu//0/1
            b gets /0//cpu//0/0 -> a
            a2 joins with a's pid
            a2 sets pg/cpu//0/0
            runs -> 1 (superseded): a b; 2: a2
            """);
    }

    @Test
    void aSecondBackendOfTheSameGroupIsNot() {
        play("""
            a, b join
            a sets pg/cpu//0/0
            b sets pg/cpu//0/1
            b gets pg/cpu//0/0 -> a
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            runs -> 1: a b
            """);
    }

    @Test
    void aJobOfAnotherReleaseIsAnotherRun() {
        play("""
            a, b join
            a sets pg/cpu//0/0
            b sets pg/cpu//0/1
            b gets pg/cpu//0/0 -> a
            c joins before 2.2
            c sets //worker/0/0/rank_0
            d joins without a pid
            runs -> 1 (superseded): a b; 2: c d
            """);
    }
}
