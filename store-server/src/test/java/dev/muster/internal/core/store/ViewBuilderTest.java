package dev.muster.internal.core.store;

import static dev.muster.internal.testing.Rig.formGloo;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.testing.Client;
import dev.muster.internal.testing.Rig;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A snapshot that is taken in slices, while the store goes on. */
class ViewBuilderTest {
    private final Rig rig = new Rig();

    private static List<Integer> pids(List<Connection> connections) {
        return connections.stream().map(one -> one.worker().pid()).toList();
    }

    @Test
    void slicesOfAStillStoreAddUpToItsSnapshot() {
        formGloo("old", rig.workers(2)).get(0).close();
        formGloo("new", rig.workers(3)).get(1).await("/never");
        rig.client();
        PartialView builder = rig.driver.store().beginView();

        assertThat(builder.advance(2)).isNull();
        assertThat(builder.advance(2)).isNull();
        assertThat(builder.advance(2)).isEqualTo(rig.driver.view());
    }

    @Test
    void aConnectionThatMovesIsShownOnceAndOneThatLeftBeforeItsTurnIsNot() {
        List<Client> ranks = formGloo("first", rig.workers(4));
        PartialView builder = rig.driver.store().beginView();
        builder.advance(1);

        ranks.get(0).set(Rig.address(0), "second");
        ranks.get(1).set(Rig.address(1), "second");
        ranks.get(2).close();
        rig.client();
        StoreView snapshot = builder.advance(3);

        assertThat(snapshot.runs())
                .extracting(run -> pids(run.members()))
                .containsExactly(List.of(ranks.get(0).pid, ranks.get(3).pid), List.of(ranks.get(1).pid));
        assertThat(snapshot.others()).isEmpty();
    }

    @Test
    void aRunThatEndedMeanwhileIsOnlyInTheHistory() {
        List<Client> ranks = formGloo("job", rig.workers(2));
        PartialView builder = rig.driver.store().beginView();
        builder.advance(1);

        ranks.forEach(Client::close);
        StoreView snapshot = builder.advance(1);

        assertThat(snapshot.runs()).isEmpty();
        assertThat(snapshot.history()).hasSize(1);
    }
}
