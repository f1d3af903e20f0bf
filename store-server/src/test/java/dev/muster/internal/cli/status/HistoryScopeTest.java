package dev.muster.internal.cli.status;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Instant;
import java.time.ZonedDateTime;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HistoryScopeTest {
    private static final ZonedDateTime NOW = ZonedDateTime.parse("2027-01-02T09:00+01:00");

    @ParameterizedTest
    @CsvSource({
        "12h, 2027-01-01T20:00:00Z",
        "' 2 days ago ', 2026-12-31T08:00:00Z",
        "yesterday, 2026-12-31T23:00:00Z",
        "yesterday 6:00, 2027-01-01T05:00:00Z",
        "18:00, 2027-01-01T17:00:00Z",
        "8:30, 2027-01-02T07:30:00Z",
        "2027-01-02, 2027-01-01T23:00:00Z",
        "2027-01-02 03:04:05, 2027-01-02T02:04:05Z",
        "2027-01-02T03:04Z, 2027-01-02T03:04:00Z",
        "2027-01-02T03:04-05:00, 2027-01-02T08:04:00Z",
        "12,",
        "2027-13-01,",
        "+999999999-01-01,",
        "soon,"
    })
    void sinceIsADurationOrALocalTime(String text, Instant expected) {
        assertThat(HistoryScope.parse(text, NOW)).isEqualTo(expected);
    }
}
