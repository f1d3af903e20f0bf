package dev.muster.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Replays the saved inputs. With {@code JAZZER_FUZZ=1} it looks for new ones. */
class DecoderFuzzTest {
    private static int calls;

    private record Outcome(List<Request> requests, Dialect dialect, String refusal) {}

    /**
     * The first byte sets the size of the segments in which the rest arrives, and where that client pauses while another
     * sends it all at once. Decoders on one thread share the lists of keys that they have seen.
     */
    @FuzzTest(maxDuration = "10m")
    void anyBytes(byte[] input) {
        if (input.length < 2) {
            return;
        }
        byte[] stream = Arrays.copyOfRange(input, 1, input.length);
        int segment = 1 + (input[0] & 0xFF);
        // Lists are shared only under equal limits, so earlier inputs have no say.
        RequestDecoder.Limits limits = new RequestDecoder.Limits(300, (1 << 20) + calls++ % 1024, 64);
        List<Outcome> others = new ArrayList<>();
        Runnable anotherClient = () -> others.add(decode(limits, stream, stream.length, 0, () -> {}));

        Outcome paused = decode(limits, stream, segment, stream.length * (segment - 1) / 256, anotherClient);
        Outcome later = decode(limits, stream, segment, 0, anotherClient);

        assertThat(others).containsOnly(paused);
        assertThat(later).isEqualTo(paused);
        if (!paused.requests.isEmpty()) {
            byte[] encoded = Feed.wire(paused.dialect, paused.requests);
            assertThat(encoded).isEqualTo(Arrays.copyOf(stream, encoded.length));
        }
    }

    private static Outcome decode(
            RequestDecoder.Limits limits, byte[] stream, int segment, int pauseAt, Runnable duringPause) {
        try (Feed feed = new Feed(limits)) {
            String refusal = "";
            try {
                feed.inSegments(Arrays.copyOf(stream, pauseAt), segment);
                duringPause.run();
                feed.inSegments(Arrays.copyOfRange(stream, pauseAt, stream.length), segment);
            } catch (BadRequestException e) {
                refusal = e.kind() + ": " + e.getMessage();
            }
            // An empty key takes 8 bytes on the wire and is charged for an object.
            assertThat(feed.mostReserved).isLessThanOrEqualTo(8L * stream.length + 8192);
            return new Outcome(feed.requests, feed.decoder.dialect(), refusal);
        }
    }
}
