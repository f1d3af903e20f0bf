package dev.muster.internal.admin;

import io.netty.handler.codec.http.HttpResponseStatus;
import java.io.InputStream;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The status page's files, which are in the jar. */
final class Page {
    private static final Map<String, String> TYPES = Map.of(
            "/index.html", "text/html; charset=utf-8",
            "/status.css", "text/css; charset=utf-8",
            "/status.js", "text/javascript; charset=utf-8",
            "/grid.js", "text/javascript; charset=utf-8",
            "/common.js", "text/javascript; charset=utf-8",
            "/icon.svg", "image/svg+xml");

    private Page() {}

    /** Null if the page has no such file. */
    static @Nullable Answer file(String path) {
        String type = TYPES.get(path);
        return type == null
                ? null
                : Answer.of(HttpResponseStatus.OK, type, out -> {
                    try (InputStream in = Page.class.getResourceAsStream("page" + path)) {
                        Objects.requireNonNull(in, path).transferTo(out);
                    }
                });
    }
}
