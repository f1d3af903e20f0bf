package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class NextRunRuleTest {
    @Test
    void zombiesWhoseRanksWereTakenAreFenced() {
        play("""
            a, b, c join
            a sets pg/cpu//0/0
            b sets pg/cpu//0/1
            c sets pg/cpu//0/2
            b, c get pg/cpu//0/0 -> a
            a sets pg/cpu//0/0
            d, e join
            d sets pg/cpu//0/1
            e sets pg/cpu//0/2
            d, e get pg/cpu//0/0 -> a
            findings -> stale-worker: b c
            b sets pg/cpu//0/1 -> fenced
            c leaves                                  # it destroys its group first
            c2 joins with c's pid
            c2 sets pg/cpu//0/2 -> fenced
            runs -> 2: a d e
            findings -> none
            """);
    }

    @Test
    void aHealthyJobMayReinitialisePastAnother() {
        play("""
            a, b join
            a sets /0//cuda//0
            b gets /0//cuda//0 -> a
            c, d join
            c sets /0//cuda//0
            d gets /0//cuda//0 -> c
            b gets /0//cuda//0 -> waits
            a sets /0//cuda//0 = again
            b now -> again
            runs -> 2 (superseded): c d; 3: a b
            """);
    }
}
