package dev.muster.internal.link;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HexFormat;
import org.junit.jupiter.api.Test;

/** Agents and servers are upgraded apart, so a server must go on serving the first agent that was released. */
class VersionOneTest {
    @Test
    void aRecordedAgentGetsTheAnswersThatItGotThen() throws Exception {
        try (LocalServer server = new LocalServer()) {
            BareAgent agent = server.connect();
            assertThat(agent.upgrade("job", "muster-link/1")).startsWith("HTTP/1.1 101");

            for (String line : Recordings.lines("version-1-conversation.txt")) {
                byte[] bytes = HexFormat.of().parseHex(line.substring(2));
                if (line.startsWith(">")) {
                    agent.write(bytes);
                } else {
                    agent.next(Frame.class, FrameCodecTest.decode(bytes)::equals);
                }
            }

            assertThat(agent.unclaimed).isEmpty();
            assertThat(server.call("GET", "/api/v1/stores/job"))
                    .contains("\"worldSize\":2,\"outcome\":\"completed\"", "\"findings\":[]");
        }
    }
}
