package dev.muster.internal.core.declared;

import static dev.muster.internal.testing.JobTranscript.play;
import static dev.muster.internal.testing.JobTranscript.playHealthy;

import org.junit.jupiter.api.Test;

/** Which run a rank gets, and whom it waits for. */
class SeatingTest {
    @Test
    void theHostWaitsForAllAndTheOthersOnlyForTheHost() {
        playHealthy("""
                b inits 1/3 -> run 1, waits
                a inits 0/3 -> run 1, waits
                b state -> ready
                results -> 1 unformed so far
                c inits 2/3 -> run 1, ready
                a state -> ready
                runs -> 1 running: b a c
                results -> 1 completed so far
                """);
    }

    @Test
    void underALauncherNobodyWaits() {
        playHealthy("""
                l launches -> ready
                b inits 1/2 hosted -> run 1, ready
                a inits 0/2 hosted -> run 1, ready
                """);
    }

    @Test
    void aRankTakesTheOldestRunWithItsSeatFree() {
        play("""
                a inits 0/2 -> run 1, waits
                b inits 0/2 -> run 2, waits
                c inits 1/2 -> run 1, ready
                d inits 1/2 -> run 2, ready
                a, c meet
                b, d meet
                """);
    }

    @Test
    void anotherAddressIsAnotherRendezvous() {
        playHealthy("""
                a inits 0/2 at n1:1 -> run 1, waits
                b inits 1/2 at n1:2 -> run 2, waits
                c inits 1/2 at n1:1 -> run 1, ready
                """);
    }

    @Test
    void aLoopbackAddressIsLocalToItsNode() {
        playHealthy("""
                a inits 0/2 on n1 at localhost:1 -> run 1, waits
                b inits 1/2 on n2 at localhost:1 -> run 2, waits
                c inits 1/2 on n1 at localhost:1 -> run 1, ready
                """);
    }

    @Test
    void anotherSizeIsAnotherRun() {
        play("""
                a inits 0/2 -> run 1, waits
                b inits 1/3 -> run 2, waits
                """);
    }

    @Test
    void aProcessNeverSitsTwiceInOneRun() {
        playHealthy("""
                a inits 0/2 hosted -> run 1, ready
                a destroys
                a inits 1/2 hosted -> run 2, ready
                """);
    }

    @Test
    void aGoodbyeKeepsTheSeatAndTheKeys() {
        playHealthy("""
                a inits 0/3 hosted
                a sets pg/cuda//0
                a exits
                runs -> 1 forming:
                b inits 1/3 hosted -> run 1, ready
                c inits 2/3 hosted -> run 1, ready
                b, c get pg/cuda//0 -> a
                b, c exit
                results -> 1 completed
                runs -> none
                """);
    }

    @Test
    void aRankMayInitialiseAgainAheadOfItsPeers() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                a sets pg/cuda//0 to old
                b gets pg/cuda//0 -> old
                b destroys
                b inits 1/2 -> run 2, ready    # rank 0 still has its store
                b gets pg/cuda//0 -> waits
                a destroys
                a inits 0/2 -> run 2, ready
                a sets pg/cuda//0 to new
                b now -> new
                results -> 1 completed; 2 completed so far
                """);
    }

    @Test
    void aRankMayBeSeveralRunsAhead() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                b destroys
                b inits 1/2 -> run 2, ready
                b destroys
                b inits 1/2 -> run 3, ready
                a destroys
                a inits 0/2 -> run 2, ready
                a destroys
                a inits 0/2 -> run 3, ready
                a, b meet
                """);
    }

    @Test
    void aHostThatKeepsItsStoreDoesNotCountItsPeersAgain() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                a destroys
                a inits 0/2 -> run 2, ready
                """);
    }

    @Test
    void aHostThatDroppedItsStoreCountsThemAgain() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                a destroys
                a drops
                a inits 0/2 -> run 2, waits
                """);
    }

    @Test
    void aNewProcessTakesNoNoticeOfAFrozenHost() {
        play("""
                a inits 0/2
                b inits 1/2
                a, b meet
                d inits 1/2 -> run 2, waits
                c inits 0/2 -> run 2, ready
                c, d meet
                """);
    }

    @Test
    void aRunBeyondTheLimitIsRefusedAndTheRestGoOn() {
        play("""
                muster --max-runs 1
                a inits 0/2 -> run 1, waits
                b inits 0/2 -> refused RUNS
                b crashes: refused
                c inits 1/2 -> run 1, ready
                a, c meet
                results -> 1 completed so far
                """);
    }

    @Test
    void aDeclarationBeyondTheBudgetIsRefusedUntilThereIsRoom() {
        play("""
                muster --max-store-bytes 14000
                a inits 0/1 -> run 1, ready
                b inits 0/1 -> refused STORE_BYTES
                a exits
                c inits 0/1 -> run 2, ready
                """);
    }

    @Test
    void aLoneRankThatTradesKeysDoesNotFillItsStore() {
        playHealthy("""
                muster --max-store-bytes 65536
                a inits 0/1
                a churns pg/cpu//name -> ready
                """);
    }
}
