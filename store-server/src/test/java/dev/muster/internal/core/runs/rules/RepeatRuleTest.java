package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class RepeatRuleTest {
    @Test
    void anAddressSetAgainStartsTheNextRunWhileASlowRankReadsTheLast() {
        play("""
            a, b join
            a sets pg/cpu//0/0 = first
            b sets pg/cpu//0/1 = first
            a gets pg/cpu//0/1 -> first
            a sets pg/cpu//0/0 = second
            b gets pg/cpu//0/0 -> first
            runs -> 1 (reinitialised): b; 2: a
            """);
    }

    @Test
    void aPassedBarrierIsNotArrivedAtAgain() {
        play("""
            a, b join
            a adds /store_based_barrier_key:0 -> 1
            b adds /store_based_barrier_key:0 -> 2
            b sets /store_based_barrier_key:0:last_worker
            c joins
            c adds /store_based_barrier_key:0 -> 1
            """);
    }

    @Test
    void anIdIsReadOnce() {
        play("""
            a, b join
            a sets /0//cuda//0 = first
            b gets /0//cuda//0 -> first
            b gets /0//cuda//0 -> waits
            a sets /0//cuda//0 = second
            b now -> second
            """);
    }

    @Test
    void aSubgroupsNameMayBeUsedTwice() {
        play("""
            a, b join
            a sets pg/7//cuda//0 = first
            b gets pg/7//cuda//0 -> first
            a sets pg/7//cuda//0 = second
            b gets pg/7//cuda//0 -> second
            runs -> 1: a b
            """);
    }

    @Test
    void theDebugWrappersAddressesAreFreshToo() {
        play("""
            a, b join
            a sets pg/cuda//pg_wrapper:0/0/0
            b sets pg/cuda//pg_wrapper:0/0/1
            b gets pg/cuda//pg_wrapper:0/0/0 -> a
            b2 joins with b's pid
            b2 sets pg/cuda//pg_wrapper:0/0/1
            b2 gets pg/cuda//pg_wrapper:0/0/0 -> waits
            """);
    }

    @Test
    void aSequenceNumberBeforeTheBarrierSplitsNobody() {
        play("""
            a, b join before 2.2
            a sets pg/cuda//SEQ_NUM_STORE_KEY
            b gets pg/cuda//SEQ_NUM_STORE_KEY -> a
            a adds /default_pg/store_based_barrier_key:1 -> 1
            b adds /default_pg/store_based_barrier_key:1 -> 2
            a sets pg/cuda//0
            a2 joins before 2.2
            a2 sets pg/cuda//SEQ_NUM_STORE_KEY
            a2 adds /default_pg/store_based_barrier_key:1 -> 1
            b2 joins before 2.2
            b2 gets pg/cuda//SEQ_NUM_STORE_KEY -> a2
            b2 adds /default_pg/store_based_barrier_key:1 -> 2
            """);
    }
}
