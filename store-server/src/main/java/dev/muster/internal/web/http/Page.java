package dev.muster.internal.web.http;

import io.netty.handler.codec.http.HttpResponseStatus;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URL;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The status page's files and those of its rendering library, lit-html. All are in the jar. */
final class Page {
    private static final Map<String, String> TYPES = Map.of(
            "html", "text/html; charset=utf-8",
            "css", "text/css; charset=utf-8",
            "js", "text/javascript; charset=utf-8",
            "svg", "image/svg+xml");

    /** No name has a dot but before its type, so a path cannot leave the two folders. */
    private static final Pattern PATH =
            Pattern.compile("(?<library>/lit-html)?(?<file>(?:/directives)?/[a-z-]{1,40}\\.(?<type>html|css|js|svg))");

    private static final String LIBRARY = "/META-INF/resources/_static/lit-html/" + libraryVersion();

    private Page() {}

    /** Null if the page has no such file. */
    static @Nullable HttpAnswer file(String path) {
        Matcher parts = PATH.matcher(path);
        if (!parts.matches()) {
            return null;
        }
        URL file = Page.class.getResource((parts.group("library") == null ? "page" : LIBRARY) + parts.group("file"));
        return file == null
                ? null
                : HttpAnswer.of(HttpResponseStatus.OK, Objects.requireNonNull(TYPES.get(parts.group("type"))), out -> {
                    try (InputStream in = file.openStream()) {
                        in.transferTo(out);
                    }
                });
    }

    private static String libraryVersion() {
        try (InputStream in = Page.class.getResourceAsStream("/META-INF/maven/org.mvnpm/lit-html/pom.properties")) {
            Properties library = new Properties();
            library.load(Objects.requireNonNull(in, "lit-html is not on the class path"));
            return library.getProperty("version");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
