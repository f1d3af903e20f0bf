package dev.muster.internal.cli.status;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.JobSources;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.host.jobs.BareAgent;
import dev.muster.internal.host.jobs.LocalServer;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;

class DeclaredStatusTest {
    @Test
    void aJobsStoreShowsHostsSizesOutcomesAndItsFirstFailure() throws Exception {
        try (LocalServer server = new LocalServer()) {
            BareAgent agent = server.agent("job", "node-a");
            agent.leave(agent.declare(0, 1), Exit.CRASHED, "ValueError: \033[2J");
            agent.declare(0, 2);
            agent.ask(0);

            AdminClient admin = new AdminClient(new ServerAddress("127.0.0.1", server.adminPort()), null, null);
            String text =
                    new StatusText(new Screen(false), "").render(Status.fetch(new JobSources(admin, true), null, 16));

            assertThat(text)
                    .containsSubsequence("Job job: ", "Under muster run. Its store has ")
                    .containsPattern("Run 2 at node-a:29500 forming, opened \\w+ ago, 1 of 2 ranks")
                    .containsPattern("rank 0 +node-a +pid 102")
                    .contains("Run 1 at node-a:29500 (failed) ended")
                    .contains("first failure: rank 0, pid 101 on node-a: ValueError: \\x1b[2J")
                    .doesNotContainPattern(":0\\b")
                    .doesNotContain("port 0", "\033");
        }
    }

    @Test
    void theLiveViewsPlotMarksStallsRestartsAndGaps() {
        JsonNode plot = JsonText.parse("""
                {"fromMillis": 0, "collectivesPerSecond": [40, 20, 0, 0, null, 40, null, 0],
                 "stalls": [{"fromMillis": 21, "untilMillis": 39}], "restartsAtMillis": [45]}""");

        assertThat(WatchText.plot(plot, 10)).isEqualTo("█▅!!R█ ▁");
    }

    @Test
    void aFrameFitsItsWindowWithLinesThatWrap() {
        assertThat(Frames.fit("a\n" + "b".repeat(15) + "\nc\nd\n", new Frames.Size(5, 10)))
                .containsExactly("a", "b".repeat(15), "... and 2 more lines");
    }
}
