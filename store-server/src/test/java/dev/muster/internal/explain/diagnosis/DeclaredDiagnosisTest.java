package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.testing.JobTranscript.play;
import static dev.muster.internal.testing.JobTranscript.playHealthy;

import org.junit.jupiter.api.Test;

/** Findings about declared runs that have formed. */
class DeclaredDiagnosisTest {
    @Test
    void aJobThatRunsAndEndsRaggedlyHasNoFinding() {
        playHealthy("""
                a inits 0/2
                b inits 1/2 on n2
                a, b meet
                after 3600
                b exits
                after 3600    # rank 0 saves the model
                a exits
                after 60
                results -> 1 completed
                """);
    }

    @Test
    void aLauncherMayWaitLongForTheOtherNodesToFinish() {
        playHealthy("""
                l launches on n2
                l gets /id/torchelastic/agent/terminal_state/last_member -> waits
                after 200
                """);
    }

    @Test
    void aGroupThatIsKeptAfterAReinitIsNotStale() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                a, b meet
                a, b destroy
                a inits 0/2
                b inits 1/2
                a, b meet
                after 3600
                runs -> 2 running: a b
                """);
    }

    @Test
    void aSecondJobBesideAHealthyOneBlamesNobody() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                a, b meet
                c inits 0/2
                d inits 1/2
                c, d meet
                after 3600
                runs -> 1 running: a b; 2 running: c d
                """);
    }

    @Test
    void theFirstFailureIsNamedAtOnceAndForgottenLater() {
        play("""
                a inits 0/2
                b inits 1/2 on n2
                a, b meet
                b crashes: ValueError: bad batch
                a crashes: connection reset
                findings -> lost-worker rank 1
                message -> Rank 1 (n2, pid 101) was the first to fail in run 1, 0ms ago: ValueError: bad batch
                after 300
                findings -> none
                """);
    }

    @Test
    void anErrorsControlCharactersAreEscaped() {
        play("""
                a inits 0/1
                a crashes: \033[2J
                message -> ago: \\x1b[2J
                """);
    }

    @Test
    void aReplacementClearsTheFailure() {
        play("""
                a inits 0/2
                b inits 1/2
                b crashes: no GPU
                findings -> lost-worker rank 1
                c inits 1/2
                findings -> none
                """);
    }

    @Test
    void aRestartClearsTheFailure() {
        play("""
                a inits 0/1
                a crashes: killed
                b inits 0/1
                findings -> none
                """);
    }

    @Test
    void survivorsOfAReplacedRunAreStale() {
        play("""
                a inits 0/2
                b inits 1/2 on n2
                a, b meet
                a crashes: killed
                c inits 0/2
                findings -> lost-worker rank 0
                d inits 1/2 on n3
                findings -> lost-worker rank 0; stale-worker rank 1
                message -> Rank 1 (n2, pid 101) is still alive from run 1
                b stops
                findings -> none
                """);
    }

    @Test
    void aStoppedRankIsNamedOnlyIfItsPeersStay() {
        play("""
                a inits 0/2
                b inits 1/2 on n2
                a, b meet
                a stops
                after 29
                findings -> none
                after 1
                message -> Rank 0 (n1, pid 100) was stopped 30s ago, while rank 1 (n2, pid 101) stayed
                """);
    }

    @Test
    void aLongWaitNamesThoseWhoDoNotWait() {
        play("""
                a inits 0/2
                b inits 1/2 on n2
                b gets /verdict -> waits
                after 30
                findings -> stalled-wait rank 1
                message -> Connected but not waiting: rank 0 (n1, pid 100).
                """);
    }
}
