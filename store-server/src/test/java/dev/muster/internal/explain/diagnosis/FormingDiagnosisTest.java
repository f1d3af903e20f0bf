package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.testing.JobTranscript.play;
import static dev.muster.internal.testing.JobTranscript.playHealthy;

import org.junit.jupiter.api.Test;

/** Findings about declared groups that do not form. */
class FormingDiagnosisTest {
    @Test
    void aMissingRankIsNamedWithItsNode() {
        play("""
                a inits 0/4 beside 0-1
                b inits 1/4 beside 0-1
                c inits 2/4 on n2 beside 2-3
                after 29
                findings -> none
                after 1
                findings -> missing-rank rank 3
                message -> Rank 3 of 4 has not joined run 1 at n1:29500 in 30s. Rank 3 belongs on n2.
                d inits 3/4 on n2
                findings -> none
                """);
    }

    @Test
    void aRankThatDoesNotComeBackIsNamedWithItsLastHost() {
        play("""
                a inits 0/2
                b inits 1/2 on n2
                a, b destroy
                a inits 0/2
                after 30
                message -> Rank 1 was last seen on n2.
                """);
    }

    @Test
    void anInitThatGivesUpBlamesTheAbsentAtOnce() {
        play("""
                a inits 0/3
                after 5
                a quits
                findings -> missing-rank ranks 1-2
                message -> Ranks 1-2 of 3 never joined run 1 at n1:29500 in 5s.
                """);
    }

    @Test
    void aHugeWorldIsFolded() {
        play("""
                a inits 0/2000000000
                after 30
                findings -> missing-rank ranks 1-1999999999
                """);
    }

    @Test
    void aDuplicateRankIsNamedAtOnceWithBothHosts() {
        play("""
                a inits 0/2
                b inits 0/2 on n2
                findings -> duplicate-rank rank 0
                message -> claimed rank 0 at n1:29500: first pid 100 on n1, then pid 101 on n2.
                after 30
                findings -> duplicate-rank rank 0; missing-rank rank 1
                """);
    }

    @Test
    void aDuplicateOfAWholeRunsRankIsNamedOnceItHasWaited() {
        play("""
                a inits 0/2
                b inits 1/2
                c inits 1/2 on n2
                findings -> none    # a restart beside a frozen run begins like this
                after 30
                message -> claimed rank 1 at n1:29500: first pid 101 on n1, then pid 102 on n2.
                """);
    }

    @Test
    void ranksThatDisagreeOnTheSizeAreAMismatch() {
        play("""
                a inits 0/2
                b inits 1/3 on n2
                findings -> launch-mismatch ranks 0-1
                message -> rank 0 (n1, pid 100) says 2; rank 1 (n2, pid 101) says 3.
                after 30
                a, b quit
                findings -> launch-mismatch ranks 0-1
                """);
    }

    @Test
    void aLocalRankInPlaceOfTheGlobalOneIsAMismatch() {
        play("""
                a inits 0/2 told 0/2
                b inits 0/2 on n2 told 1/2
                findings -> launch-mismatch rank 0; duplicate-rank rank 0
                message -> pid 101 on n2 initialised as rank 0 of 2, but Slurm started it as rank 1 of 2.
                """);
    }

    @Test
    void soIsOneThatHasTakenTheOthersPlaceAsHost() {
        play("""
                a inits 0/2 holding on n2 told 1/2
                b inits 0/2 holding told 0/2
                findings -> launch-mismatch rank 0; duplicate-rank rank 0
                """);
    }

    @Test
    void aNewAttemptsHostClashesWithNobody() {
        play("""
                a inits 0/2 holding told 0/2
                b inits 0/2 holding on n2 told 0/2
                findings -> none
                """);
    }

    @Test
    void aLaunchThatSplitsIntoTwoWholeRunsIsAMismatch() {
        play("""
                a inits 0/2 told 0/4
                b inits 1/2 told 1/4
                findings -> none
                c inits 0/2 on n2 told 2/4
                d inits 1/2 on n2 told 3/4
                findings -> launch-mismatch ranks 0-1
                after 1
                a, b, c, d exit
                message -> In all, 4 processes differ from what they were told.
                """);
    }

    @Test
    void ranksThatRenumberThemselvesAndFormAreHealthy() {
        playHealthy("""
                a inits 1/2 told 0/2
                b inits 0/2 told 1/2
                after 60
                a, b meet
                """);
    }

    @Test
    void tasksThatEachRunAJobOfTheirOwnAreHealthy() {
        playHealthy("""
                a inits 0/1 told 0/2
                b inits 0/1 told 1/2
                after 60
                runs -> 1 running: a; 2 running: b
                """);
    }

    @Test
    void partsOfALaunchThatTakeTurnsAreHealthy() {
        playHealthy("""
                a inits 0/2 told 0/4
                b inits 1/2 told 1/4
                a, b exit
                c inits 0/2 told 2/4
                d inits 1/2 told 3/4
                results -> 1 completed; 2 completed so far
                """);
    }

    @Test
    void aReinitWithANewRankAndSizeIsHealthy() {
        playHealthy("""
                a inits 0/3 told 0/3
                b inits 1/3 told 1/3
                c inits 2/3 told 2/3
                c destroys
                c inits 1/2 told 2/3
                a destroys
                a inits 0/2 told 0/3 -> run 2, ready
                """);
    }

    @Test
    void theNextScriptsRankIsNoDuplicateOfOneThatFinished() {
        playHealthy("""
                l launches
                a inits 1/2 hosted
                a exits
                b inits 1/2 hosted -> run 2, ready
                b exits
                c inits 1/3 hosted -> run 3, ready
                """);
    }

    @Test
    void aSlowRankZeroOfTheLastScriptIsNoMismatch() {
        play("""
                a inits 0/2
                b inits 1/2
                b exits
                c inits 1/3
                after 30
                findings -> missing-rank ranks 0,2
                """);
    }

    @Test
    void aJobThatIsStoppedWhileItFormsHasNoFinding() {
        playHealthy("""
                a inits 0/2
                after 2
                a stops
                after 60
                results -> 1 unformed
                """);
    }
}
