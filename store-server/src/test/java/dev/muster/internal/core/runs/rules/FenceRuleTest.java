package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class FenceRuleTest {
    @Test
    void theLastMemberToBlockSealsIt() {
        play("""
            a, b, c join
            a sets pg/cuda//0
            b, c get pg/cuda//0 -> a
            a leaves
            b gets pg/1//cuda//0 -> waits
            after 600 s
            b now -> waits                            # c may yet publish it
            c gets pg/1//cuda//0 -> waits
            after 3 s
            b, c now -> fenced
            """);
    }

    @Test
    void aWaitForARankThatCanNoLongerJoinIsHopelessByItself() {
        play("""
            a, b, c join
            a sets pg/cpu//0/0
            b sets pg/cpu//0/1
            c sets pg/cpu//0/2
            b, c get pg/cpu//0/0 -> a
            b gets pg/cpu//0/3 -> waits
            c leaves
            after 3 s
            b now -> fenced
            runs -> 1 (member-left): a
            """);
    }
}
