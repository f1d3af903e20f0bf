package dev.muster.internal.cli;

import dev.muster.internal.cli.client.Quantities;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.net.webhook.Webhook;
import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.net.SocketException;
import java.time.Duration;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Reads flag values. Each error gives the accepted form. */
final class Flags {
    private static final int LAST_PORT = 65535;
    private static final Duration LONGEST = Duration.ofDays(3650);

    private Flags() {}

    record PortRange(int first, int last) {}

    enum Switch {
        ON,
        OFF
    }

    static Duration duration(String text) {
        long millis = Quantities.millis(text);
        if (millis < 0 || millis > LONGEST.toMillis()) {
            throw expected(text, "a duration such as 500ms, 3s, 2m or 1h30m");
        }
        return Duration.ofMillis(millis);
    }

    /** Zero stands for never. */
    static final class DurationOrNever implements ITypeConverter<Duration> {
        @Override
        public Duration convert(String text) {
            return text.strip().matches("(?i)never|off") ? Duration.ZERO : duration(text);
        }
    }

    static final class Size implements ITypeConverter<Long> {
        @Override
        public Long convert(String text) {
            long bytes = Quantities.bytes(text);
            if (bytes <= 0) {
                throw expected(text, "a size such as 4096, 64KiB, 64MiB or 2Gi");
            }
            return bytes;
        }
    }

    static final class Port implements ITypeConverter<Integer> {
        @Override
        public Integer convert(String text) {
            int port = wholeNumber(text);
            if (port < 0 || port > LAST_PORT) {
                throw expected(text, "a port from 1 to 65535, or 0 for any free one");
            }
            return port;
        }
    }

    static final class PortOrOff implements ITypeConverter<Integer> {
        @Override
        public Integer convert(String text) {
            if (text.strip().equalsIgnoreCase("off")) {
                return ServerSettings.NO_PORT;
            }
            int port = wholeNumber(text);
            if (port < 0 || port > LAST_PORT) {
                throw expected(text, "a port from 1 to 65535, or 0 for any free one, or off");
            }
            return port;
        }
    }

    static final class Ports implements ITypeConverter<PortRange> {
        @Override
        public PortRange convert(String text) {
            int dash = text.indexOf('-');
            int first = dash < 0 ? -1 : wholeNumber(text.substring(0, dash));
            int last = wholeNumber(text.substring(dash + 1));
            if (first < 1 || last < first || last > LAST_PORT) {
                throw expected(text, "a range of ports FROM-TO, such as 30000-30999");
            }
            return new PortRange(first, last);
        }
    }

    static final class Count implements ITypeConverter<Integer> {
        @Override
        public Integer convert(String text) {
            int count = wholeNumber(text);
            if (count < 1) {
                throw expected(text, "a whole number from 1 to " + Integer.MAX_VALUE);
            }
            return count;
        }
    }

    static final class CountOrZero implements ITypeConverter<Integer> {
        @Override
        public Integer convert(String text) {
            int count = wholeNumber(text);
            if (count < 0) {
                throw expected(text, "a whole number from 0 to " + Integer.MAX_VALUE);
            }
            return count;
        }
    }

    static final class Address implements ITypeConverter<InetAddress> {
        @Override
        public InetAddress convert(String text) {
            InetAddress address = text.strip().equals("localhost")
                    ? InetAddress.getLoopbackAddress()
                    : NetUtil.createInetAddressFromIpAddressString(text.strip());
            if (address == null) {
                throw expected(text, "an IP address such as 127.0.0.1 or ::1");
            }
            return address;
        }
    }

    static final class Range implements ITypeConverter<AllowList> {
        @Override
        public AllowList convert(String text) throws SocketException {
            try {
                return AllowList.parse(text);
            } catch (IllegalArgumentException e) {
                throw expected(text, "an address or CIDR range such as 10.0.0.0/8 or fd00::/8");
            }
        }
    }

    static final class Url implements ITypeConverter<Webhook.Address> {
        @Override
        public Webhook.Address convert(String text) {
            Webhook.Address address = Webhook.Address.parse(text);
            if (text.isBlank()) {
                throw new TypeConversionException("it is empty, as it is if its variable is not set");
            } else if (address == null) {
                throw new TypeConversionException(
                        "it is not an http:// or https:// URL. It is not shown, as it may hold a secret");
            }
            return address;
        }
    }

    private static TypeConversionException expected(String text, String form) {
        return new TypeConversionException("'" + text + "' is not " + form);
    }

    /** Negative if the text is not one. */
    private static int wholeNumber(String text) {
        try {
            return Integer.parseInt(text.strip());
        } catch (NumberFormatException e) {
            return -1;
        }
    }
}
