package dev.muster.internal.node.process;

import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;

/** Arguments and variables are bytes, which Java's decoding may spoil. A raw string has one char for each byte. */
final class RawText {
    private static final Charset SYSTEM = Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8"));

    private RawText() {}

    static String of(String text) {
        return new String(text.getBytes(SYSTEM), StandardCharsets.ISO_8859_1);
    }

    static byte[] forC(String raw) {
        return Arrays.copyOf(raw.getBytes(StandardCharsets.ISO_8859_1), raw.length() + 1);
    }

    /** For a message of one line. */
    static String shown(String raw) {
        return new String(raw.getBytes(StandardCharsets.ISO_8859_1), SYSTEM).replaceAll("\\p{Cc}", "?");
    }

    /** Splits words that each end with a zero. */
    static List<String> words(String raw) {
        List<String> words = List.of(raw.split("\0", -1));
        return words.subList(0, words.size() - 1);
    }
}
