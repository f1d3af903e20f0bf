package dev.muster.internal.web.monitor;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.positions.GpuUse;
import dev.muster.internal.explain.positions.Progress;
import dev.muster.internal.host.jobs.BareAgent;
import dev.muster.internal.host.jobs.JobInsight;
import dev.muster.internal.host.jobs.LocalServer;
import dev.muster.internal.host.replica.Absences;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HealthTest {
    private static StoreView running;

    @BeforeAll
    static void formARun() throws Exception {
        try (LocalServer server = new LocalServer()) {
            BareAgent agent = server.agent("job", "node-a");
            agent.open(agent.declare(0, 1));
            agent.ask(0);
            running = server.stores.job("job").view().join();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "40, 0, 1000, MOVING",
        "40, 4000, 1000, MOVING",
        "20, 6000, 1000, PAUSED",
        "0.5, 2000, 14000, MOVING",
        "0.07, 14000, 0, MOVING",
        "0, 349, 8000, CONNECTED",
        "0, 5000, 0, PAUSED",
        "40, 0, 40000, UNKNOWN"
    })
    void aJobMovesOnlyIfAFreshReadingSaysSo(double rate, long stillMillis, long ageMillis, Health.State state) {
        long atMillis = running.atMillis() - ageMillis;

        assertThat(Health.of(
                                store(new Progress(rate, atMillis - stillMillis, atMillis), Absences.NONE, false),
                                List.of())
                        .state())
                .isEqualTo(state);
    }

    @Test
    void whatIsNotKnownIsNeverWell() {
        Absences absent = new Absences(List.of("node-b"), Set.of("node-b"));

        assertThat(Health.of(store(null, Absences.NONE, false), List.of()).state())
                .isEqualTo(Health.State.CONNECTED);
        assertThat(Health.of(store(fresh(), Absences.NONE, true), List.of()).state())
                .isEqualTo(Health.State.UNKNOWN);
        assertThat(Health.of(store(fresh(), absent, false), List.of()))
                .matches(health -> health.state() == Health.State.UNKNOWN
                        && health.summary().contains("node-b"));
    }

    @ParameterizedTest
    @CsvSource({
        "STUCK_COLLECTIVE, STUCK",
        "NO_PROGRESS, STUCK",
        "LOST_WORKER, FAILED",
        "SLOW_RANK, SLOW",
        "REFUSED_CLIENT, WARNING"
    })
    void aFindingOutweighsThePace(Finding.Kind kind, Health.State state) {
        Finding finding =
                new Finding(kind, new Finding.Place("job", 1L, null), "", "Why.", "", Ranks.NONE, List.of(), 0);

        assertThat(Health.of(store(fresh(), Absences.NONE, false), List.of(finding)))
                .isEqualTo(new Health(state, "Why."));
    }

    private static Progress fresh() {
        return new Progress(40, running.atMillis(), running.atMillis());
    }

    private static Report.Store store(Progress progress, Absences absences, boolean isOutdated) {
        JobInsight insight =
                new JobInsight(Owner.UNKNOWN, false, Map.of(), progress == null ? Map.of() : Map.of(1L, progress));
        return new Report.Store("job", 0, false, running, GpuUse.NONE, absences, false, isOutdated, insight, Map.of());
    }
}
