package dev.muster.internal.net.transport;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.channel.IoEventLoop;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class AcceptorTest {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    private final IoEventLoop loop = new MultiThreadIoEventLoopGroup(1, NioIoHandler.newFactory()).next();

    @AfterEach
    void stopLoop() {
        loop.parent().shutdownGracefully(0, 0, TimeUnit.SECONDS);
    }

    @Test
    void onNioThePortIsFreeWhenItsClosingCompletes() throws Exception {
        ListeningSocket socket =
                NioSockets.listen(new InetSocketAddress(LOOPBACK, 0), KeepAlive.deadAfter(Duration.ofMinutes(1)));
        int port = socket.port();
        Acceptor acceptor = Acceptor.start(socket, loop, ClientSocket::close, failure -> {});

        // The check runs on the loop, which so cannot poll between the completion and the check.
        assertThat(loop.submit(() -> acceptor.close().thenApply(closed -> isFree(port)))
                        .get()
                        .get())
                .isTrue();
    }

    private static boolean isFree(int port) {
        try (ServerSocket probe = new ServerSocket(port, 1, LOOPBACK)) {
            return probe.isBound();
        } catch (IOException taken) {
            return false;
        }
    }
}
