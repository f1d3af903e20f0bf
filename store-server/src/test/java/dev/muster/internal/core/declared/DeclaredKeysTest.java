package dev.muster.internal.core.declared;

import static dev.muster.internal.testing.JobTranscript.play;
import static dev.muster.internal.testing.JobTranscript.playHealthy;

import org.junit.jupiter.api.Test;

/** Who shares which keys, and for how long. */
class DeclaredKeysTest {
    @Test
    void applicationKeysLiveWhileTheHostKeepsItsStore() {
        playHealthy("""
                a inits 0/1
                a adds /n -> 1
                a destroys
                a inits 0/1
                a adds /n -> 2
                a destroys
                a drops
                a inits 0/1
                a adds /n -> 1
                """);
    }

    @Test
    void aRankThatIsAheadOfItsHostGetsTheNewKeys() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                a adds /default_pg/n -> 1
                b destroys
                b inits 1/2 -> run 2, ready
                a destroys
                a drops
                a inits 0/2 -> run 2, ready
                a adds /default_pg/n -> 1
                b adds /default_pg/n -> 2
                """);
    }

    @Test
    void ranksKeepTheirKeysWhenTheHostFinishesFirst() {
        playHealthy("""
                a inits 0/2
                b inits 1/2
                a sets /result
                a exits
                b gets /result -> a
                """);
    }

    @Test
    void aNewJobBesideAFrozenOneStartsClean() {
        play("""
                a inits 0/1
                a adds /n -> 1
                b inits 0/1
                b adds /n -> 1
                a adds /n -> 2
                """);
    }

    @Test
    void underALauncherOnlyGroupKeysStartAfresh() {
        play("""
                l launches
                a inits 0/1 hosted
                a adds /default_pg/n -> 1
                a sets pg/cuda//0
                a crashes: killed
                l restarts
                b inits 0/1 hosted
                b adds /default_pg/n -> 2
                b checks pg/cuda//0 -> no
                """);
    }

    @Test
    void launcherKeysOutliveTheFirstNodeButNotTheLast() {
        playHealthy("""
                k launches as a server on n1
                l launches on n2
                k sets /torch.rendezvous.id
                l gets /torch.rendezvous.id -> k
                lose n1
                m launches as a server on n3
                m gets /torch.rendezvous.id -> k
                l, m exit
                n launches on n2
                n checks /torch.rendezvous.id -> no
                """);
    }

    @Test
    void aResetDropsLauncherKeysAndKeepsAWaitAlive() {
        playHealthy("""
                k launches
                l launches on n2
                k sets /torch.rendezvous.id
                l gets /torch.rendezvous.id.1/MASTER_ADDR -> waits
                reset
                k checks /torch.rendezvous.id -> no
                k sets /torch.rendezvous.id.1/MASTER_ADDR
                l now -> k
                """);
    }

    @Test
    void aGuestIsTakenOnlyWhileAServerWouldListen() {
        playHealthy("""
                g visits -> declined
                b inits 1/2
                g visits -> declined
                a inits 0/2
                g visits -> ready
                a, b exit
                h visits -> declined
                """);
    }

    @Test
    void aGuestSharesApplicationKeysAndReadsTheNewestRuns() {
        playHealthy("""
                a inits 0/1
                a sets pg/cuda//0
                g visits
                g sets /task
                a gets /task -> g
                g gets pg/cuda//0 -> a
                """);
    }

    @Test
    void aGuestThatAsksToServeDoesNotDisplaceTheHost() {
        playHealthy("""
                a inits 0/1
                a sets /task
                g visits as a server -> ready
                g gets /task -> a
                g exits
                h visits -> ready
                h gets /task -> a
                """);
    }

    @Test
    void aGuestFindsTheKeysOfARunWhoseHostWasReplaced() {
        play("""
                a inits 0/2
                b inits 1/2
                b sets /task
                a crashes: killed
                c inits 0/2 -> run 1, ready
                g visits
                c, g get /task -> b
                """);
    }

    @Test
    void aKeyThatOnlyLooksLikeADevicesOutlivesItsRun() {
        playHealthy("""
                l launches
                a inits 0/1 hosted
                a sets pg/notes//0
                a sets pg/privateuseone//0
                a exits
                b inits 0/1 hosted
                b checks pg/notes//0 -> yes
                b checks pg/privateuseone//0 -> no
                """);
    }
}
