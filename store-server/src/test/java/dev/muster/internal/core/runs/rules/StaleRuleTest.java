package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class StaleRuleTest {
    @Test
    void survivorsAreStaleOnceAnotherRunHasExchanged() {
        play("""
            a, b join
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            a leaves
            c, d join
            c sets pg/cuda//0
            findings -> none
            d gets pg/cuda//0 -> c
            findings -> stale-worker: b
            """);
    }

    @Test
    void aRunThatLostNobodyOnlySharesItsPort() {
        play("""
            a, b join
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            c, d join
            c sets pg/cuda//0
            d gets pg/cuda//0 -> c
            findings -> port-shared: a b
            b leaves                                  # it has finished, and rank 0 saves the model
            findings -> port-shared: a
            """);
    }

    @Test
    void withoutPidsAReinitThatKeepsTheOldGroupIsNoFinding() {
        play("""
            a, b join without a pid
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            a2, b2 join without a pid
            a2 sets pg/cuda//0
            b2 gets pg/cuda//0 -> a2
            after 60 s
            findings -> none
            """);
    }

    @Test
    void aSecondJobFromOtherHostsIsOne() {
        play("""
            a, b join without a pid
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            c, d join without a pid from 10.0.0.3
            c sets pg/cuda//0
            d gets pg/cuda//0 -> c
            findings -> port-shared: a b
            """);
    }

    @Test
    void aMonitorThatCountsItselfIsNoWorker() {
        play("""
            monitor joins
            monitor sets /heartbeat
            idle joins
            a, b join
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            runs -> 1: idle a b
            a, b leave
            c, d join
            c sets pg/cuda//0
            d gets pg/cuda//0 -> c
            findings -> none
            idle leaves
            after 60 s
            runs -> 2: c d
            findings -> none
            """);
    }
}
