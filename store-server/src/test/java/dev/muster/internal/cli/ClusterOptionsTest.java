package dev.muster.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.host.cluster.ClusterSettings;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import picocli.CommandLine;

class ClusterOptionsTest {
    @Test
    void aMemberFindsItselfByItsPortAndAddress() throws Exception {
        int port;
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        ClusterSettings settings = settings(
                "--data-dir=d", "--peer-port=" + port, "--peers=127.0.0.2:" + port + ", LocalHost:" + port + " ,[::1]");
        assertThat(settings.self()).hasToString("localhost:" + port);
        assertThat(settings.peers().get(2)).hasToString("[::1]:29590");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "--peers=a,b,c | --peers needs --data-dir",
                "--data-dir=d --peers=a,b | three or five members, this one included, and names 2",
                "--data-dir=d --peers=a,b,A:29590 | names a member twice",
                "--data-dir=d --peers=a:1,b:1,c:1 | has this one's --peer-port, 29590",
                "--data-dir=d --peers=127.0.0.2,127.0.0.3,127.0.0.4 | must include this member",
                "--data-dir=d --peers=127.0.0.1,localhost,127.0.0.4 | several members in --peers could be this one",
                "--data-dir=d --peers=a:70000,b,c | is not HOST:PEER_PORT",
                "--data-dir=d --peers=http://a,b,c | is not HOST:PEER_PORT"
            })
    void flagsThatDoNotGoTogetherAreNamed(String flags, String message) {
        assertThatThrownBy(() -> settings(flags.split(" ", -1))).hasMessageContaining(message);
    }

    private static ClusterSettings settings(String... flags) throws Exception {
        return CommandLine.populateCommand(new ClusterOptions(), flags)
                .toSettings(InetAddress.getLoopbackAddress(), null, Duration.ZERO);
    }
}
