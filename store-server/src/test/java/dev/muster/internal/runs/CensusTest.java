package dev.muster.internal.runs;

import static dev.muster.internal.runs.Rig.formGloo;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.runs.StoreView.Connection;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A snapshot that is taken in slices, while the store goes on. */
class CensusTest {
    private final Rig rig = new Rig();

    private static List<Integer> pids(List<Connection> connections) {
        return connections.stream().map(one -> one.worker().pid()).toList();
    }

    @Test
    void slicesOfAStillStoreAddUpToItsSnapshot() {
        formGloo("old", rig.workers(2)).get(0).close();
        formGloo("new", rig.workers(3)).get(1).await("/never");
        rig.client();
        Census census = rig.store.census();

        assertThat(census.advance(2)).isNull();
        assertThat(census.advance(2)).isNull();
        assertThat(census.advance(2)).isEqualTo(rig.store.snapshot());
    }

    @Test
    void aConnectionThatMovesIsShownOnceAndOneThatLeftBeforeItsTurnIsNot() {
        List<Client> ranks = formGloo("first", rig.workers(4));
        Census census = rig.store.census();
        census.advance(1);

        ranks.get(0).set(Rig.address(0), "second");
        ranks.get(1).set(Rig.address(1), "second");
        ranks.get(2).close();
        rig.client();
        StoreView snapshot = census.advance(3);

        assertThat(snapshot.runs())
                .extracting(run -> pids(run.members()))
                .containsExactly(List.of(ranks.get(0).pid, ranks.get(3).pid), List.of(ranks.get(1).pid));
        assertThat(snapshot.others()).isEmpty();
    }

    @Test
    void aRunThatEndedMeanwhileIsOnlyInTheHistory() {
        List<Client> ranks = formGloo("job", rig.workers(2));
        Census census = rig.store.census();
        census.advance(1);

        ranks.forEach(Client::close);
        StoreView snapshot = census.advance(1);

        assertThat(snapshot.runs()).isEmpty();
        assertThat(snapshot.history()).hasSize(1);
    }
}
