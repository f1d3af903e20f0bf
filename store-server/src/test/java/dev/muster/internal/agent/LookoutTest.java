package dev.muster.internal.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.declared.Declaration;
import dev.muster.internal.link.Frame;
import dev.muster.internal.positions.Position;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class LookoutTest {
    @Test
    void aRankThatMakesProgressSendsNothingUntilItLeaves() {
        List<Frame> sent = new ArrayList<>();
        Lookout lookout = new Lookout(sent::add, true, () -> {});
        Ticket ticket = new Ticket(
                null,
                new Declaration(
                        Declaration.Role.RANK,
                        new Declaration.Address("a:1", ""),
                        Declaration.Hosting.HOSTS,
                        0,
                        2,
                        1,
                        1,
                        false,
                        "",
                        Declaration.Expectation.NONE));

        for (int step = 0; step < 1000; step++) {
            lookout.sampled(ticket, Sample.of(Requests.fields("call=all_reduce groups=1 counts=" + step)), () -> true);
        }
        assertThat(sent).isEmpty();

        lookout.finished(ticket, new Position.Counts(Map.of("1", 1003L), true));
        lookout.left(ticket, true);
        assertThat(sent)
                .singleElement()
                .isInstanceOfSatisfying(
                        Frame.Located.class,
                        last -> assertThat(last.position().counts().byGroup()).containsEntry("1", 1003L));
    }
}
