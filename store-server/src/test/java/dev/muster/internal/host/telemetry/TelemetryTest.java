package dev.muster.internal.host.telemetry;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Worker;
import org.junit.jupiter.api.Test;

class TelemetryTest {
    private final Telemetry telemetry = new Telemetry();

    @Test
    void everyRefusalIsCountedButOnlyTheLatestAddressesAreKept() {
        for (int host = 0; host < 1000; host++) {
            refuse("fd00::" + host);
        }
        refuse("fd00::999");

        assertThat(telemetry.refusals(Refusal.NOT_ALLOWED)).isEqualTo(1001);
        assertThat(telemetry.recentRefusals())
                .hasSize(Telemetry.MOST_REFUSED_CLIENTS)
                .last()
                .satisfies(newest -> assertThat(newest.count()).isEqualTo(2));
    }

    private void refuse(String address) {
        telemetry.refused("default", Refusal.NOT_ALLOWED, new Worker(address, 1, null, null), "a test");
    }
}
