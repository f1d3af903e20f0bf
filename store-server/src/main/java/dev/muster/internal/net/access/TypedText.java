package dev.muster.internal.net.access;

import java.nio.charset.StandardCharsets;

/** Reads text that a person saved: UTF-8, or UTF-16 as Windows PowerShell writes it, with or without a BOM. */
public final class TypedText {
    private TypedText() {}

    public static String decode(byte[] bytes) {
        int mark = bytes.length < 2 ? 0 : (bytes[0] & 0xFF) << 8 | (bytes[1] & 0xFF);
        boolean wide = mark == 0xFFFE || mark == 0xFEFF;
        String text = new String(bytes, wide ? StandardCharsets.UTF_16 : StandardCharsets.UTF_8);
        // Text pasted from a web page brings no-break spaces.
        return (text.startsWith("\uFEFF") ? text.substring(1) : text).replace('\u00A0', ' ');
    }
}
