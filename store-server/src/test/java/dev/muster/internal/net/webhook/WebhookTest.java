package dev.muster.internal.net.webhook;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WebhookTest {
    private final Queue<Integer> statuses = new ConcurrentLinkedQueue<>();
    private final List<String> received = new CopyOnWriteArrayList<>();
    private final List<String> complaints = new CopyOnWriteArrayList<>();
    private HttpServer server;

    @BeforeEach
    void listen() throws IOException {
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", call -> {
            received.add(call.getRequestHeaders().getFirst("Authorization") + " "
                    + new String(call.getRequestBody().readAllBytes(), StandardCharsets.UTF_8));
            call.getResponseHeaders().add("Location", "/elsewhere");
            call.sendResponseHeaders(Objects.requireNonNullElse(statuses.poll(), 204), -1);
            call.close();
        });
        server.start();
    }

    @AfterEach
    void stop() {
        server.stop(0);
    }

    @ParameterizedTest
    @CsvSource({"503 429, 3, true", "500 500 500, 3, false", "404, 1, false", "401, 1, false", "302, 1, false"})
    void onlyATroubleThatMayPassIsTriedAgain(String answers, int tries, boolean arrives) {
        Stream.of(answers.split(" ")).map(Integer::valueOf).forEach(statuses::add);
        Webhook webhook = new Webhook(
                Webhook.Address.parse(
                        "http://me:secret@127.0.0.1:" + server.getAddress().getPort() + "/secret"),
                complaints::add,
                List.of(Duration.ZERO, Duration.ZERO));

        webhook.post(Map.of("text", "é"));
        webhook.close();

        assertThat(received).isEqualTo(Collections.nCopies(tries, "Basic bWU6c2VjcmV0 {\"text\":\"é\"}"));
        assertThat(complaints.toString().contains("not delivered")).isNotEqualTo(arrives);
        assertThat(complaints.toString()).doesNotContain("secret", "127.0.0.1");
    }

    @ParameterizedTest
    @CsvSource(
            quoteCharacter = '`',
            value = {
                "` HTTPS://a/b `, true",
                "'http://a_b:8/c?d=e', true",
                "a/b, false",
                "file:///etc/passwd, false",
                "http://, false",
                "http://a b, false"
            })
    void anAddressIsAnHttpUrl(String text, boolean isOne) {
        assertThat(Webhook.Address.parse(text) != null).isEqualTo(isOne);
    }
}
