package dev.muster.internal.explain.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class AdviceTest {
    @Test
    void onlyCommandsThatAskAServerAreToldWhichOne() {
        assertThat(Advice.forServer(
                        "Use `muster reap --yes`, `muster run`, `dmesg` or `muster stacks a`. muster status `",
                        "[::1]:7"))
                .isEqualTo(
                        "Use `muster reap --yes --server '[::1]:7'`, `muster run`, `dmesg` or `muster stacks a --server '[::1]:7'`. muster status `");
    }
}
