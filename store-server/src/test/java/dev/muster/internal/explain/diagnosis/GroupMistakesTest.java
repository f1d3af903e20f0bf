package dev.muster.internal.explain.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.runs.Mistake;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import dev.muster.internal.explain.diagnosis.Site.Peer;
import dev.muster.internal.explain.diagnosis.Site.Way;
import dev.muster.internal.testing.Rig;
import dev.muster.protocol.Blob;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Ranks that reach the store, and go wrong there. */
class GroupMistakesTest {
    private static final String PG = "/default_pg/0//";
    private static final Blob LOOPBACK = address(127);
    private static final Blob ROUTABLE = address(10);

    private static Blob address(int firstByte) {
        byte[] bytes = new byte[136];
        bytes[0] = 2;
        bytes[4] = (byte) firstByte;
        return Blob.of(bytes);
    }

    private static String inSubgroup(String name, int rank) {
        return PG + name + "//cpu//0/" + rank;
    }

    /** One rank on each of these nodes. */
    private static List<Peer> form(Site site, Blob address, int... nodes) {
        return meet(
                address,
                IntStream.range(0, nodes.length)
                        .mapToObj(rank -> site.rank(nodes[rank], rank, nodes.length))
                        .toList());
    }

    private static List<Peer> meet(Blob address, List<Peer> ranks) {
        IntStream.range(0, ranks.size()).forEach(rank -> ranks.get(rank).set(Rig.address(rank), address));
        ranks.forEach(reader -> IntStream.range(0, ranks.size()).forEach(rank -> reader.await(Rig.address(rank))));
        return ranks;
    }

    @ParameterizedTest
    @EnumSource
    void twoGroupsThatFormTogetherAreSaidToBeTwo(Way way) {
        Site site = new Site(way);
        form(site, ROUTABLE, 0, 0);
        site.pass(2000);
        form(site, ROUTABLE, 1, 1);

        Finding finding = site.only(way == Way.DIRECT ? Kind.PORT_SHARED : Kind.LAUNCH_MISMATCH);
        assertThat(finding.message())
                .startsWith("Two groups of 2 formed within 2s of each other, each with its own ranks 0-1");
        assertThat(finding.advice()).contains("its world size is too small");
    }

    @Test
    void thatIsStillSaidOnceBothHaveExited() {
        Site site = new Site(Way.DIRECT);
        List<Peer> first = form(site, ROUTABLE, 0, 0);
        form(site, ROUTABLE, 1, 1).forEach(Peer::close);
        first.forEach(Peer::close);
        assertThat(site.only(Kind.PORT_SHARED).message()).startsWith("Two groups of 2");

        form(site, ROUTABLE, 0, 0, 1, 1);
        site.assertStaysQuiet();
    }

    @Test
    void aRerunIsNoTwinAndNorIsAJobThatComesMuchLater() {
        Site direct = new Site(Way.DIRECT);
        form(direct, ROUTABLE, 0, 0).forEach(Peer::close);
        form(direct, ROUTABLE, 1, 1);
        direct.assertStaysQuiet();

        Site declared = new Site(Way.DECLARED);
        form(declared, ROUTABLE, 0, 0);
        declared.pass(Mistake.TwinGroups.TOGETHER_MILLIS + 1);
        form(declared, ROUTABLE, 1, 1);
        declared.assertStaysQuiet();
    }

    @Test
    void anIdThatNobodyReadsShowsThatTheRestAreMissing() {
        Site site = new Site(Way.DIRECT, 3);
        site.rank(0, 0, 3).set(Rig.NCCL_ID);

        Finding finding = site.onlyAfterTheStall(Kind.MISSING_RANK);
        assertThat(finding.message())
                .endsWith("published its NCCL id 30s ago, and nobody has read it. Of 3 workers, 2 have not come.");
        assertThat(finding.ranks()).hasToString("ranks 1-2");

        site.rank(0, 1, 3);
        site.rank(0, 2, 3);
        site.assertStaysQuiet();
    }

    @Test
    void aJobOfOneRankHasNobodyToReadItsId() {
        for (Site site : List.of(new Site(Way.DIRECT), new Site(Way.DIRECT, 1), new Site(Way.DECLARED))) {
            site.rank(0, 0, 1).set(Rig.NCCL_ID);
            site.assertStaysQuiet();
        }
    }

    @ParameterizedTest
    @EnumSource
    void aLoopbackAddressIsNoUseToAnotherHost(Way way) {
        Site site = new Site(way);
        form(site, LOOPBACK, 0, 1);

        Finding finding = site.only(Kind.LAUNCH_MISMATCH);
        assertThat(finding.message()).containsSubsequence("Rank 0", "a loopback address, which rank 1 (", "10.0.0.1");
        assertThat(finding.advice()).contains("GLOO_SOCKET_IFNAME");
    }

    @ParameterizedTest
    @EnumSource
    void itServesAGroupOnOneHost(Way way) {
        Site site = new Site(way);
        List<Peer> ranks = form(site, ROUTABLE, 0, 0, 1, 1);
        for (int rank = 0; rank < 4; rank++) {
            ranks.get(rank).set(inSubgroup("" + (1 + rank / 2), rank % 2), LOOPBACK);
        }
        site.assertStaysQuiet();
    }

    @Test
    void aRankOnTheServersHostIsSuspectedOnlyOnceAPeerIsLost() {
        Site site = new Site(Way.DIRECT);
        List<Peer> ranks = meet(LOOPBACK, List.of(site.client("127.0.0.1"), site.client("10.0.0.1")));
        site.assertStaysQuiet();

        ranks.get(1).close();
        site.pass(Site.STALL);
        assertThat(site.findings())
                .extracting(Finding::kind)
                .containsExactlyInAnyOrder(Kind.LAUNCH_MISMATCH, Kind.LOST_WORKER);
        assertThat(site.findings())
                .allSatisfy(finding -> assertThat(finding.advice())
                        .contains("GLOO_SOCKET_IFNAME")
                        .doesNotContain("memory"));
    }

    @ParameterizedTest
    @EnumSource
    void twoRanksInOnePlaceOfASubgroupAreNamed(Way way) {
        for (String key : List.of(inSubgroup("1", 0), PG + "1//cuda//0")) {
            Site site = new Site(way);
            List<Peer> ranks = form(site, ROUTABLE, 0, 0, 0, 0);
            ranks.get(0).set(key);
            assertThat(site.findings()).isEmpty();
            ranks.get(2).set(key);

            Finding finding = site.only(Kind.LAUNCH_MISMATCH);
            assertThat(finding.message()).containsSubsequence("subgroup \"1\"", "rank 0 (", "rank 2 (");
            assertThat(finding.advice()).startsWith("Every rank must call new_group for every group");
        }
    }

    @ParameterizedTest
    @EnumSource
    void aRankMaySetItsOwnPlaceAgainAndHashedNamesMayBeUsedAgain(Way way) {
        Site site = new Site(way);
        List<Peer> ranks = form(site, ROUTABLE, 0, 0);
        ranks.get(0).set(inSubgroup("1", 0)).set(inSubgroup("1", 0));
        ranks.forEach(rank -> rank.set(inSubgroup("a".repeat(40), 0)));
        site.assertStaysQuiet();
    }

    @ParameterizedTest
    @EnumSource
    void hashedSubgroupsThatLackEachOthersRanksAreOneGroup(Way way) {
        Site site = new Site(way);
        List<Peer> ranks = form(site, ROUTABLE, 0, 0, 0);
        ranks.get(1).await(inSubgroup("a".repeat(40), 1));
        ranks.get(2).await(inSubgroup("b".repeat(40), 0));

        Finding finding = site.onlyAfterTheStall(Kind.LAUNCH_MISMATCH);
        assertThat(finding.message())
                .contains("one group different names", "rank 1 has waited in subgroup \"aaaaaaaa...\" for its rank 1");
        assertThat(finding.advice()).contains("use_local_synchronization");

        ranks.get(2).await(inSubgroup("b".repeat(40), 1));
        site.pass(Site.STALL);
        assertThat(site.findings()).extracting(Finding::kind).containsExactly(Kind.MISSING_RANK, Kind.MISSING_RANK);
    }

    @ParameterizedTest
    @EnumSource
    void ranksThatAllWaitAreDeadlocked(Way way) {
        Site site = new Site(way);
        List<Peer> ranks = form(site, ROUTABLE, 0, 0, 0);
        IntStream.range(0, 3).forEach(rank -> ranks.get(rank).await("/step/" + rank % 2));

        assertThat(site.onlyAfterTheStall(Kind.STALLED_WAIT).message())
                .startsWith("Deadlock: all 3 ranks")
                .endsWith("Ranks 0,2 wait for \"/step/0\"; rank 1 waits for \"/step/1\".");
    }

    @ParameterizedTest
    @EnumSource
    void oneRankThatWorksMeansNoDeadlock(Way way) {
        Site site = new Site(way);
        List<Peer> ranks = form(site, ROUTABLE, 0, 0, 0);
        IntStream.range(0, 2).forEach(rank -> ranks.get(rank).await("/step/" + rank));

        assertThat(site.onlyAfterTheStall(Kind.STALLED_WAIT).message())
                .contains(
                        "Rank 0 waits for \"/step/0\"; rank 1 waits for \"/step/1\". Connected but not waiting: rank 2")
                .doesNotContain("Deadlock");
    }

    @Test
    void norDoesADriverThatMayHandOutWork() {
        Site site = new Site(Way.DIRECT);
        site.client("10.0.0.9").set("/ready");
        List<Peer> ranks = form(site, ROUTABLE, 0, 0);
        IntStream.range(0, 2).forEach(rank -> ranks.get(rank).await("/task/" + rank));

        assertThat(site.onlyAfterTheStall(Kind.STALLED_WAIT).message()).doesNotContain("Deadlock");
    }
}
