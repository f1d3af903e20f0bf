package dev.muster.internal.net.webhook;

import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.io.OutputStream;
import java.net.HttpRetryException;
import java.net.HttpURLConnection;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.UnknownHostException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Stream;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;

/** Posts in order, on a thread of its own. The URL is a secret, so no message has any part of it. Thread-safe. */
public final class Webhook {
    private static final int MOST_QUEUED = 64;
    private static final int PATIENCE_MILLIS = 10_000;
    private static final List<Duration> PAUSES =
            Stream.of(500, 1500, 5000, 15_000, 45_000).map(Duration::ofMillis).toList();
    private static final long CLOSE_SECONDS = 3;
    private static final int TOO_MANY_REQUESTS = 429;
    private static final int LAST_PORT = 65_535;

    /** It has no {@code toString}, so that it cannot slip into a message. */
    public static final class Address {
        private static final int MOST_CHARS = 8192;

        private final URI uri;

        private Address(URI uri) {
            this.uri = uri;
        }

        /** Null unless it is an http or https URL. */
        public static @Nullable Address parse(String text) {
            try {
                URI uri = new URI(text.strip().replaceFirst("^([\"'])(.*)\\1$", "$2"));
                boolean isHttp = "http".equalsIgnoreCase(uri.getScheme()) || "https".equalsIgnoreCase(uri.getScheme());
                return isHttp
                                && uri.getRawAuthority() != null
                                && uri.getPort() <= LAST_PORT
                                && text.length() <= MOST_CHARS
                        ? new Address(uri)
                        : null;
            } catch (URISyntaxException e) {
                return null;
            }
        }
    }

    private record Failure(String why, boolean mayPass) {}

    private final URI uri;
    private final Consumer<String> complaints;
    private final List<Duration> pauses;
    private final ThreadPoolExecutor sender;
    private final AtomicInteger dropped = new AtomicInteger();

    public Webhook(Address address, Consumer<String> complaints) {
        this(address, complaints, PAUSES);
    }

    Webhook(Address address, Consumer<String> complaints, List<Duration> pauses) {
        this.uri = address.uri;
        this.complaints = complaints;
        this.pauses = pauses;
        this.sender = new ThreadPoolExecutor(
                1,
                1,
                0,
                TimeUnit.SECONDS,
                new ArrayBlockingQueue<>(MOST_QUEUED),
                new DefaultThreadFactory("muster-notify", true),
                (task, full) -> {
                    // The newest says how the job has ended.
                    dropped.incrementAndGet();
                    new ThreadPoolExecutor.DiscardOldestPolicy().rejectedExecution(task, full);
                });
        // Later a job may have used up the limit on threads.
        sender.prestartCoreThread();
    }

    /** It returns at once. */
    public void post(Object json) {
        sender.execute(() -> deliver(JsonMapper.shared().writeValueAsBytes(json)));
    }

    /** Waits a few seconds for what is still to be posted. */
    public void close() {
        sender.shutdown();
        try {
            if (!sender.awaitTermination(CLOSE_SECONDS, TimeUnit.SECONDS)) {
                sender.shutdownNow();
                complaints.accept(
                        "--notify: the last news may not have arrived, as the webhook did not take it in time.");
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void deliver(byte[] body) {
        int skipped = dropped.getAndSet(0);
        if (skipped > 0) {
            complaints.accept("--notify: the webhook is behind, so older news was dropped (" + skipped + ").");
        }
        Failure failure = send(body);
        for (int retry = 0; failure != null && failure.mayPass && retry < pauses.size(); retry++) {
            if (retry == 0) {
                complaints.accept("--notify: " + failure.why + ". Trying again.");
            }
            try {
                Thread.sleep(pauses.get(retry).toMillis());
            } catch (InterruptedException closed) {
                return;
            }
            failure = send(body);
        }
        if (failure != null) {
            complaints.accept("--notify: " + failure.why + ", so the news was not delivered.");
        }
    }

    private @Nullable Failure send(byte[] body) {
        try {
            int status = exchange(body);
            return status / 100 == 2
                    ? null
                    : new Failure(
                            "the webhook answered HTTP " + status,
                            status >= HttpURLConnection.HTTP_INTERNAL_ERROR
                                    || status == TOO_MANY_REQUESTS
                                    || status == HttpURLConnection.HTTP_CLIENT_TIMEOUT);
        } catch (UnknownHostException e) {
            return new Failure("the webhook's host name does not resolve", true);
        } catch (SocketTimeoutException e) {
            return new Failure("the webhook did not answer in time", true);
        } catch (SSLException e) {
            return new Failure("TLS with the webhook failed, as it does if Java does not trust its certificate", true);
        } catch (IOException | IllegalArgumentException e) {
            return new Failure("the webhook cannot be reached", true);
        }
    }

    private int exchange(byte[] body) throws IOException {
        HttpURLConnection http = (HttpURLConnection) uri.toURL().openConnection();
        try {
            http.setConnectTimeout(PATIENCE_MILLIS);
            http.setReadTimeout(PATIENCE_MILLIS);
            http.setInstanceFollowRedirects(false);
            http.setRequestMethod("POST");
            http.setRequestProperty("Content-Type", "application/json");
            http.setRequestProperty("User-Agent", "muster");
            if (uri.getUserInfo() != null) {
                byte[] login = uri.getUserInfo().getBytes(StandardCharsets.UTF_8);
                http.setRequestProperty(
                        "Authorization", "Basic " + Base64.getEncoder().encodeToString(login));
            }
            http.setDoOutput(true);
            http.setFixedLengthStreamingMode(body.length);
            try (OutputStream out = http.getOutputStream()) {
                out.write(body);
            }
            return http.getResponseCode();
        } catch (HttpRetryException asksForLogin) {
            return asksForLogin.responseCode();
        } finally {
            http.disconnect();
        }
    }
}
