package dev.muster.internal.cli.reap;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.host.jobs.BareAgent;
import dev.muster.internal.host.jobs.LocalServer;
import org.junit.jupiter.api.Test;

class ServerReportTest {
    @Test
    void aDeclaredWorkerIsCountedButNeverMatchedToAProcess() throws Exception {
        try (LocalServer server = new LocalServer()) {
            BareAgent agent = server.agent("job", "node-a");
            agent.open(agent.declare(0, 1));
            agent.ask(0);

            ServerReport report = new ServerReport(JsonText.parse(server.call("GET", "/api/v1/stores")));

            assertThat(report.connections()).isEmpty();
            assertThat(report.ports()).isEmpty();
            assertThat(report.declared()).singleElement().matches(report.select("job", 1L)::wants);
        }
    }
}
