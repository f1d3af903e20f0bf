package dev.muster.internal.core.declared;

import static dev.muster.internal.testing.JobTranscript.play;
import static dev.muster.internal.testing.JobTranscript.playHealthy;

import java.util.List;
import org.junit.jupiter.api.Test;

/** What becomes of a run when its ranks fail, are stopped, or lose their agent. */
class LeavingTest {
    @Test
    void aCrashBeforeAnyExchangeFreesTheSeatAndWithdrawsItsKeys() {
        play("""
                a inits 0/2
                b inits 1/2
                b sets pg/cpu//0/1
                b crashes: no GPU
                results -> 1 failed so far (b: no GPU)
                a gets pg/cpu//0/1 -> waits
                c inits 1/2 -> run 1, ready
                c sets pg/cpu//0/1
                a now -> c
                a, c exit
                results -> 1 completed
                """);
    }

    @Test
    void aCrashAfterAnExchangeFailsTheRunOnEveryNode() {
        play("""
                a inits 0/2
                b inits 1/2 on n2
                a, b meet
                b crashes: out of memory
                a crashes: connection reset
                results on n1 -> 1 failed (b: out of memory)
                results on n2 -> 1 failed (b: out of memory)
                c inits 1/2 -> run 2, waits
                """);
    }

    @Test
    void aWaitThatWasAnsweredIsAnExchange() {
        play("""
                a inits 0/2
                b inits 1/2
                b gets pg/cuda//0 -> waits
                a sets pg/cuda//0
                a crashes: killed
                b now -> a    # not the empty value of a withdrawn key
                results -> 1 failed (a: killed)
                """);
    }

    @Test
    void aWaitThatIsStillUnansweredIsNoExchange() {
        play("""
                a inits 0/3 hosted
                b inits 1/3 hosted
                b sets pg/cpu//0/1
                a awaits pg/cpu//0/1 pg/cpu//0/2 -> waits
                b crashes: killed
                c inits 1/3 hosted -> run 1, ready
                """);
    }

    @Test
    void anErrorInFlightAtADestroyComesFirstIfItProvesFatal() {
        play("""
                a inits 0/2
                b inits 1/2
                a, b meet
                b raises: bad batch
                a crashes: connection reset
                b crashes: it exited with status 1
                results -> 1 failed (b: bad batch)
                """);
    }

    @Test
    void aRankThatDestroysAndThenFailsComesBeforeThePeersThatLoseIt() {
        for (String peer : List.of("a crashes: Connection closed by peer", "a stops")) {
            play("""
                    a inits 0/2
                    b inits 1/2
                    a, b meet
                    b destroys
                    b raises: it exited with 1
                    results -> 1 completed so far
                    %s
                    results -> 1 failed (b: it exited with 1)
                    """.formatted(peer));
        }
    }

    @Test
    void aHandledErrorDoesNotHideAnotherRanksOwn() {
        play("""
                a inits 0/2
                b inits 1/2
                a, b meet
                b raises: StopIteration
                a crashes: out of memory
                results -> 1 failed (a: out of memory)
                """);
    }

    @Test
    void anErrorThatWasHandledIsNoFailure() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                a, b meet
                b raises: StopIteration
                a, b exit
                results -> 1 completed
                """);
    }

    @Test
    void ranksThatAreStoppedHaveNotFailed() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                a, b meet
                a stops
                b crashes: connection reset
                results -> 1 stopped
                """);
    }

    @Test
    void anInitThatGivesUpLeavesTheRunUnformed() {
        play("""
                a inits 0/2
                a quits
                results -> 1 unformed (a: Timed out)
                runs -> none
                """);
    }

    @Test
    void aLostAgentsRanksHaveCrashed() {
        play("""
                a inits 0/2
                b inits 1/2 on n2
                a, b meet
                lose n2
                results -> 1 failed (b: its node's link to the server was lost)
                """);
    }

    @Test
    void anAgentMayGoOnceItsRanksHaveFinished() {
        playHealthy("""
                a inits 0/2
                b inits 1/2 on n2
                a, b meet
                b exits
                lose n2
                after 60
                a exits
                results -> 1 completed
                """);
    }

    @Test
    void goodbyesDoNotTrapTheJobsNextCommand() {
        play("""
                a inits 1/2 hosted
                a exits
                lose n1
                b inits 0/2 hosted -> run 2, ready
                """);
    }

    @Test
    void aHostThatStillWaitsIsCutOffWhenItsRunBreaks() {
        play("""
                a inits 0/4
                b inits 1/4
                c inits 2/4
                b, c meet
                b crashes: killed
                a state -> cut off
                """);
    }

    @Test
    void ranksThatWaitInVainForTheWorldAreFenced() {
        play("""
                a inits 0/3
                b inits 1/3
                c inits 2/3
                b, c meet
                a gets pg/cuda//0 -> waits
                c crashes: killed
                after 1
                a state -> ready
                after 2
                a state -> fenced
                b state -> ready
                """);
    }

    @Test
    void survivorsMayStillFormASubgroup() {
        play("""
                a inits 0/3
                b inits 1/3
                c inits 2/3
                a, b, c meet
                c crashes: killed
                b gets pg/1//cuda//0 -> waits
                after 20
                a sets pg/1//cuda//0
                b now -> a
                """);
    }

    @Test
    void survivorsThatAllWaitAreFenced() {
        play("""
                a inits 0/3
                b inits 1/3
                c inits 2/3
                a, b, c meet
                c crashes: killed
                a, b get pg/1//cpu//0/2 -> waits
                after 3
                a, b state -> fenced
                """);
    }

    @Test
    void aSurvivorsWaitForItsOwnKeyIsNeverFenced() {
        play("""
                a inits 0/2
                b inits 1/2
                a, b meet
                b crashes: killed
                a gets /verdict -> waits
                after 600
                a state -> ready
                """);
    }

    @Test
    void aSeatThatStaysEmptyClosesTheRunAfterTheGrace() {
        play("""
                muster --rejoin-grace 10
                a inits 0/2
                b inits 1/2
                a gets pg/cpu//0/1 -> waits
                b crashes: killed
                after 9
                runs -> 1 forming: a
                after 2
                a state -> fenced
                results -> 1 failed (b: killed)
                """);
    }

    @Test
    void aRestartAbandonsARunThatOnlyGoodbyesKeptOpen() {
        playHealthy("""
                l launches
                a inits 0/2 hosted
                a exits    # rank 1 died before its init
                l restarts
                c inits 1/2 hosted -> run 2, ready
                b inits 0/2 hosted -> run 2, ready
                """);
    }

    @Test
    void aLateRestartLeavesTheNewAttemptOfOtherNodesAlone() {
        play("""
                k launches on n1
                l launches on n2
                a inits 0/2 hosted on n1
                b inits 1/2 hosted on n2
                a, b meet
                a crashes: killed
                k restarts
                c inits 0/2 hosted on n1 -> run 2, ready
                b crashes: connection reset
                l restarts
                d inits 1/2 hosted on n2 -> run 2, ready
                c, d meet
                """);
    }

    @Test
    void aResetLetsAWholeRunGoOn() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                a, b meet
                reset
                b gets pg/1//cuda//0 -> waits
                after 10
                a sets pg/1//cuda//0
                b now -> a
                """);
    }

    @Test
    void aResetCutsOffAHalfFormedRun() {
        play("""
                a inits 0/3
                b inits 1/3
                b gets pg/cpu//0/0 -> waits
                reset
                after 3
                a state -> cut off
                b state -> fenced
                a, b crash: the connection was closed
                results -> 1 unformed
                findings -> none
                c inits 2/3 -> run 2, waits
                """);
    }

    @Test
    void aCrashAfterAResetStillFences() {
        play("""
                a inits 0/2
                b inits 1/2
                reset
                b gets pg/cuda//0 -> waits
                a crashes: killed
                after 3
                b state -> fenced
                """);
    }
}
