package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class ReturnRuleTest {
    @Test
    void aSubgroupsIdIsHeldForAProcessThatHasComeBack() {
        play("""
            a, b join
            a sets pg/1//cuda//0
            b gets pg/1//cuda//0 -> a
            b2 joins with b's pid
            b2 gets pg/1//cuda//0 -> waits
            after 9 s
            a2 joins with a's pid
            a2 sets pg/1//cuda//0
            b2 now -> a2
            """);
    }

    @Test
    void ifNoRunFollowsItWasAnotherContainer() {
        play("""
            a, b join
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            twin joins with b's pid
            twin gets pg/cuda//0 -> waits
            after 10 s
            twin now -> a
            runs -> 1: a b twin
            """);
    }
}
