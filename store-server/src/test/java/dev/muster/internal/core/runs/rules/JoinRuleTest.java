package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.testing.Transcript.play;

import org.junit.jupiter.api.Test;

class JoinRuleTest {
    @Test
    void anObserverChangesNothing() {
        play("""
            muster --world-size 2
            a, b join
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            page connects
            page lists keys
            page gets pg/cuda//0 -> a
            page leaves
            after 60 s
            runs -> 1: a b
            findings -> none
            """);
    }

    @Test
    void norDoesAReaderThatNeverListed() {
        play("""
            a, b join
            a sets pg/cpu//0/0
            b sets pg/cpu//0/1
            b gets pg/cpu//0/0 -> a
            reader connects
            reader gets pg/cpu//0/1 -> b
            reader leaves
            runs -> 1: a b
            """);
    }

    @Test
    void aLoaderSharesTheDefaultStoreAfterAnEarlyFinisher() {
        play("""
            a, b join
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            first connects
            first adds pg/batches -> 1
            first leaves
            b leaves
            second connects
            second adds pg/batches -> 2
            runs -> 1 (member-left): a
            """);
    }

    @Test
    void aRankOnAStoreOfItsOwnNeedNotCountItself() {
        play("""
            a, b connect
            b gets /0//cuda//0 -> waits
            a sets /0//cuda//0
            b now -> a
            runs -> 1: a b
            """);
    }

    @Test
    void aVisitorThatWaitsBeforeAnyRunIsWokenInIt() {
        play("""
            reader connects
            reader gets pg/cuda//0 -> waits
            a joins
            a sets pg/cuda//0
            reader now -> a
            """);
    }

    @Test
    void aWatchdogsPollIsNotActing() {
        play("""
            a, b join
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            c, d join
            c, d check pg/cuda//remote_error:0 -> no
            c sets pg/cuda//0
            d gets pg/cuda//0 -> c
            runs -> 1 (superseded): a b; 2: c d
            """);
    }

    @Test
    void aWatchdogsWaitIsNoFinding() {
        play("""
            a joins before 2.2
            a sets pg/cuda//0
            a gets pg/cuda//NCCLABORTEDCOMM:2a0f -> waits
            after 60 s
            findings -> none
            """);
    }
}
