package dev.muster.internal.explain.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import dev.muster.internal.explain.diagnosis.Site.Peer;
import dev.muster.internal.explain.diagnosis.Site.Way;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** torchrun's agents, by their keys. */
class NodeDiagnosisTest {
    private static final String STATIC = "/none/torchelastic/";
    private static final String ROUND = "/torch.rendezvous.job.0/";
    private static final String EXIT_BARRIER = "torchelastic/agent/terminal_state/last_member";

    private static final Blob SHORT = state(false, false, false);
    private static final Blob LAST_CALL = state(false, true, false);
    private static final Blob COMPLETE = state(true, false, false);
    private static final Blob CLOSED = state(true, false, true);

    private static Blob state(boolean complete, boolean deadline, boolean closed) {
        String pickle = "\u0080\4complete\u0094" + (complete ? '\u0088' : '\u0089') + "deadline\u0094"
                + (deadline ? '\u008c' : 'N') + "closed\u0094" + (closed ? '\u0088' : '\u0089') + "participants";
        return Blob.of(Base64.getEncoder().encode(pickle.getBytes(StandardCharsets.ISO_8859_1)));
    }

    private static Peer write(Peer agent, String id, Blob state) {
        String key = "/torch.rendezvous." + id;
        Blob old = ((Reply.Value) agent.wire().call(new Request.Get(key))).value();
        agent.wire().call(new Request.CompareSet(key, old, state));
        return agent;
    }

    /** As from 2.4. */
    private static Peer announce(Peer agent, String prefix, int rank, int nodes) {
        agent.set(prefix + "role_info/" + rank);
        return rank > 0
                ? agent.await(prefix + "assigned_ranks/" + rank)
                : agent.await(IntStream.range(0, nodes)
                        .mapToObj(node -> prefix + "role_info/" + node)
                        .toArray(String[]::new));
    }

    /** Two static nodes that have started their workers. */
    private static List<Peer> started(Site site) {
        Peer one = announce(site.launcher(1), STATIC, 1, 2);
        Peer zero = announce(site.launcher(0), STATIC, 0, 2).set(STATIC + "assigned_ranks/1");
        site.rank(0, 0, 1);
        return List.of(zero, one);
    }

    @ParameterizedTest
    @EnumSource
    void aNodeRankThatIsClaimedTwiceIsNamedAtOnceWithTheOneThatIsMissing(Way way) {
        Site site = new Site(way);
        announce(site.launcher(0), STATIC, 0, 2);
        announce(site.launcher(1), STATIC, 0, 2);

        assertThat(site.only(Kind.DUPLICATE_RANK).message())
                .endsWith("claim node rank 0: pid 101 on %s and pid 102 on %s. Node rank 1 of 2 is missing."
                        .formatted(site.host(0), site.host(1)));
        site.pass(Site.STALL);
        assertThat(site.only(Kind.DUPLICATE_RANK).ranks().isEmpty()).isTrue();
    }

    @ParameterizedTest
    @EnumSource
    void everyNodeThatNeverComesIsNamed(Way way) {
        Site site = new Site(way);
        announce(site.launcher(0), STATIC, 0, 5);
        announce(site.launcher(2), STATIC, 2, 5);

        assertThat(site.onlyAfterTheStall(Kind.MISSING_RANK).message())
                .startsWith("Node ranks 1,3-4 of 5 have not joined the rendezvous")
                .contains("Node ranks 0,2 on " + site.host(0))
                .doesNotContain("role_info");
    }

    @ParameterizedTest
    @EnumSource
    void oldAgentsAskAfterOneNodeAtATime(Way way) {
        Site site = new Site(way);
        site.launcher(0).set(STATIC + "role_info0").await(STATIC + "role_info1");
        site.launcher(3).set(STATIC + "role_info3").await(STATIC + "role_info1");

        assertThat(site.onlyAfterTheStall(Kind.MISSING_RANK).message()).startsWith("Node ranks 1-2 have not joined");
    }

    @Test
    void nodeRankZeroIsNotMissingWhileItCountsTheOthers() {
        Site site = new Site(Way.DIRECT);
        Peer zero = site.launcher(0);
        announce(site.launcher(1), STATIC, 1, 3);
        for (long waited = 0; waited <= Site.STALL; waited += 500) {
            zero.await("init/").wire().call(new Request.Get("init/"));
            site.pass(500);
        }

        assertThat(site.only(Kind.MISSING_RANK).message()).startsWith("Node rank 2 has not joined");
    }

    @ParameterizedTest
    @EnumSource
    void aNodeTooManyIsToldSo(Way way) {
        Site site = new Site(way);
        started(site);
        announce(site.launcher(5), STATIC, 5, 6);

        assertThat(site.onlyAfterTheStall(Kind.LAUNCH_MISMATCH).message())
                .startsWith("Node rank 5 on")
                .endsWith("node rank 0 has gone on with 2 nodes.");
    }

    @ParameterizedTest
    @EnumSource
    void aReplacementForANodeThatHasVanishedIsNoDuplicate(Way way) {
        Site site = new Site(way);
        started(site);
        announce(site.launcher(2), STATIC, 1, 2);
        site.rank(2, 0, 1);

        site.assertStaysQuiet();
    }

    @ParameterizedTest
    @EnumSource
    void nodesThatHaveAllFinishedAndStillWaitCountedDifferently(Way way) {
        Site site = new Site(way);
        started(site).forEach(agent -> agent.await("/none/" + EXIT_BARRIER));

        assertThat(site.onlyAfterTheStall(Kind.LAUNCH_MISMATCH).advice()).contains("the same --nnodes");
    }

    @Test
    void aNodeMayFinishLongBeforeAnotherThatIsStillThere() {
        Site site = new Site(Way.DIRECT);
        List<Peer> agents = started(site);
        agents.get(0).await("/none/" + EXIT_BARRIER);
        site.assertStaysQuiet();

        agents.get(1).close();
        assertThat(site.only(Kind.MISSING_RANK).message())
                .startsWith("Node rank 1 left the rendezvous without finishing. Node rank 0 on");
    }

    @ParameterizedTest
    @EnumSource
    void aC10dRendezvousIsShortOfNodesUntilItHasTheLeastItNeeds(Way way) {
        Site site = new Site(way);
        write(site.launcher(0), "job", SHORT);

        assertThat(site.onlyAfterTheStall(Kind.MISSING_RANK).message())
                .endsWith("has been short of nodes for 30s. It has 1 node on " + site.host(0) + ".");

        write(site.launcher(1), "job", LAST_CALL);
        site.assertStaysQuiet();
    }

    @ParameterizedTest
    @EnumSource
    void aC10dNodeThatDoesNotGoOnIsNamed(Way way) {
        Site site = new Site(way);
        announce(write(site.launcher(0), "job", COMPLETE), ROUND + "torchelastic/", 0, 3);
        announce(write(site.launcher(1), "job", COMPLETE), ROUND + "torchelastic/", 1, 3);

        assertThat(site.onlyAfterTheStall(Kind.MISSING_RANK).message())
                .startsWith("Node rank 2 joined the latest round");
    }

    @ParameterizedTest
    @EnumSource
    void twoIdsThatAreEachShortOfNodesAreOneFinding(Way way) {
        Site site = new Site(way);
        write(site.launcher(0), "job-a", SHORT);
        Peer second = write(site.launcher(1), "job-b", SHORT);

        Finding finding = site.onlyAfterTheStall(Kind.LAUNCH_MISMATCH);
        assertThat(finding.message()).containsSubsequence("\"job-a\"", site.host(0), "\"job-b\"", site.host(1));
        assertThat(finding.advice()).endsWith("the same --rdzv-id.");

        write(second, "job-b", COMPLETE);
        assertThat(site.only(Kind.MISSING_RANK).message()).contains("job-a");
    }

    @ParameterizedTest
    @EnumSource
    void twoStaticIdsArePartsOfOneLaunchOnlyIfTheirNodeRanksFit(Way way) {
        Site site = new Site(way);
        announce(site.launcher(0), "/a/torchelastic/", 0, 2);
        Peer other = announce(site.launcher(1), "/b/torchelastic/", 1, 2);
        assertThat(site.onlyAfterTheStall(Kind.LAUNCH_MISMATCH).message()).contains("node rank 0 on", "node rank 1 on");

        other.close();
        announce(site.launcher(1), "/b/torchelastic/", 0, 2);
        site.pass(Site.STALL);
        assertThat(site.findings()).extracting(Finding::kind).containsExactly(Kind.MISSING_RANK, Kind.MISSING_RANK);
    }

    @Test
    void twoSpellingsWithinOneJobAreNamed() {
        Site site = new Site(Way.DECLARED);
        announce(site.launcher(0, "localhost:29500"), STATIC, 0, 2);
        announce(site.launcher(1, "10.0.0.0:29500"), STATIC, 1, 2);

        Finding finding = site.onlyAfterTheStall(Kind.LAUNCH_MISMATCH);
        assertThat(finding.message())
                .contains("at localhost:29500 has node rank 0", "at 10.0.0.0:29500 has node rank 1");
        assertThat(finding.advice()).contains("an address that names the first node");
    }

    @ParameterizedTest
    @CsvSource({
        "localhost:29500,10.0.0.7:29500,2",
        "localhost:29500,n7.cluster:29500,2",
        "n7:29500,10.0.0.7:29500,2",
        "localhost:29500,10.0.0.8:29500,0",
        "localhost:29500,n77:29500,0",
        "localhost:29500,localhost:29500,0",
        "n7:29500,n7:29500,0",
        "localhost:29500,10.0.0.7:29501,0"
    })
    void twoJobsAreToldOfEachOtherOnlyIfTheirAddressesSpellOneNode(String first, String second, int findings) {
        List<Site> sites = List.of(new Site(Way.DECLARED), new Site(Way.DECLARED));
        announce(sites.get(0).launcher(7, first), STATIC, 0, 2);
        announce(sites.get(1).launcher(1, second), STATIC, 1, 2);
        SplitLaunches split = new SplitLaunches();
        for (int job = 0; job < 2; job++) {
            sites.get(job).pass(Site.STALL);
            split.add("job" + job, sites.get(job).view(), Site.STALL);
        }

        assertThat(split.acrossJobs())
                .hasSize(findings)
                .allSatisfy(finding -> assertThat(finding.message()).contains(first, second));
    }

    @ParameterizedTest
    @EnumSource
    void whoClosedARendezvousIsRememberedUntilItsIdIsUsedAgain(Way way) {
        Site site = new Site(way);
        Peer other = write(site.launcher(0), "job", COMPLETE);
        Peer closer = write(site.launcher(1), "job", CLOSED);
        closer.close();
        write(other, "job", CLOSED).close();

        site.pass(Diagnosis.REMEMBERED_MILLIS - 1);
        Finding finding = site.only(Kind.LOST_WORKER);
        assertThat(finding.message()).contains("pid 102 on " + site.host(1) + " closed rendezvous \"job\"");
        assertThat(finding.workers()).extracting(Worker::pid).containsExactly(closer.pid());

        write(site.launcher(0), "job", COMPLETE);
        site.assertStaysQuiet();
    }

    @ParameterizedTest
    @EnumSource
    void anAgentThatFinishesOrIsAloneOrLosesTheRaceClosesNothing(Way way) {
        Site site = new Site(way);
        write(site.launcher(2), "alone", CLOSED);
        Peer loser = write(site.launcher(0), "job", COMPLETE);
        Peer finisher = write(site.launcher(1), "job", COMPLETE);
        loser.wire().call(new Request.CompareSet("/torch.rendezvous.job", SHORT, CLOSED));
        write(finisher.set(ROUND + EXIT_BARRIER), "job", CLOSED);

        site.assertStaysQuiet();
    }
}
