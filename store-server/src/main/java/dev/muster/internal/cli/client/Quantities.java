package dev.muster.internal.cli.client;

import java.math.BigDecimal;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads durations and sizes as Muster, Kubernetes, Go and systemd write them. Text that is neither gives -1. */
public final class Quantities {
    /** Helm prints large numbers with an exponent. */
    private static final String NUMBER = "((?:\\d{1,20}(?:\\.\\d{0,20})?|\\.\\d{1,20})(?:e[+-]?\\d{1,2})?)";

    private static final Pattern TIME_PART = Pattern.compile(NUMBER + "\\s*([a-z]+)\\s*");
    private static final Pattern SIZE = Pattern.compile(NUMBER + "\\s*(?:([kmgt])(i)?)?b?");

    private Quantities() {}

    /** One part or several, as in {@code 1h30m}. */
    public static long millis(String text) {
        String plain = text.strip().toLowerCase(Locale.ROOT);
        if (plain.equals("0")) {
            return 0;
        }
        Matcher part = TIME_PART.matcher(plain);
        BigDecimal sum = BigDecimal.ZERO;
        int at = 0;
        do {
            if (!part.region(at, plain.length()).lookingAt() || millisIn(part.group(2)) < 0) {
                return -1;
            }
            sum = sum.add(new BigDecimal(part.group(1)).multiply(BigDecimal.valueOf(millisIn(part.group(2)))));
            at = part.end();
        } while (at < plain.length());
        return whole(sum);
    }

    /** A prefix with an {@code i} is a power of 1024, and one without of 1000. */
    public static long bytes(String text) {
        Matcher size = SIZE.matcher(text.strip().toLowerCase(Locale.ROOT));
        if (!size.matches()) {
            return -1;
        }
        int power = size.group(2) == null ? 0 : 1 + "kmgt".indexOf(size.group(2));
        BigDecimal unit =
                BigDecimal.valueOf(size.group(3) == null ? 1000 : 1024).pow(power);
        return whole(new BigDecimal(size.group(1)).multiply(unit));
    }

    private static long millisIn(String unit) {
        return switch (unit) {
            case "ms", "msec" -> 1;
            case "s", "sec", "second", "seconds" -> 1000;
            case "m", "min", "minute", "minutes" -> 60_000;
            case "h", "hr", "hour", "hours" -> 3_600_000;
            case "d", "day", "days" -> 86_400_000;
            case "w", "week", "weeks" -> 604_800_000;
            default -> -1;
        };
    }

    private static long whole(BigDecimal number) {
        return number.compareTo(BigDecimal.valueOf(Long.MAX_VALUE)) > 0 ? -1 : number.longValue();
    }
}
