package dev.muster.internal.cli.status;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.host.jobs.BareAgent;
import dev.muster.internal.host.jobs.LocalServer;
import org.junit.jupiter.api.Test;

class DeclaredStatusTest {
    @Test
    void aJobsStoreShowsHostsSizesOutcomesAndItsFirstFailure() throws Exception {
        try (LocalServer server = new LocalServer()) {
            BareAgent agent = server.agent("job", "node-a");
            agent.leave(agent.declare(0, 1), Exit.CRASHED, "ValueError: \033[2J");
            agent.declare(0, 2);
            agent.ask(0);

            String text = new StatusText(false, "")
                    .render(new ServerAddress("here", 1), JsonText.parse(server.call("GET", "/api/v1/stores")));

            assertThat(text)
                    .contains("Store job, under muster run:")
                    .containsPattern("Run 2 at node-a:29500 forming, opened \\w+ ago, 1 of 2 ranks")
                    .containsPattern("rank 0 +node-a +pid 102")
                    .contains("Run 1 at node-a:29500 (failed) ended")
                    .contains("first failure: rank 0, pid 101 on node-a: ValueError: \\x1b[2J")
                    .doesNotContain(":0", "port 0", "\033");
        }
    }
}
