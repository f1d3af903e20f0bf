package dev.muster.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import java.util.Arrays;
import java.util.List;

/** Replays the saved inputs. With {@code JAZZER_FUZZ=1} it looks for new ones. */
class DecoderFuzzTest {
    private static final RequestDecoder.Limits LIMITS = new RequestDecoder.Limits(300, 1 << 20, 64);

    private record Outcome(List<Request> requests, Dialect dialect, String refusal) {}

    /** The first byte is the size of the segments in which the rest arrives. */
    @FuzzTest(maxDuration = "10m")
    void anyBytes(byte[] input) {
        if (input.length < 2) {
            return;
        }
        byte[] stream = Arrays.copyOfRange(input, 1, input.length);

        Outcome whole = decode(stream, stream.length);
        Outcome split = decode(stream, 1 + (input[0] & 0xFF));

        assertThat(split).isEqualTo(whole);
        if (!whole.requests.isEmpty()) {
            byte[] encoded = Feed.wire(whole.dialect, whole.requests);
            assertThat(encoded).isEqualTo(Arrays.copyOf(stream, encoded.length));
        }
    }

    private static Outcome decode(byte[] stream, int segment) {
        try (Feed feed = new Feed(LIMITS)) {
            String refusal = "";
            try {
                feed.inSegments(stream, segment);
            } catch (BadRequestException e) {
                refusal = e.kind() + ": " + e.getMessage();
            }
            // An empty key takes 8 bytes on the wire and is charged for an object.
            assertThat(feed.mostReserved).isLessThanOrEqualTo(8L * stream.length + 8192);
            return new Outcome(feed.requests, feed.decoder.dialect(), refusal);
        }
    }
}
