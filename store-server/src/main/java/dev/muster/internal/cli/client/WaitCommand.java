package dev.muster.internal.cli.client;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Phrases;
import java.net.HttpURLConnection;
import java.time.Duration;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "wait",
        description = {"Wait until a server is ready.", "", "  muster wait --timeout 30s"},
        footer = {
            "Exit status: 0 ready; 1 it answers, but is not ready or refuses this host; 3 it never answered, or TLS failed."
        })
public final class WaitCommand extends ClientCommand {
    private static final int MOST_REASON_CHARS = 500;
    private static final long PAUSE_MILLIS = 100;
    private static final long LEAST_ATTEMPT_MILLIS = 1000;
    private static final long MOST_ATTEMPT_MILLIS = 5000;

    @Option(
            names = "--timeout",
            paramLabel = "DURATION",
            description = "How long to keep trying; 0 tries once. Default: 60s.")
    Duration timeout = Duration.ofSeconds(60);

    @Override
    protected boolean needsCredentials() {
        return false;
    }

    @Override
    protected int run(AdminClient admin) throws ClientException, InterruptedException {
        long startNanos = System.nanoTime();
        long leftMillis = timeout.toMillis();
        while (true) {
            ClientException failure;
            try {
                long attemptMillis = Math.max(LEAST_ATTEMPT_MILLIS, Math.min(MOST_ATTEMPT_MILLIS, leftMillis));
                AdminClient.Response response = admin.call("GET", "/readyz", (int) attemptMillis);
                if (response.status() == HttpURLConnection.HTTP_OK) {
                    out().println(
                                    json
                                            ? JsonText.object().put("ready", true)
                                            : "Muster is ready at " + admin.server() + ".");
                    return FINE;
                } else if (response.status() != HttpURLConnection.HTTP_UNAVAILABLE) {
                    admin.parse(response);
                }
                failure = new ClientException(
                        TROUBLE,
                        "Muster at " + admin.server() + " is "
                                + Text.printable(Text.cut(response.body().strip(), MOST_REASON_CHARS)) + ".");
            } catch (ClientException e) {
                if (e.isLasting()) {
                    throw e; // Waiting does not cure a refusal or a bad certificate.
                }
                failure = e;
            }
            leftMillis = timeout.toMillis() - (System.nanoTime() - startNanos) / 1_000_000;
            if (leftMillis <= 0) {
                String waited =
                        timeout.isZero() ? "" : "Not ready after " + Phrases.duration(timeout.toMillis()) + ". ";
                throw new ClientException(failure.exitStatus(), waited + failure.explanation());
            }
            Thread.sleep(Math.min(PAUSE_MILLIS, leftMillis));
        }
    }
}
