package dev.muster.internal.cli.status;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.Quantities;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.Search;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.format.DateTimeParseException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

/** The flags that choose whose runs to look at, and from when. */
final class HistoryScope {
    @Option(
            names = "--since",
            paramLabel = "WHEN",
            converter = Since.class,
            description = "Only runs that ended since then, such as 12h, 7d, 18:00, 2027-01-02 or '2027-01-02 18:00'.")
    @Nullable
    Instant since;

    @Option(names = "--owner", paramLabel = "USER", description = "Only this user's runs.")
    @Nullable
    String owner;

    /** Each after an ampersand. */
    String parameters() {
        return parameter("owner", owner) + (since == null ? "" : "&since=" + sinceMillis());
    }

    History.Filter filter(@Nullable String job, @Nullable String outcome, @Nullable Search search) {
        return new History.Filter(job, outcome, search, given(owner), sinceMillis(), Long.MAX_VALUE);
    }

    static @Nullable String given(@Nullable String value) {
        return value == null || value.isBlank() ? null : value.strip();
    }

    private long sinceMillis() {
        return since == null ? 0 : Math.max(0, since.toEpochMilli());
    }

    static String parameter(String name, @Nullable String value) {
        return value == null || value.isBlank() ? "" : "&" + name + "=" + AdminClient.encode(value.strip());
    }

    /** Null if the text is no time. A time of day is the last such. */
    static @Nullable Instant parse(String text, ZonedDateTime now) {
        String plain = text.strip().toLowerCase(Locale.ROOT).replaceFirst("^-|\\s+ago$", "");
        if (plain.matches("(today|yesterday)\\b.*")) {
            plain = plain.replaceFirst(
                    "^\\w+",
                    now.toLocalDate()
                            .minusDays(plain.startsWith("today") ? 0 : 1)
                            .toString());
        }
        long millis = Quantities.millis(plain);
        if (millis >= 0) {
            return now.toInstant().minusMillis(millis);
        }
        String iso = plain.toUpperCase(Locale.ROOT).replaceFirst("\\s+", "T").replaceFirst("(^|T)(\\d:)", "$10$2");
        try {
            if (iso.matches("[\\d:]+")) {
                ZonedDateTime today = now.with(LocalTime.parse(iso));
                return (today.isAfter(now) ? today.minusDays(1) : today).toInstant();
            } else if (iso.matches("\\d{4}-.*T.*[Z+-].*")) {
                return OffsetDateTime.parse(iso).toInstant();
            } else if (!iso.matches("\\d{4}-.*")) {
                return null;
            }
            return (iso.contains("T")
                            ? LocalDateTime.parse(iso)
                            : LocalDate.parse(iso).atStartOfDay())
                    .atZone(now.getZone())
                    .toInstant();
        } catch (DateTimeParseException e) {
            return null;
        }
    }

    static final class Since implements ITypeConverter<Instant> {
        @Override
        public Instant convert(String text) {
            Instant since = parse(text, ZonedDateTime.now(ZoneId.systemDefault()));
            if (since == null) {
                throw new TypeConversionException("'" + text
                        + "' is not a duration or a time, such as 12h, 7d, 18:00, 2027-01-02 or '2027-01-02 18:00'");
            }
            return since;
        }
    }
}
