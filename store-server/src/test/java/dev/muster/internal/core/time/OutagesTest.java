package dev.muster.internal.core.time;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class OutagesTest {
    private final Outages outages = new Outages(0);

    @Test
    void onlyThePartOfAnOutageThatFallsInAWaitIsTakenOff() {
        outages.add(1000, 3000);
        outages.add(2000, 4000);
        outages.add(8000, 9000);

        assertThat(outages.discount(10_000, 10_000)).isEqualTo(6000);
        assertThat(outages.discount(6500, 10_000)).isEqualTo(5000);
        assertThat(outages.discount(1000, 10_000)).isEqualTo(1000);
    }

    @Test
    void timeInWhichItsOwnerWasSuspendedIsAnOutage() {
        outages.tick(500, false);
        outages.tick(60_500, false);
        outages.tick(61_000, true);
        outages.tick(61_500, false);

        assertThat(outages.discount(61_500, 61_500)).isEqualTo(1000);
    }

    @Test
    void noOutageIsForgottenWhenThereAreTooMany() {
        LongStream.range(0, 1000).forEach(i -> outages.add(10 * i, 10 * i + 1));

        assertThat(outages.discount(10_000, 10_000)).isBetween(2000L, 9000L);
    }
}
