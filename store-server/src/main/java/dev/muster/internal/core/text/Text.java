package dev.muster.internal.core.text;

import java.nio.charset.StandardCharsets;

/** Makes a client's text safe for logs and terminals. */
public final class Text {
    private static final int MOST_KEY_BYTES = 256;

    private Text() {}

    /** A wire key, or part of one, read as UTF-8, cut to a bounded length, and made {@link #printable}. */
    public static String key(String wireBytes) {
        boolean cut = wireBytes.length() > MOST_KEY_BYTES;
        byte[] bytes = (cut ? wireBytes.substring(0, MOST_KEY_BYTES) : wireBytes).getBytes(StandardCharsets.ISO_8859_1);
        return printable(new String(bytes, StandardCharsets.UTF_8)) + (cut ? "..." : "");
    }

    /** Writes control characters, line breaks and direction marks as escapes. */
    public static String printable(String text) {
        StringBuilder out = new StringBuilder(text.length());
        text.codePoints().forEach(point -> {
            switch (Character.getType(point)) {
                case Character.CONTROL,
                        Character.FORMAT,
                        Character.SURROGATE,
                        Character.LINE_SEPARATOR,
                        Character.PARAGRAPH_SEPARATOR ->
                    out.append(String.format(point < 0x100 ? "\\x%02x" : "\\u%04x", point));
                default -> out.appendCodePoint(point);
            }
        });
        return out.toString();
    }

    /** A command line without the URL of any {@code --notify}, which is a secret. */
    public static String withoutWebhook(String commandLine) {
        return commandLine.replaceAll("(--notify[= ]|MUSTER_NOTIFY=)\\S+", "$1...");
    }

    /** Cuts text to a limit, and marks the cut. */
    public static String cut(String text, int mostChars) {
        return text.length() <= mostChars ? text : text.substring(0, mostChars - 3) + "...";
    }
}
