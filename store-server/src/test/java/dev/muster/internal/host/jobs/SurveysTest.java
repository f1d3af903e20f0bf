package dev.muster.internal.host.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.net.link.Frame;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;

class SurveysTest {
    private static final long HOURS = 7_200_000;

    @Test
    void aJobIsProbedOnlyWhileItHasStalledAndItsFindingThenGoes() throws Exception {
        try (LocalServer server = new LocalServer()) {
            BareAgent a = seated(server, "node-a", 0);
            BareAgent b = seated(server, "node-b", 1);
            assertThat(((Frame.Resumed) server.link("other").hello("node-c", -1)).stallAfterMillis())
                    .isEqualTo(3_600_000);
            server.call("GET", "/api/v1/findings");
            a.ask(0);
            assertThat(a.unclaimed).noneMatch(Frame.Probe.class::isInstance);

            a.send(new Frame.Stall(true));
            answer(a, Position.Detail.SITE, position(0, "barrier", 5));
            answer(b, Position.Detail.SITE, position(1, null, 4));

            assertThat(b.next(Frame.Found.class).json())
                    .contains(
                            "Rank 0 has waited 2h0m in barrier (job.py:5). Rank 1 on node-b is 1 collective behind, in f (job.py:4).");
            a.send(new Frame.Stall(false));
            a.ask(0);
            assertThat(server.call("GET", "/api/v1/findings")).contains("\"findings\":[]");
        }
    }

    @Test
    void anAgentThatDoesNotAnswerIsLeftOutAndNotAskedAgain() throws Exception {
        try (LocalServer server = new LocalServer()) {
            BareAgent a = seated(server, "node-a", 0);
            BareAgent frozen = seated(server, "node-b", 1);

            for (int round = 0; round < 2; round++) {
                FutureTask<String> stacks = new FutureTask<>(() -> server.call("GET", "/api/v1/stores/job/stacks"));
                new Thread(stacks).start();
                answer(a, Position.Detail.STACK, position(0, "barrier", 5));
                assertThat(stacks.get())
                        .containsSubsequence(
                                "\"rankRanges\":\"1\",\"note\":\"no word",
                                "\"rankRanges\":\"0\"",
                                "\"function\":\"f\"");
            }

            frozen.ask(0);
            assertThat(frozen.unclaimed)
                    .filteredOn(Frame.Probe.class::isInstance)
                    .hasSize(1);
        }
    }

    private static BareAgent seated(LocalServer server, String host, int rank) throws IOException {
        BareAgent agent = server.agent("job", host);
        agent.declare(rank, 2);
        agent.ask(0);
        return agent;
    }

    private static void answer(BareAgent agent, Position.Detail expected, Position position) throws IOException {
        assertThat(agent.next(Frame.Probe.class).detail()).isEqualTo(expected);
        agent.send(new Frame.Located(position));
        agent.send(new Frame.Surveyed());
    }

    private static Position position(int rank, String call, int count) {
        CodeLine site = new CodeLine("/src/job.py", count, "f");
        return new Position(
                1,
                rank,
                call == null ? Position.State.WORKING : Position.State.IN_CALL,
                new Position.Stillness(1, HOURS, HOURS),
                call == null ? null : new Position.Call(call, "", List.of()),
                new Position.Counts(Map.of("", (long) count), true),
                new Position.Code(site, List.of(site), false));
    }
}
