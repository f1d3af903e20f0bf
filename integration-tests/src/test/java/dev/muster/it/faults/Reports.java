package dev.muster.it.faults;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.MusterProcess;

/** How a refusal shows, to the operator and to the client. */
final class Reports {
    /** What PyTorch raises when it is closed. The last is how 2.5 words any error if the server has no DNS name. */
    static final String CLOSED = "(?s).*(reset by peer|got 0 bytes|Broken pipe|failed to format addr).*";

    private Reports() {}

    static double refusals(MusterProcess muster, String reason) {
        return muster.metric("muster_refusals_total{reason=\"" + reason + "\"");
    }

    static long usedBytes(MusterProcess muster) {
        return (long) muster.metric("muster_used_bytes");
    }

    /** The refusal is in the metrics, and a log line and a finding hold all of the words. */
    static void assertRefusal(MusterProcess muster, String reason, String... words) {
        assertThat(muster.process().awaitLine(" for " + reason + ": ")).contains(words);
        assertThat(refusals(muster, reason)).isPositive();
        eventually()
                .untilAsserted(() -> assertThat(muster.getJson("/api/v1/findings")
                                .get("findings")
                                .values())
                        .anySatisfy(finding -> assertThat(finding.toString())
                                .contains("refused-client", reason)
                                .contains(words)));
    }
}
