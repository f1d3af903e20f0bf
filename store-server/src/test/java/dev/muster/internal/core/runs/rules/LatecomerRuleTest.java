package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class LatecomerRuleTest {
    @Test
    void aRankThatIsAheadGoesAlongWithItsKeys() {
        play("""
            a, b join without a pid
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            a2 joins without a pid
            a2 sets pg/1//cuda//0
            b leaves
            b2 joins without a pid
            b2 gets pg/1//cuda//0 -> a2
            runs -> 1 (member-left): a; 2: a2 b2
            """);
    }

    @Test
    void aLateRankThatHasReadItsPeersStays() {
        play("""
            a, b join
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            late joins
            late gets pg/cuda//0 -> a
            c joins
            c sets pg/cuda//0
            runs -> 1 (superseded): a b late; 2: c
            """);
    }
}
