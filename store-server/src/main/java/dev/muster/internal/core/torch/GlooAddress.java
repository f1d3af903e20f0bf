package dev.muster.internal.core.torch;

import dev.muster.protocol.Blob;

/**
 * What a gloo rank publishes. In old releases that is a socket address for each peer. In newer ones it begins with the
 * host's name and one socket address, each after its length in eight bytes.
 */
public final class GlooAddress {
    /** A {@code sockaddr_storage}, whose unused bytes may hold anything, and a sequence number. */
    private static final int ADDRESS_BYTES = 136;

    private static final int LONGEST_HOST = 255;
    private static final int AF_INET = 2;
    private static final int AF_INET6 = 10;

    private GlooAddress() {}

    /** Whether only peers on the rank's own host can reach it. A value of any other form gives false. */
    public static boolean isLoopback(Blob value) {
        int at = startOfAddress(value);
        if (at < 0) {
            return false;
        }
        long family = littleEndian(value, at, 2);
        return family == AF_INET
                ? value.byteAt(at + 4) == 127
                : family == AF_INET6
                        && littleEndian(value, at + 8, 8) == 0
                        && littleEndian(value, at + 16, 7) == 0
                        && value.byteAt(at + 23) == 1;
    }

    /** An address's key without its rank. */
    public static String groupOf(String key) {
        return key.substring(0, key.lastIndexOf('/') + 1);
    }

    private static int startOfAddress(Blob value) {
        if (value.length() < ADDRESS_BYTES) {
            return -1;
        }
        long host = littleEndian(value, 0, Long.BYTES);
        if (host < 0 || host > LONGEST_HOST) {
            return value.length() % ADDRESS_BYTES == 0 ? 0 : -1;
        }
        int at = (int) host + 2 * Long.BYTES;
        return at + ADDRESS_BYTES <= value.length() && littleEndian(value, at - Long.BYTES, Long.BYTES) == ADDRESS_BYTES
                ? at
                : -1;
    }

    private static long littleEndian(Blob value, int at, int bytes) {
        long number = 0;
        for (int i = bytes - 1; i >= 0; i--) {
            number = (number << Byte.SIZE) | Byte.toUnsignedInt(value.byteAt(at + i));
        }
        return number;
    }
}
