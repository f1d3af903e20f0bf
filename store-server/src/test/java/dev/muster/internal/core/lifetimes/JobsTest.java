package dev.muster.internal.core.lifetimes;

import static dev.muster.internal.testing.Transcript.play;

import dev.muster.internal.testing.Client;
import dev.muster.internal.testing.Rig;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class JobsTest {
    @Test
    void keysStaySharedWhileADriverIsConnected() {
        play("""
            driver connects
            a, b join
            a sets pg/cuda//0
            b gets pg/cuda//0 -> a
            a adds /jobs -> 1
            a, b leave
            driver sets /task
            next connects
            next gets /task -> driver
            next adds /jobs -> 2
            """);
    }

    @Test
    void anOldDriverNeedNotHaveSpoken() {
        play("""
            driver connects before 2.2
            a joins before 2.2
            a sets pg/cpu//0/0
            a sets /result
            a leaves
            driver gets /result -> a
            """);
    }

    @Test
    void rankZeroOfALargeNcclJobIsKnownByItsId() {
        play("""
            a, b join
            a sets pg/cuda//UniqueNCCLID:0
            b gets pg/cuda//UniqueNCCLID:0 -> a
            a adds /count -> 1
            a leaves
            c joins
            c adds /count -> 1
            b adds /count -> 2
            """);
    }

    @Test
    void aKeyNeverChangesLifetime() {
        play("""
            a, b join before 2.2
            a sets /0/0
            a sets /1/0/1
            a sets /0//cpu//0/0
            b sets /0//cpu//0/1
            b gets /0//cpu//0/0 -> a
            b gets /0/0 -> a
            b gets /1/0/1 -> a
            """);
    }

    @Test
    void onlyTrueLauncherKeysAreALaunchers() {
        play("""
            a connects
            a sets /logs/torchelastic/path
            a leaves
            b connects
            b gets /logs/torchelastic/path -> a
            """);
    }

    @Test
    void theDefaultStoreStartsCleanOnlyWhenAGroupFormsAsAnEarlierOneDid() {
        play("""
            a joins
            a sets pg/cuda//0
            a adds pg/lives -> 1
            b joins
            b gets pg/cuda//0 -> a
            a2 joins with a's pid
            a2 sets pg/cpu//0/0
            a2 adds pg/lives -> 2
            b2 joins with b's pid
            b2 sets pg/cpu//0/1
            b2 gets pg/cpu//0/0 -> a2
            a3 joins with a's pid
            a3 sets pg/cpu//0/0
            a3 adds pg/lives -> 1
            """);
    }

    @Test
    void groupKeysAreNeverKept() {
        play("""
            muster --keep-prefix default
            a joins
            a sets pg/cpu//0/0
            a sets pg/step
            a sets /defaults
            a leaves
            b joins
            b checks pg/cpu//0/0 -> no
            b checks pg/step -> no
            b checks /defaults -> yes
            """);
    }

    @Test
    void aBarrierThatIsParkedDuringAResetStillCounts() {
        play("""
            a, b, c connect
            a barrier /all of 3 -> waits
            reset
            b barrier /all of 3 -> waits
            c barrier /all of 3 -> passes
            a, b now -> passes
            """);
    }

    @Test
    void anIdleClientKeepsTheKeysOfThousandsOfRanksWithoutPids() {
        Rig rig = new Rig();
        List<Client> ranks = IntStream.range(0, 8000)
                .mapToObj(rank -> rig.client(null).counted())
                .toList();
        Rig.formNccl("job", ranks);
        Client idle = rig.client(null);
        ranks.get(0).set("/result", "42");

        ranks.forEach(Client::close);

        rig.client().expect("/result", "42");
        idle.expect("/result", "42");
    }

    @Test
    void anOldReleasesAddressCanBeReadAfterLaterGroups() {
        play("""
            a joins before 2.2
            a sets //worker/0/0/rank_0
            a sets //worker/0/0/0
            a sets //worker/1/0/rank_0
            a gets //worker/0/0/0 -> a
            """);
    }
}
