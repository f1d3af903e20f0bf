package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class WorldSizeRuleTest {
    @Test
    void thoseWhoHaveComeCountThoughTheyHaveLeft() {
        play("""
            muster --world-size 3
            driver connects
            b joins
            b sets pg/cpu//0/1
            b sets pg/result
            b leaves
            a, c join
            a sets pg/cpu//0/0
            c sets pg/cpu//0/2
            c gets pg/cpu//0/0 -> a
            c gets pg/result -> b
            """);
    }

    @Test
    void oneMoreStartsTheNextRunWhateverItsFirstGroup() {
        play("""
            muster --world-size 2
            a, b join without a pid
            a sets pg/1//cuda//0
            b gets pg/1//cuda//0 -> a
            b2 joins without a pid
            b2 gets pg/1//cuda//0 -> waits
            a2 joins without a pid
            a2 sets pg/1//cuda//0
            b2 now -> a2
            runs -> 1 (world-full): a b; 2: b2 a2
            """);
    }

    @Test
    void nobodyExchangesUntilAllHaveCome() {
        play("""
            muster --world-size 3
            a, b join
            a sets pg/cuda//0:1
            b gets pg/cuda//0:1 -> waits
            c joins
            b now -> a
            """);
    }
}
