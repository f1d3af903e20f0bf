package dev.muster.internal.cli.client;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class QuantitiesTest {
    @ParameterizedTest
    @CsvSource({
        "0, 0",
        "0s, 0",
        "500ms, 500",
        "' 3 S ', 3000",
        "1.5m, 90000",
        ".5s, 500",
        "2.s, 2000",
        "1h30m, 5400000",
        "1h0m0s, 3600000",
        "1m500ms, 60500",
        "1h 30min, 5400000",
        "2 days 12 hours, 216000000",
        "1w, 604800000"
    })
    void aDurationIsTheSumOfItsParts(String text, long millis) {
        assertThat(Quantities.millis(text)).isEqualTo(millis);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "30", "1h30", "h", "-1s", "1h-30m", "1,5m", "01:30:00", "1y", "1e99d", "1hm"})
    void otherTextIsNoDuration(String text) {
        assertThat(Quantities.millis(text)).isEqualTo(-1);
    }

    @ParameterizedTest
    @CsvSource({
        "4096, 4096",
        "12B, 12",
        "64KiB, 65536",
        "64Ki, 65536",
        "64Mi, 67108864",
        "' 64 mib ', 67108864",
        "1.5Gi, 1610612736",
        "1Ti, 1099511627776",
        "500k, 500000",
        "64M, 64000000",
        "64MB, 64000000",
        "2G, 2000000000",
        "129e6, 129000000",
        "6.7108864e+07, 67108864"
    })
    void aSizeIsReadAsKubernetesReadsIt(String text, long bytes) {
        assertThat(Quantities.bytes(text)).isEqualTo(bytes);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "Mi", "64i", "64iB", "-1Mi", "1Gi512Mi", "1,5Gi", "64Xi", "1e99", "99999999Ti"})
    void otherTextIsNoSize(String text) {
        assertThat(Quantities.bytes(text)).isEqualTo(-1);
    }
}
