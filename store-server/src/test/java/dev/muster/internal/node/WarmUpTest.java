package dev.muster.internal.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.host.jobs.HostedLink;
import dev.muster.internal.host.jobs.LocalServer;
import dev.muster.internal.host.shared.LeaseException;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.link.Survival;
import dev.muster.internal.net.transport.Transport;
import dev.muster.internal.node.hook.HookSocket;
import dev.muster.internal.node.link.MemoryHost;
import io.netty.channel.EventLoop;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** In an agent the warm-up fails without a word, so only here would anyone see that. */
class WarmUpTest implements MemoryHost {
    private final WarmUp warmUp = new WarmUp();
    private final String socketName = "warm-up-test-" + UUID.randomUUID();
    private final EventLoop agentsLoop = Transport.newGroup("agent").next();
    private final AtomicInteger calls = new AtomicInteger();
    private final AtomicInteger jobs = new AtomicInteger();
    private volatile Runnable atEachCall = () -> {};
    private LocalServer scratch;

    @BeforeEach
    void listen() throws Exception {
        scratch = new LocalServer();
        HookSocket.listen(agentsLoop, socketName, call -> {
                    calls.incrementAndGet();
                    atEachCall.run();
                    call.channel().close();
                })
                .config()
                .setAutoRead(true);
    }

    @AfterEach
    void stop() throws Exception {
        agentsLoop.shutdownGracefully(0, 1, TimeUnit.MINUTES).sync();
        scratch.close();
    }

    @Test
    void everyRoundsCallsAreUnderstoodAndItsJobIsServedToTheEnd() throws Exception {
        warmUp.run(this, socketName);

        assertThat(jobs).hasValue(6);
        assertThat(calls).as("four of each of eight ranks, in each round").hasValue(4 * 8 * 6);
        assertThat(loop().isTerminated()).isTrue();
    }

    @Test
    void itGivesWayToARealRank() throws Exception {
        atEachCall = warmUp::stop;

        warmUp.run(this, socketName);

        assertThat(jobs).hasValue(0);
        assertThat(calls).hasValue(4);
        assertThat(loop().isTerminated()).isTrue();
    }

    @Test
    void itGivesUpOnAnAgentThatAcceptsNoCall() throws Exception {
        HookSocket.listen(agentsLoop, socketName + "-deaf", call -> calls.incrementAndGet());

        assertThatThrownBy(() -> warmUp.run(this, socketName + "-deaf")).hasMessage("the agent does not answer");

        assertThat(calls).hasValue(0);
        assertThat(loop().isTerminated()).isTrue();
    }

    @Override
    public EventLoop loop() {
        return scratch.stores.loop();
    }

    @Override
    public FramePipe link(String job) {
        jobs.incrementAndGet();
        HostedLink.Request request = new HostedLink.Request(
                job, new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), Survival.NOTHING, (link, asked) -> {});
        try {
            return scratch.stores.admitLink(request, Duration.ofMinutes(1)).openInMemory();
        } catch (LeaseException refused) {
            throw new AssertionError(refused);
        }
    }
}
