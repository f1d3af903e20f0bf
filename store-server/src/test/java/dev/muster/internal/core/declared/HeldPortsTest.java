package dev.muster.internal.core.declared;

import static dev.muster.internal.testing.JobTranscript.play;
import static dev.muster.internal.testing.JobTranscript.playHealthy;

import org.junit.jupiter.api.Test;

/** A rendezvous whose port an agent holds: its plain clients, its successive hosts, and ranks that look for it. */
class HeldPortsTest {
    @Test
    void aPlainClientCountsTowardsTheGroupAndSharesItsKeys() {
        playHealthy("""
                a inits 0/3 holding -> run 1, waits
                b inits 1/3 -> run 1, ready
                b sets pg/cpu//0/1
                p dials
                p greets
                a state -> ready
                p gets pg/cpu//0/0 -> waits
                a sets pg/cpu//0/0
                p now -> a
                p sets pg/cpu//0/2
                a, b get pg/cpu//0/2 -> p
                p gets pg/cpu//0/1 -> b
                after 600
                a, b exit
                results -> 1 completed
                """);
    }

    @Test
    void aPlainClientsSeatIsNobodysOnceItsHostHasFinished() {
        playHealthy("""
                a inits 0/3 holding
                b inits 1/3
                p dials
                p greets
                a destroys
                a inits 0/3 holding -> run 2, ready
                c inits 2/3 -> run 2, ready
                """);
    }

    @Test
    void aRankThatLosesAPlainPeerIsNotBlamed() {
        play("""
                a inits 0/2 holding
                p dials
                p greets
                a crashes: Connection closed by peer
                findings -> lost-worker rank 1
                message -> lost a rank that Muster does not watch
                """);
    }

    @Test
    void aPlainRankMayComeBeforeAnyOther() {
        playHealthy("""
                l launches holding
                p dials
                p greets
                p sets pg/cpu//0/1
                a inits 0/2 hosted -> run 1, ready
                a gets pg/cpu//0/1 -> p
                after 600
                results -> 1 completed so far
                """);
    }

    @Test
    void aMonitorNeitherCountsNorKeepsOldKeysForTheNextRun() {
        play("""
                a inits 0/2 holding
                m dials
                m sets /note
                a state -> waits
                b inits 1/2
                a, b meet
                a gets /note -> m
                m checks pg/cpu//0/1 -> yes
                a, b destroy
                a inits 0/2 holding -> run 2, ready
                a checks pg/cpu//0/1 -> no
                """);
    }

    @Test
    void keysAreFreshAgainOnceThePlainRankHasGone() {
        play("""
                l launches holding
                a inits 0/2 hosted
                p dials
                p greets
                p sets pg/cpu//0/1
                a gets pg/cpu//0/1 -> p
                p drops
                a stops
                b inits 0/2 hosted -> run 2, ready
                b checks pg/cpu//0/1 -> no
                """);
    }

    @Test
    void aHostThatGoesTakesItsUnformedGroupAlong() {
        play("""
                a inits 0/3 holding
                b inits 1/3
                b gets pg/cpu//0/0 -> waits
                a quits
                after 3
                b state -> fenced
                c inits 0/3 holding -> run 2, waits
                """);
    }

    @Test
    void aNewHostDoesNotInheritTheRanksOfAFrozenOne() {
        play("""
                a inits 0/3 holding
                b inits 1/3
                c inits 0/3 holding on n2 -> run 2, waits
                d inits 2/3 on n2 -> run 2, ready
                a state -> cut off
                """);
    }

    @Test
    void ranksThatHaveOnlyWaitedJoinWhicheverHostComes() {
        playHealthy("""
                b inits 1/2 -> run 1, waits
                a inits 0/2 holding -> run 1, ready
                a, b meet
                b destroys
                b inits 1/2 -> run 2, ready
                a destroys
                a inits 0/2 holding -> run 2, ready
                """);
    }

    @Test
    void aRankThatWithdrawsLeavesNoRunBehind() {
        playHealthy("""
                b inits 1/3 -> run 1, waits
                c inits 2/3 -> run 1, waits
                b, c withdraw
                after 600
                a inits 0/1 holding -> run 1, ready
                """);
    }

    @Test
    void aLauncherFollowsOnlyARendezvousThatIsUnderWay() {
        play("""
                early launches following -> declined
                host launches holding
                late launches following -> ready
                late shuts /torch.rendezvous.job
                host exits
                next launches following -> declined
                requeued launches holding
                requeued checks /torch.rendezvous.job -> no
                late checks /torch.rendezvous.job -> yes
                next launches following -> ready
                """);
    }
}
