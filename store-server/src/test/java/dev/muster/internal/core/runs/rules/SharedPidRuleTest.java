package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class SharedPidRuleTest {
    @Test
    void aCloneThatClaimsAnotherRankIsAnotherWorker() {
        play("""
            a connects
            a sets /0//cpu//0/0
            b connects with a's pid
            b sets /0//cpu//0/1
            a gets /0//cpu//0/1 -> b
            b gets /0//cpu//0/0 -> a
            b leaves                                  # were it a clone, the run would stay open
            runs -> 1 (member-left): a
            """);
    }
}
