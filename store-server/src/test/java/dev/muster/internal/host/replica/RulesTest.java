package dev.muster.internal.host.replica;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.state.Rules;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.net.link.Frame;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What is in a log means the same to every release, whatever its leaders think of an error. */
class RulesTest {
    private static final SharedSettings SETTINGS = SimulatedCluster.settings(0, 1 << 24, 10, false);
    private static final String KNOWN_PHRASE = "Connection closed by peer";
    private static final String NEW_PHRASE = "the other side hung up";
    private static final int RAISER = 0;
    private static final int WITNESS = 1;

    @Test
    void aNewLogBeginsUnderTheNewestRules() {
        SimulatedCluster cluster = new SimulatedCluster(SETTINGS);
        settle(cluster, new SimulatedAgent(cluster, "job", 1));

        assertThat(rulesOf(cluster)).containsOnly(Rules.NEWEST);
    }

    @ParameterizedTest
    @CsvSource({
        "true, " + NEW_PHRASE + ", " + RAISER,
        "true, " + KNOWN_PHRASE + ", " + WITNESS,
        "false, " + NEW_PHRASE + ", " + WITNESS,
        "false, " + KNOWN_PHRASE + ", " + RAISER
    })
    void aLeadersOpinionCountsOnlyOnceTheLogHasMoved(boolean hasMoved, String error, int blamed) {
        SimulatedCluster cluster = begunByTheFirstRelease(hasMoved);
        cluster.isFollowOn = NEW_PHRASE::equals;
        cluster.elect(0, false);
        SimulatedAgent agent = new SimulatedAgent(cluster, "job", 1);
        agent.join(RAISER, 3);
        agent.join(WITNESS, 3);
        agent.join(2, 3);
        agent.send(new Frame.Say(new Statement.Raised(RAISER + 1, "ValueError")));
        agent.send(new Frame.Say(new Statement.Leave(WITNESS + 1, Exit.CRASHED, error)));
        settle(cluster, agent);
        assertThat(blamedOn(cluster)).isEqualTo(blamed);

        // The next leader thinks otherwise, and goes on from a snapshot.
        cluster.isFollowOn = text -> !NEW_PHRASE.equals(text);
        cluster.catchUp(1);
        cluster.restart(1);
        cluster.elect(1, false);

        assertThat(blamedOn(cluster)).isEqualTo(blamed);
        cluster.requireAllAlike();
        assertThat(rulesOf(cluster)).last().isEqualTo(hasMoved ? Rules.NEWEST : Rules.FIRST);
    }

    @Test
    void whatAnOlderMemberCouldNotApplyStaysOutOfItsLog() {
        SimulatedCluster cluster = begunByTheFirstRelease(false);
        SimulatedAgent agent = new SimulatedAgent(cluster, "job", 1);
        agent.join(0, 1);
        agent.send(new Frame.Say(new Statement.Leave(1, Exit.WITHDRAWN, "")));

        assertThatThrownBy(() -> settle(cluster, agent)).hasMessageContainingAll("the server refused", "WITHDRAWN");
    }

    @Test
    void aSnapshotOfTheFirstRulesIsWrittenAsItsReleaseWroteIt() throws IOException {
        byte[] recorded;
        try (Stream<Path> files = Files.walk(Path.of("src/test/resources/data-folder/format-1"))) {
            recorded = Files.readAllBytes(files.filter(file -> file.endsWith("snapshot.1_9"))
                    .findFirst()
                    .orElseThrow());
        }
        Replica replica = Replica.durable(new History());

        replica.readFrom(new StateReader(recorded));

        assertThat(StateWriter.toBytes(replica::writeTo)).isEqualTo(recorded);
    }

    private static SimulatedCluster begunByTheFirstRelease(boolean hasMoved) {
        Entry lead = new Entry(Rules.FIRST, 1, -1, 0, List.of(new Step.Lead(SETTINGS, "cluster")));
        return new SimulatedCluster(SETTINGS, hasMoved ? List.of(lead, Entry.adopting(Rules.NEWEST)) : List.of(lead));
    }

    private static List<Integer> rulesOf(SimulatedCluster cluster) {
        return cluster.log.stream().map(entry -> Entry.fromBytes(entry).rules()).toList();
    }

    private static int blamedOn(SimulatedCluster cluster) {
        StoreView view =
                cluster.leader().job("job").beginView(cluster.nowMillis).advance(Integer.MAX_VALUE);
        return view.runs().get(0).roster().firstFailure().worker().rank();
    }

    private static void settle(SimulatedCluster cluster, SimulatedAgent agent) {
        boolean moved = true;
        while (moved) {
            moved = agent.exchange() || cluster.runTask() || cluster.commit();
        }
    }
}
