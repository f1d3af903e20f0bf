package dev.muster.internal.host.jobs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FrameCodecTest;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.transport.Clock;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import java.io.IOException;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The server's end of a link. */
class LinkTest {
    private LocalServer server;

    @BeforeEach
    void start() throws Exception {
        server = new LocalServer();
    }

    @AfterEach
    void stop() throws IOException {
        server.close();
    }

    @Test
    void theAgentsOfOneJobShareKeysAndAnotherJobsDoNot() throws IOException {
        BareAgent a = server.agent("job", "node-a");
        BareAgent b = server.agent("job", "node-b");
        BareAgent stranger = server.agent("other", "node-a");
        assertThat(a.addOne(a.open(a.declare(0, 2)), "/n")).isEqualTo(1);
        assertThat(stranger.addOne(stranger.open(stranger.declare(1, 2)), "/n")).isEqualTo(1);
        assertThat(b.addOne(b.open(b.declare(1, 2)), "/n")).isEqualTo(2);
    }

    @Test
    void theServerPicksTheVersionThatItSpeaks() throws IOException {
        assertThat(server.connect().upgrade("job", "muster-link/7, muster-link/3"))
                .startsWith("HTTP/1.1 101")
                .contains("upgrade: muster-link/3", "muster-resumable: resets");
        assertThat(server.connect().upgrade("job", "muster-link/2"))
                .startsWith("HTTP/1.1 426")
                .contains("upgrade: muster-link/3", "link-version", "muster-link/2");
    }

    @Test
    void aJobNeedsANameOfItsOwn() throws IOException {
        assertThat(server.connect().upgrade("", Link.PROTOCOL)).startsWith("HTTP/1.1 400");
        assertThat(server.connect().upgrade("a%1Bb", Link.PROTOCOL)).startsWith("HTTP/1.1 400");
        assertThat(server.connect().upgrade("default", Link.PROTOCOL)).startsWith("HTTP/1.1 409");
    }

    static Stream<Arguments> badFrames() {
        byte[] rankBeyondItsWorld = FrameCodecTest.encode(BareAgent.declaration(2, 0x7777, 0x7778));
        return Stream.of(
                arguments(
                        "has no rank",
                        HexFormat.of()
                                .parseHex(HexFormat.of()
                                        .formatHex(rankBeyondItsWorld)
                                        .replace("7778", "0002"))),
                arguments("unknown type", HexFormat.of().parseHex("0000000163")),
                arguments("the limit is 262144", HexFormat.of().parseHex("7fffffff")),
                arguments("declaration twice", numbered(BareAgent.declaration(1, 0, 1))),
                arguments("had not made", numbered(new Frame.Say(new Statement.Release(9)))),
                arguments("had not made", numbered(new Frame.Open(2, 9))),
                arguments("stream twice", numbered(new Frame.Open(1, 1))),
                arguments("not its to send", FrameCodecTest.encode(new Frame.Close(1))),
                arguments(
                        "not its to send",
                        FrameCodecTest.encode(new Frame.Resume(1, false, 0, new Frame.Hello("again", -1)))),
                arguments("not its to send", numbered(new Frame.Tell(new Notice.Ready(1)))));
    }

    private static byte[] numbered(Frame frame) {
        return FrameCodecTest.encode(new Frame.Numbered(99, frame));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("badFrames")
    void aBadFrameClosesThatLinkOnly(String why, byte[] bytes) throws IOException {
        BareAgent good = server.agent("job", "node-a");
        int stream = good.open(good.declare(0, 2));
        assertThat(good.addOne(stream, "/n")).isEqualTo(1);
        BareAgent bad = server.agent("job", "node-b");
        bad.open(bad.declare(1, 2));

        bad.write(bytes);

        assertThat(bad.farewell()).contains("bad-request", why);
        assertThat(failure(good).firstFailure().worker().host()).isEqualTo("node-b");
        assertThat(good.addOne(stream, "/n")).isEqualTo(2);
        assertThat(server.stores.telemetry().refusals(Refusal.BAD_REQUEST)).isEqualTo(1);
    }

    @Test
    void aLinkMustSayHelloFirstAndSoon() throws IOException {
        BareAgent good = server.agent("job", "node-a");
        BareAgent silent = server.link("job");
        BareAgent hasty = server.link("job");
        hasty.declare(0, 1);

        assertThat(hasty.farewell()).contains("did not begin with a resume");
        silent.awaitHangUp();
        assertThat(good.addOne(good.open(good.declare(0, 1)), "/n")).isEqualTo(1);
    }

    @Test
    void aBadRequestClosesItsStreamOnly() throws IOException {
        BareAgent agent = server.agent("job", "node-a");
        int rank = agent.declare(0, 1);
        int good = agent.open(rank);
        int bad = agent.open(rank);

        agent.send(new Frame.RequestPart(bad, Frame.Part.LAST, Blob.of(new byte[] {99})));
        agent.request(bad, new Request.Add("/n", 1));

        assertThat(agent.next(Frame.Close.class).stream()).isEqualTo(bad);
        assertThat(agent.addOne(good, "/n")).isEqualTo(1);
    }

    @Test
    void whatAClientWroteBeforeItClosedIsApplied() throws IOException {
        BareAgent agent = server.agent("job", "node-a");
        int rank = agent.declare(0, 1);
        int writer = agent.open(rank);
        agent.request(writer, new Request.Set("/n", Blob.of("41")));
        agent.send(new Frame.Close(writer));

        assertThat(agent.addOne(agent.open(rank), "/n")).isEqualTo(42);
    }

    @Test
    void aLargeValuePassesBothWays() throws IOException {
        byte[] value = new byte[6 << 20];
        new Random(1).nextBytes(value);
        BareAgent agent = server.agent("job", "node-a");
        int stream = agent.open(agent.declare(0, 1));

        agent.request(stream, new Request.Set("/value", Blob.of(value)));
        agent.request(stream, new Request.Get("/value"));

        byte[] reply = agent.read(stream, Long.BYTES + value.length);
        assertThat(Arrays.mismatch(reply, Long.BYTES, reply.length, value, 0, value.length))
                .isEqualTo(-1);
    }

    @Test
    void aLinkEndsWithItsConnection() throws IOException {
        BareAgent survivor = server.agent("job", "node-a");
        survivor.declare(0, 2);
        BareAgent killed = server.agent("job", "node-b");
        killed.declare(1, 2);
        killed.ask(0);

        killed.close();

        assertThat(failure(survivor).firstFailure().worker().host()).isEqualTo("node-b");
        assertThat(server.call("GET", "/api/v1/stores/job")).contains("\"absentNodes\":[]");
    }

    @Test
    void aConnectionWhoseLinkHasANewerOneIsToldThatTheServerLivesOn() throws IOException {
        BareAgent older = server.agent("job", "node-a");
        BareAgent newer = server.link("job");

        newer.resume(older);

        older.awaitHangUp();
        assertThat(newer.addOne(newer.open(newer.declare(0, 1)), "/n")).isEqualTo(1);
    }

    @Test
    void repliesWaitForAnAgentThatReadsLate() throws IOException {
        int length = 200_000;
        BareAgent agent = server.agent("job", "node-a");
        int rank = agent.declare(0, 1);
        agent.request(agent.open(rank), new Request.Set("/value", Blob.of(new byte[length])));
        // Together far more than the kernel holds, or than a link may have unsent.
        int[] readers = new int[150];
        for (int i = 0; i < readers.length; i++) {
            readers[i] = agent.open(rank);
            agent.request(readers[i], new Request.Get("/value"));
        }
        BareAgent other = server.agent("job", "node-b");
        assertThat(other.addOne(other.open(other.declare(0, 1)), "/n")).isEqualTo(1);

        for (int reader : readers) {
            assertThat(agent.read(reader, Long.BYTES + length)).hasSize(Long.BYTES + length);
        }
    }

    @Test
    void anAgentThatNeverReadsIsClosed() throws Exception {
        BareAgent deaf = server.agent("job", "node-a");
        deaf.declare(0, 1);
        deaf.ask(0);
        HostedLink link = server.stores.job("job").links().iterator().next();
        BareAgent other = server.agent("job", "node-b");
        int stream = other.open(other.declare(0, 1));

        Frame finding = new Frame.Found(null, "x".repeat(100_000));
        for (int i = 0; i < 500; i++) {
            link.post(finding);
        }

        LocalServer.await(() -> !server.stores.job("job").links().contains(link));
        assertThat(server.stores.telemetry().recentRefusals())
                .singleElement()
                .matches(refusal -> refusal.detail().contains("does not read"));
        assertThat(other.addOne(stream, "/n")).isEqualTo(1);
    }

    @Test
    void aFailedInitIsExplainedAndEachFindingIsSentOnce() throws IOException {
        BareAgent agent = server.agent("job", "node-a");
        agent.leave(agent.declare(0, 2), Exit.INIT_FAILED, "Timed out");

        assertThat(agent.ask(1)).startsWith("Rank 1 of 2 never joined run 1 at node-a:29500");
        assertThat(agent.ask(0)).isEmpty();
        assertThat(agent.next(Frame.Found.class).json()).contains("\"kind\":\"missing-rank\"", "\"host\":\"node-a\"");
        assertThat(agent.unclaimed).noneMatch(Frame.Found.class::isInstance);
    }

    @Test
    void aLaterCommandIsNotToldOfAnEarlierOnesTrouble() throws Exception {
        BareAgent earlier = server.agent("job", "node-a");
        earlier.declare(0, 1);
        earlier.send(new Frame.Open(1, 9));
        earlier.farewell();
        LocalServer.await(() -> !server.stores.hasClients());
        long overAt = Clock.nowMillis();
        LocalServer.await(() -> Clock.nowMillis() > overAt);
        assertThat(server.call("GET", "/api/v1/findings")).contains("lost-worker", "refused-client");

        BareAgent later = server.agent("job", "node-a");
        later.declare(0, 2);

        assertThat(later.ask(2)).contains("has not joined run 2").doesNotContain("run 1", "refused");
        assertThat(later.unclaimed).noneMatch(Frame.Found.class::isInstance);
    }

    @Test
    void anAgentsStallAfterHoldsForItsCommandOnly() throws Exception {
        BareAgent impatient = server.link("job");
        impatient.hello("node-a", 0);
        impatient.declare(0, 2);
        assertThat(impatient.next(Frame.Found.class).json()).contains("missing-rank");
        impatient.close();
        LocalServer.await(() -> !server.stores.hasClients());

        server.agent("job", "node-a").ask(0);

        assertThat(server.stores.job("job").stallAfterMillis(7)).isEqualTo(7);
    }

    @Test
    void aResetReachesAJobsStore() throws IOException {
        BareAgent agent = server.agent("job", "node-a");
        agent.declare(0, 2);
        agent.ask(0);

        server.call("POST", "/api/v1/stores/job/reset");

        agent.declare(1, 2);
        agent.ask(0);
        assertThat(agent.unclaimed).contains(new Frame.Tell(new Notice.Seated(2, 2)));
    }

    @Test
    void aDrainTakesMoreNodesOfARunningJobButNoNewJob() throws Exception {
        BareAgent first = server.agent("job", "node-a");
        server.stores.beginDraining();
        assertThat(server.stores.hasClients())
                .as("a command that has yet to init counts")
                .isTrue();

        assertThat(server.connect().upgrade("other", Link.PROTOCOL))
                .startsWith("HTTP/1.1 503")
                .contains("draining");
        BareAgent second = server.agent("job", "node-b");
        assertThat(second.addOne(second.open(second.declare(1, 2)), "/n")).isEqualTo(1);

        first.close();
        second.close();
        LocalServer.await(() -> !server.stores.hasClients());
        assertThat(server.connect().upgrade("job", Link.PROTOCOL)).startsWith("HTTP/1.1 503");
    }

    @Test
    void aServerThatStopsSaysSo() throws IOException {
        BareAgent agent = server.agent("job", "node-a");
        agent.ask(0);

        server.stores.close();

        assertThat(agent.farewell()).isEqualTo("the server is stopping");
    }

    @Test
    void jobsAddNoSeriesToTheMetrics() throws IOException {
        List<String> before = series();
        for (int i = 0; i < 5; i++) {
            BareAgent agent = server.agent("job" + i, "node" + i);
            agent.leave(agent.declare(0, 1), Exit.CRASHED, "error " + i);
            agent.ask(0);
        }
        assertThat(series()).isEqualTo(before);
        assertThat(server.call("GET", "/metrics")).contains("muster_runs_ended_total{reason=\"failed\"} 5.0");
    }

    private List<String> series() throws IOException {
        return server.call("GET", "/metrics")
                .lines()
                .filter(line -> line.startsWith("muster_"))
                .map(line -> line.substring(0, line.lastIndexOf(' ')))
                .toList();
    }

    private static RunResult failure(BareAgent agent) throws IOException {
        Frame.Tell tell = agent.next(
                Frame.Tell.class,
                one -> one.notice() instanceof Notice.Progress progress
                        && progress.result().firstFailure() != null);
        return ((Notice.Progress) tell.notice()).result();
    }
}
