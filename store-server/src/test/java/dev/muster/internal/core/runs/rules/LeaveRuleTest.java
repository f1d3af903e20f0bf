package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class LeaveRuleTest {
    @Test
    void anyKeyThatAPeerHasReadIsAnExchange() {
        play("""
            a, b, c join
            a sets pg/abacus//handshake
            b, c get pg/abacus//handshake -> a
            a, b leave
            d joins
            d gets pg/abacus//handshake -> waits
            runs -> 1 (member-left): c; 2: d
            """);
    }

    @Test
    void anIdleCloneKeepsItsRankInTheRun() {
        play("""
            a, b, c join
            a sets pg/cuda//0
            b, c get pg/cuda//0 -> a
            c leaves
            a2 connects with a's pid
            b2 connects with b's pid
            b leaves
            b2 gets pg/1//cuda//0 -> waits
            a2 sets pg/1//cuda//0
            b2 now -> a2
            runs -> 1 (member-left): a a2 b2
            """);
    }

    @Test
    void droppingTheOriginalForACloneIsNotLeaving() {
        play("""
            a, b join
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            b2 connects with b's pid
            b leaves
            after 60 s
            runs -> 1: a b2
            findings -> none
            """);
    }

    @Test
    void aRankThatLeavesBeforeAnyExchangeCanBeReplaced() {
        play("""
            a, b join
            b sets pg/cpu//0/1
            b leaves
            a sets pg/cpu//0/0
            a gets pg/cpu//0/1 -> waits
            c joins
            c sets pg/cpu//0/1
            a now -> c
            runs -> 1: a c
            """);
    }
}
