package dev.muster.internal.node.watch;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.node.rendezvous.Requests;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PositionTrackerTest {
    private static final String BARRIER = "groups=1 counts=5 call=barrier group=1";

    private PositionTracker rank;
    private long now;

    @ParameterizedTest
    @CsvSource({
        "call=barrier busy=false, IN_CALL, 9000",
        "call=barrier busy=true, IN_CALL, 9000",
        "call=recv busy=false, IN_CALL, 9000",
        "call=recv busy=true, IN_CALL, 0",
        "call=wait busy=true, IN_CALL, 0",
        "call=recv busy=true on_gpu=true, IN_CALL, 9000",
        "may_wait=true busy=false, MAY_WAIT, 9000",
        "may_wait=true busy=true, WORKING, 0",
        "busy=true on_gpu=true, MAY_WAIT, 9000",
        "busy=false on_gpu=true, WORKING, 9000"
    })
    void useOfTheCpuIsMovementUnlessCountsWouldShowIt(String words, Position.State state, long stillMillis) {
        sample("groups=1 counts=5 group=1 " + words, 10, 1000);

        assertThat(position().state()).isEqualTo(state);
        assertThat(position().stillness().stillMillis()).isEqualTo(stillMillis);
    }

    @Test
    void theNextCollectiveInTheSamePlaceIsANewWait() {
        sample(BARRIER, 10, 1000);
        sample(BARRIER.replace("5", "6"), 2, 1000);

        assertThat(position().stillness()).isEqualTo(new Position.Stillness(1, 1000, 1000));
    }

    @Test
    void timeForWhichTheNodeWasSuspendedIsNotWaiting() {
        sample(BARRIER, 2, 3_600_000);

        assertThat(position().hasStalledFor(30_000)).isFalse();
    }

    @Test
    void aRankThatFallsSilentNoLongerCountsAsWaiting() {
        sample(BARRIER, 40, 1000);
        assertThat(position().hasStalledFor(30_000)).isTrue();

        now += 5001;

        assertThat(position().state()).isEqualTo(Position.State.SILENT);
        assertThat(rank.position(new RankId(1, 0), now, new Periods(30_000), () -> true)
                        .state())
                .isEqualTo(Position.State.FROZEN);
        assertThat(position().hasStalledFor(30_000)).isFalse();
    }

    @ParameterizedTest
    @CsvSource({"5, 1", "6, 0"})
    void whatTheRecorderSaidOutlastsARankUnlessItHasMovedOn(int lastCount, int operations) {
        String place = " files=train.py lines=4 functions=step";
        String recorded =
                " op_groups=1 op_numbers=5 op_names=nccl:barrier op_elements=1 op_types=Float op_started=true";
        sample(BARRIER + place + recorded, 4, 1000);

        rank.finished(Sample.of(Requests.fields("groups=1 counts=" + lastCount + place)));

        assertThat(position().clues().operations()).hasSize(operations);
    }

    private void sample(String words, int times, long periodMillis) {
        Sample sample = Sample.of(Requests.fields(words));
        for (int i = 0; i < times; i++) {
            now += periodMillis;
            rank = rank == null ? new PositionTracker(sample, now) : rank;
            rank.sampled(sample, now);
        }
    }

    private Position position() {
        return rank.position(new RankId(1, 0), now, new Periods(30_000), () -> false);
    }
}
