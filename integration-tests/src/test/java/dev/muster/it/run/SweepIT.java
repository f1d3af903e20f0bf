package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Copies of one script, with one hard-coded port, at the same time. */
@Slow
class SweepIT {
    private static final int COPIES = 8;

    @RegisterExtension
    final Lab lab = new Lab();

    @ParameterizedTest(name = "on a shared server: {0}")
    @ValueSource(booleans = {false, true})
    void eightCopiesNeverMix(boolean shared) {
        // The oldest release is the quickest to import.
        Torch torch = Torch.matrix().get(0);
        int port = Ports.free();
        Object[] flags = shared ? new Object[] {Agent.server(lab.muster().start())} : new Object[0];
        List<Agent> copies = IntStream.rangeClosed(1, COPIES)
                .mapToObj(copy ->
                        Agent.start(lab, lab.python(torch, "run/tutorial.py", port, "fork", copy, "--gated"), flags))
                .toList();
        copies.forEach(copy -> copy.process().awaitLines("at the gate", 2));

        // Every rank 0 is let go before any rank 1, and the ranks 1 come in the opposite order.
        copies.forEach(copy -> copy.process().send("0"));
        copies.forEach(copy -> copy.process().awaitLine("rank 0 inits"));
        IntStream.range(0, COPIES)
                .forEach(copy -> copies.get(COPIES - 1 - copy).process().send("1"));

        List<Report> reports = copies.stream().map(Agent::report).toList();
        reports.forEach(report -> report.assertHealthy(2));
        assertThat(reports).extracting(Report::job).doesNotHaveDuplicates();
    }
}
