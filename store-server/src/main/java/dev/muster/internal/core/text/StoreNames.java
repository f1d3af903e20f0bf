package dev.muster.internal.core.text;

import java.util.regex.Pattern;

/** What a store or job may be called. Such a name is safe in a URL, a label and a shell. */
public final class StoreNames {
    public static final Pattern PATTERN = Pattern.compile("[A-Za-z0-9][A-Za-z0-9._-]{0,127}");
    public static final String RULE =
            "1 to 128 letters, digits, dots, dashes and underscores, and starts with a letter or digit";

    private StoreNames() {}
}
