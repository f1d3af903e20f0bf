package dev.muster.internal.net.access;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.StandardProtocolFamily;
import java.nio.channels.SocketChannel;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Another user needs a process of its own, which {@code ClosedByDefaultIT} has. */
@EnabledOnOs(OS.LINUX)
class SocketOwnersTest {
    @ParameterizedTest
    @EnumSource(names = {"INET", "INET6"})
    void aSocketIsOursUntilItIsClosedThoughTheKernelThenListsItAsRoots(StandardProtocolFamily family)
            throws IOException {
        try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            InetSocketAddress local = (InetSocketAddress) listener.getLocalSocketAddress();
            SocketChannel client = SocketChannel.open(family);
            client.connect(local);
            try (Socket accepted = listener.accept()) {
                InetSocketAddress peer = (InetSocketAddress) accepted.getRemoteSocketAddress();
                assertThat(SocketOwners.isOwnUserOrRoot(peer, local)).isTrue();
                client.close();
                assertThat(SocketOwners.isOwnUserOrRoot(peer, local)).isFalse();
            }
        }
    }
}
