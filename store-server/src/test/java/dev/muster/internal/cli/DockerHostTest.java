package dev.muster.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DockerHostTest {
    @ParameterizedTest
    @CsvSource({
        "a bridge, 7, INTERFACE=eth0, true",
        "the host's card, 2, INTERFACE=eth0, false",
        "the host's VLAN, 7, DEVTYPE=vlan, false"
    })
    void onlyTheGatewayOfAContainersOwnNetworkIsItsHost(
            String network, int link, String event, boolean isFound, @TempDir Path folder) throws IOException {
        Path device = Files.createDirectory(folder.resolve("eth0"));
        Files.writeString(device.resolve("ifindex"), "2\n");
        Files.writeString(device.resolve("iflink"), link + "\n");
        Files.writeString(device.resolve("uevent"), event + "\n");
        Path routes = Files.writeString(
                folder.resolve("route"),
                "Iface\tDestination\tGateway\neth0\t000011AC\t00000000\neth0\t00000000\t010011AC\n");

        assertThat(DockerHost.gatewayOverVeth(routes, folder).map(InetAddress::getHostAddress))
                .as(network)
                .isEqualTo(isFound ? Optional.of("172.17.0.1") : Optional.empty());
    }
}
