package dev.muster.internal.host.replica;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.state.Rules;
import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.Link;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SequencerTest {
    private static final long GRACE_MILLIS = 5000;
    private static final String SIGNAL = "/default_pg/exception_dump";

    private final SimulatedCluster cluster =
            new SimulatedCluster(SimulatedCluster.settings(GRACE_MILLIS, 1 << 20, 2, false));
    private final List<SimulatedAgent> inTouch = new ArrayList<>();
    private final SimulatedAgent first = agent("job", 1);
    private final SimulatedAgent second = agent("job", 2);

    @Test
    void weeksOfPollingLeaveTheLogAsItWas() {
        int stream = first.join(0, 1);
        ask(first, stream, new Request.Set("/flag", Blob.of("1")));
        ask(first, stream, new Request.CompareSet("/torch.rendezvous.id", Blob.EMPTY, Blob.of("state")));
        pass(5000);
        int entries = cluster.log.size();
        for (int hour = 0; hour < 500; hour++) {
            assertThat(ask(first, stream, new Request.Check(List.of(SIGNAL))).readByte())
                    .isOne();
            assertThat(ask(first, stream, new Request.Add("/flag", 0)).readLongLE())
                    .isOne();
            assertThat(ask(first, stream, new Request.Wait(List.of("/torch.rendezvous.id")))
                            .readByte())
                    .isZero();
            assertThat(ask(first, stream, new Request.Get("/torch.rendezvous.id"))
                            .readLongLE())
                    .isEqualTo(5);
            cluster.nowMillis += 3_600_000;
            pass(100);
        }
        assertThat(cluster.log).hasSize(entries);
    }

    @Test
    void aMeshLogsOneReadForEachRank() {
        int ranks = 32;
        List<Integer> streams = IntStream.range(0, ranks)
                .mapToObj(rank -> first.join(rank, ranks))
                .toList();
        for (int rank = 0; rank < ranks; rank++) {
            ask(first, streams.get(rank), new Request.Set("/default_pg/0//cpu//0/" + rank, Blob.of("address")));
        }
        double logged = cluster.telemetry.loggedRequests().count();
        for (int peer = 0; peer < ranks; peer++) {
            for (int stream : streams) {
                assertThat(ask(first, stream, new Request.Wait(List.of("/default_pg/0//cpu//0/" + peer)))
                                .readByte())
                        .isZero();
                assertThat(ask(first, stream, new Request.Get("/default_pg/0//cpu//0/" + peer))
                                .readLongLE())
                        .isEqualTo(7);
            }
        }
        assertThat(cluster.telemetry.loggedRequests().count() - logged).isBetween(1.0, (double) ranks);
    }

    @Test
    void onlyAnAgentThatAsksIsLentCopiesAndNeitherLoanNorRecallIsLogged() {
        SimulatedAgent keeper = new SimulatedAgent(cluster, "job", 3, true);
        inTouch.add(keeper);
        int plain = first.join(0, 2);
        int keeping = keeper.join(1, 2);
        ask(first, plain, new Request.Set("/default_pg/0//cuda//0", Blob.of("id")));
        ask(keeper, keeping, new Request.Get("/default_pg/0//cuda//0"));
        pass(5000);
        first.heard.clear();
        keeper.heard.clear();
        int entries = cluster.log.size();

        ask(first, plain, new Request.Check(List.of(SIGNAL)));
        ask(keeper, keeping, new Request.Check(List.of(SIGNAL)));
        ask(first, plain, new Request.Set(SIGNAL, Blob.EMPTY));

        assertThat(first.heard).isEmpty();
        assertThat(keeper.heard).hasExactlyElementsOfTypes(Frame.Copy.class, Frame.Permit.class, Frame.Recall.class);
        assertThat(cluster.log).hasSize(entries + 1);
    }

    @Test
    void withoutALeaseAReadWaitsForACommit() {
        int stream = first.join(0, 1);
        ask(first, stream, new Request.Check(List.of(SIGNAL)));
        first.repliesOf(stream).clear();
        cluster.hasLease = false;
        first.request(stream, new Request.Check(List.of(SIGNAL)));
        while (cluster.runTask() || first.exchange()) {
            assertThat(first.repliesOf(stream).isReadable()).isFalse();
        }
        settle();
        assertThat(first.repliesOf(stream).readableBytes()).isOne();
    }

    @Test
    void aReadSeesASetThatCameBeforeItOnAnotherLink() {
        int writer = first.join(0, 2);
        int reader = second.join(1, 2);
        ask(second, reader, new Request.Check(List.of("/done")));
        first.request(writer, new Request.Set("/done", Blob.EMPTY));
        second.repliesOf(reader).clear();
        second.request(reader, new Request.Check(List.of("/done")));
        settle();
        assertThat(second.repliesOf(reader).readByte()).isZero();
    }

    @Test
    void aQueuesItemStaysClaimedThroughAnOutage() {
        int woken = first.join(0, 2);
        int other = second.join(1, 2);
        ask(first, woken, new Request.Wait(List.of("/queue")));
        ask(second, other, new Request.QueuePush("/queue", Blob.of("item")));
        ask(second, other, new Request.Wait(List.of("/queue")));

        outage(60_000, second);
        pass(3000);
        assertThat(second.repliesOf(other).isReadable()).isFalse();
        comeBack(first);
        assertThat(ask(first, woken, new Request.QueuePop("/queue")).readLongLE())
                .isOne();
    }

    @Test
    void anEmptySeatsGraceDoesNotRunDuringAnOutage() {
        first.join(0, 2);
        int crashed = second.join(1, 2);
        second.send(new Frame.Say(new Statement.Leave(crashed, Exit.CRASHED, "boom")));
        pass(1000);

        outage(3_600_000, first, second);
        pass(GRACE_MILLIS - 500);
        assertThat(run().ending()).isNull();
        pass(1000);
        assertThat(run().ending().reason()).isEqualTo(Ending.Reason.SEAT_EMPTY);
    }

    @Test
    void aGraceThatBeginsDuringAnOutageIsPutOffOnlyByTheRestOfIt() {
        cutSecondsLinkButNotItsLifeline();
        cluster.sequencer.lifelineClosed(2, false);
        settle();
        assertSecondIsLostAfter(SimulatedAgent.GIVE_UP_AFTER_MILLIS);

        assertThat(run().ending()).isNull();
        pass(GRACE_MILLIS);
        assertThat(run().ending().reason()).isEqualTo(Ending.Reason.SEAT_EMPTY);
    }

    @Test
    void aWaitIsAsOldAfterAnOutageAsItWasBefore() {
        first.join(0, 2);
        settle();
        outage(3_600_000, first, second);
        Outage outage = cluster.leader().job("job").outage();
        assertThat(outage.stretch(30_000, cluster.nowMillis)).isEqualTo(3_630_000);
        assertThat(outage.stretch(30_000, cluster.nowMillis + 29_999)).isEqualTo(3_630_000);
        assertThat(outage.stretch(30_000, cluster.nowMillis + 30_000)).isEqualTo(30_000);

        outage(7000, first, second);
        assertThat(cluster.leader().job("job").outage().stretch(30_000, cluster.nowMillis))
                .isEqualTo(3_637_000);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anAgentWhoseProcessHasEndedIsLostAfterTenSeconds(boolean lifelineClosesFirst) {
        first.join(0, 2);
        second.join(1, 2);
        settle();
        cluster.sequencer.lifelineOpened(2);
        inTouch.remove(second);
        List<Runnable> ends =
                List.of(() -> cluster.sequencer.lifelineClosed(2, true), second.connection()::endAtServer);
        ends.get(lifelineClosesFirst ? 0 : 1).run();
        ends.get(lifelineClosesFirst ? 1 : 0).run();
        pass(9900);
        assertThat(run().roster().firstFailure()).isNull();
        pass(200);
        assertThat(run().roster().firstFailure().worker().rank()).isOne();

        comeBack(second);
        assertThat(second.heard).last().asString().contains("no longer has this link");
    }

    @Test
    void anAgentWhoseConnectionsBrokeIsAwaitedForAsLongAsItDials() {
        cutSecondsLinkButNotItsLifeline();
        cluster.sequencer.lifelineClosed(2, false);

        assertSecondIsLostAfter(SimulatedAgent.GIVE_UP_AFTER_MILLIS);
    }

    @Test
    void aSuspendedAgentIsAwaitedWhileItsHostKeepsItsLifelineOpen() {
        cutSecondsLinkButNotItsLifeline();
        cluster.nowMillis += 100 * SimulatedAgent.GIVE_UP_AFTER_MILLIS;
        pass(1000);
        assertThat(run().roster().firstFailure()).isNull();

        cluster.sequencer.lifelineClosed(2, false);
        pass(100);
        assertThat(run().roster().firstFailure().worker().rank()).isOne();
    }

    @Test
    void aKilledNodeIsTheCauseThoughItsPeersErrorComesFirst() {
        int survivor = first.join(0, 2);
        int killed = second.join(1, 2);
        ask(first, survivor, new Request.Add("/default_pg/store_based_barrier_key:0", 1));
        ask(second, killed, new Request.Add("/default_pg/store_based_barrier_key:0", 1));
        inTouch.remove(second);
        second.connection().endAtServer();
        first.send(
                new Frame.Say(new Statement.Leave(survivor, Exit.CRASHED, "RuntimeError: Connection closed by peer")));
        settle();
        assertThat(cluster.telemetry.outcomes().takeEnded().runs())
                .singleElement()
                .extracting(run -> run.roster().firstFailure().worker().rank())
                .isEqualTo(1);
    }

    @Test
    void aNewLeaderAwaitsAnAgentForAsLongAsThatDials() {
        first.join(0, 2);
        second.join(1, 2);
        settle();
        cluster.catchUp(1);
        cluster.restart(1);
        outage(10 * SimulatedAgent.GIVE_UP_AFTER_MILLIS, first);

        assertSecondIsLostAfter(SimulatedAgent.GIVE_UP_AFTER_MILLIS);
    }

    @Test
    void theNextLeaderFilesARunThatTheLastDidNot() {
        first.send(new Frame.Say(new Statement.Release(first.join(0, 1))));
        settle();
        assertThat(cluster.telemetry.outcomes().takeEnded().runs()).hasSize(1);
        outage(1000, first, second);
        assertThat(cluster.telemetry.outcomes().takeEnded().runs())
                .extracting(EndedRun::outcome)
                .containsExactly("completed");
        assertThat(cluster.telemetry
                        .counters()
                        .counter("muster.run.outcomes", "outcome", "completed")
                        .count())
                .isOne();
    }

    @Test
    void aRequestThatDoesNotFitEndsItsStreamAlone() {
        int greedy = first.join(0, 2);
        int modest = first.join(1, 2);
        settle();
        long before = cluster.leader().usedBytes();
        ask(first, greedy, new Request.Set("/big", Blob.of(new byte[600_000])));
        assertThat(first.heard).contains(new Frame.Close(greedy));
        assertThat(cluster.telemetry.refusals(Refusal.SERVER_BYTES)).isOne();
        assertThat(cluster.leader().usedBytes()).isLessThan(before);
        assertThat(ask(first, modest, new Request.Add("/n", 1)).readLongLE()).isOne();
    }

    @Test
    void aValueOfNearlyAThirdOfTheLimitCanBeOverwritten() {
        int stream = first.join(0, 1);
        for (int i = 0; i < 3; i++) {
            ask(first, stream, new Request.Set("/big", Blob.of(new byte[330_000])));
        }
        assertThat(ask(first, stream, new Request.Get("/big")).readLongLE()).isEqualTo(330_000);
    }

    @Test
    void theDisksLimitRefusesTheWriterAloneOnEveryMember() {
        int greedy = first.join(0, 2);
        int modest = second.join(1, 2);
        settle();
        cluster.log.add(Entry.limitingToDisk(256 << 10).toBytes());
        cluster.catchUp(0);
        cluster.catchUp(2);
        cluster.restart(2);
        for (int i = 0; i < 30 && !first.heard.contains(new Frame.Close(greedy)); i++) {
            ask(first, greedy, new Request.Set("/" + i, Blob.of(new byte[10_000])));
        }

        assertThat(cluster.telemetry.refusals(Refusal.DISK_BYTES)).isOne();
        assertThat(ask(second, modest, new Request.Add("/n", 1)).readLongLE()).isOne();
        cluster.requireAllAlike();
    }

    @Test
    void aLeaderWithLowerLimitsKeepsWhatIsStored() {
        int stream = first.join(0, 1);
        ask(first, stream, new Request.Set("/big", Blob.of(new byte[200_000])));
        cluster.settings = SimulatedCluster.settings(0, 1 << 16, 2, false);
        outage(1000, first);
        assertThat(ask(first, stream, new Request.Get("/big")).readLongLE()).isEqualTo(200_000);
        ask(first, stream, new Request.Set("/more", Blob.of("1")));
        assertThat(first.heard).contains(new Frame.Close(stream));
        cluster.requireAllAlike();
    }

    @Test
    void aJobBeyondTheLimitIsRefusedByName() {
        agent("second", 3);
        SimulatedAgent surplus = agent("third", 4);
        settle();
        assertThat(surplus.heard).singleElement().asString().contains("one more job", "--max-jobs");
    }

    @Test
    void bytesThatAreNoRequestEndTheirStream() {
        int stream = first.join(0, 1);
        first.send(new Frame.RequestPart(stream, Frame.Part.READ, Blob.of(new byte[] {99})));
        settle();
        assertThat(first.heard).contains(new Frame.Close(stream));
        cluster.requireAllAlike();
    }

    @Test
    void anAgentThatBreaksTheProtocolLosesItsLinkAlone() {
        int stream = second.join(0, 1);
        first.send(new Frame.Open(1, 7));
        settle();
        assertThat(first.heard).last().asString().contains("declaration that it had not made");
        assertThat(ask(second, stream, new Request.Add("/n", 1)).readLongLE()).isOne();
    }

    @Test
    void aMemberThatHasDivergedStops() {
        int stream = first.join(0, 1);
        settle();
        int wrong = cluster.log.size();
        ask(first, stream, new Request.Add("/n", 1));
        ask(first, stream, new Request.Add("/n", 1));
        Entry entry = Entry.fromBytes(cluster.log.get(wrong));
        cluster.log.set(
                wrong,
                new Entry(entry.rules(), entry.atMillis(), entry.afterIndex(), entry.digest(), List.of()).toBytes());
        assertThatThrownBy(() -> cluster.catchUp(1))
                .isInstanceOf(ReplicaException.class)
                .hasMessageContaining("differs from the leader's");
    }

    @Test
    void anEntryOfLaterRulesIsNotApplied() {
        byte[] entry = Entry.of(List.of()).toBytes();
        ByteBuffer.wrap(entry).putLong(Rules.NEWEST + 1);
        assertThatThrownBy(() -> Entry.fromBytes(entry))
                .isInstanceOf(ReplicaException.class)
                .hasMessageContaining("newer Muster");
    }

    private void cutSecondsLinkButNotItsLifeline() {
        first.join(0, 2);
        second.join(1, 2);
        settle();
        cluster.sequencer.lifelineOpened(2);
        inTouch.remove(second);
        second.connection().endAtServer();
    }

    private void assertSecondIsLostAfter(long millis) {
        cluster.nowMillis += millis;
        pass(Link.RETURN_MILLIS - 1000);
        assertThat(run().roster().firstFailure()).isNull();
        pass(2000);
        assertThat(run().roster().firstFailure().worker().rank()).isOne();
    }

    private SimulatedAgent agent(String job, long link) {
        SimulatedAgent agent = new SimulatedAgent(cluster, job, link);
        inTouch.add(agent);
        return agent;
    }

    private ByteBuf ask(SimulatedAgent agent, int stream, Request request) {
        settle();
        agent.repliesOf(stream).clear();
        agent.request(stream, request);
        settle();
        return agent.repliesOf(stream);
    }

    private void outage(long millis, SimulatedAgent... returning) {
        cluster.nowMillis += millis;
        cluster.elect(1, false);
        inTouch.clear();
        List.of(returning).forEach(this::comeBack);
    }

    private void comeBack(SimulatedAgent agent) {
        inTouch.add(agent);
        agent.reconnect();
        settle();
    }

    private void pass(long millis) {
        for (long left = millis; left > 0; left -= 100) {
            settle();
            cluster.pass(100);
        }
        settle();
    }

    private void settle() {
        boolean moved = true;
        while (moved) {
            moved = inTouch.stream().anyMatch(SimulatedAgent::exchange) || cluster.runTask() || cluster.commit();
        }
    }

    private StoreView.Run run() {
        return cluster.leader()
                .job("job")
                .beginView(cluster.nowMillis)
                .advance(Integer.MAX_VALUE)
                .runs()
                .get(0);
    }
}
