package dev.muster.internal.node.rendezvous;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class SpawnCallsTest {
    private final SpawnCalls calls = new SpawnCalls();

    @Test
    void aSiblingWaitsForAFirstProcessThatIsLateOrStillAtItsLastPort() {
        calls.declared("call", 1, 1000);
        assertThat(calls.firstHostsElsewhere("call", 1, 1000)).isFalse();

        calls.declared("call", 0, 1000);
        assertThat(calls.firstHostsElsewhere("call", 1, 1000)).isFalse();

        calls.declared("call", 1, 1001);
        assertThat(calls.firstHostsElsewhere("call", 1, 1001)).isFalse();
    }

    @Test
    void itLooksForAnotherHostOnceTheFirstHasGoneElsewhereOrEnded() {
        calls.declared("crossed", 1, 1000);
        calls.declared("crossed", 0, 1001);
        calls.declared("helper", 1, 1000);
        calls.ended("helper", 1);
        assertThat(calls.firstHostsElsewhere("helper", 1, 1000)).isFalse();
        calls.ended("helper", 0);

        assertThat(calls.firstHostsElsewhere("crossed", 1, 1000)).isTrue();
        assertThat(calls.firstHostsElsewhere("helper", 1, 1000)).isTrue();
    }
}
