package dev.muster.internal.web.http;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.handler.codec.http.HttpHeaderNames;
import java.util.Objects;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PageTest {
    @ParameterizedTest
    @CsvSource({
        "/index.html, text/html",
        "/status.css, text/css",
        "/icon.svg, image/svg+xml",
        "/status.js, text/javascript",
        "/lit-html/lit-html.js, text/javascript",
        "/lit-html/directives/repeat.js, text/javascript"
    })
    void servesThePageAndItsLibrary(String path, String type) {
        HttpAnswer answer = Objects.requireNonNull(Page.file(path));

        assertThat(answer.head().headers().get(HttpHeaderNames.CONTENT_TYPE)).startsWith(type);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "/nothing.js",
                "/lit-html",
                "/lit-html/status.js",
                "/../page/status.js",
                "/%2e%2e/page/status.js",
                "/lit-html/directives/../lit-html.js",
                "/../Page.class",
                "//status.js",
                "/status.js\n"
            })
    void servesNothingElse(String path) {
        assertThat(Page.file(path)).isNull();
    }
}
