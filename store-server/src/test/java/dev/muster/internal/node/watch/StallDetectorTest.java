package dev.muster.internal.node.watch;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.node.rendezvous.Requests;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class StallDetectorTest {
    private record Rank(RankId rankId, int pid) implements WatchedRank {}

    @Test
    void aRankThatMakesProgressSendsNothingUntilItLeaves() {
        List<Frame> sent = new ArrayList<>();
        StallDetector stalls = new StallDetector(sent::add, true, () -> {}, () -> 0);
        WatchedRank rank = new Rank(new RankId(1, 0), 1);

        for (int step = 0; step < 1000; step++) {
            stalls.sampled(rank, Sample.of(Requests.fields("call=all_reduce groups=1 counts=" + step)), () -> true);
        }
        assertThat(sent).isEmpty();

        stalls.finished(rank, Sample.of(Requests.fields("groups=1 counts=1003")));
        stalls.left(rank, Exit.GOODBYE, "");
        assertThat(sent)
                .singleElement()
                .isInstanceOfSatisfying(
                        Frame.Located.class,
                        last -> assertThat(last.position().counts().byGroup()).containsEntry("1", 1003L));
    }
}
