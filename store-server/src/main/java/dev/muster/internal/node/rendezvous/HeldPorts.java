package dev.muster.internal.node.rendezvous;

import dev.muster.internal.node.common.Loops;
import dev.muster.internal.node.link.Registrations;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.socket.SocketChannel;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The ports that this agent holds. */
public final class HeldPorts {
    /** The kernel cuts it to its own limit. */
    private static final int BACKLOG = 65_535;

    private final EventLoop loop;
    private final Registrations registrations;
    private final PortClient.Services services;
    private final Map<Integer, HeldPort> byNumber = new HashMap<>();
    private final Set<Runnable> watchers = new LinkedHashSet<>();

    public HeldPorts(EventLoop loop, PortClient.Services services) {
        this.loop = loop;
        this.registrations = services.registrations();
        this.services = services;
    }

    @Nullable
    public HeldPort at(int number) {
        return byNumber.get(number);
    }

    /** Binds on every address, as PyTorch does. Completes with null if that fails. */
    CompletableFuture<@Nullable HeldPort> bind(int number, StoreAttempt host) {
        HeldPort port = new HeldPort(registrations, host);
        CompletableFuture<@Nullable HeldPort> bound = new CompletableFuture<>();
        ChannelFuture binding = Loops.listener(loop)
                .channel(EpollServerSocketChannel.class)
                .option(ChannelOption.SO_REUSEADDR, true)
                .option(ChannelOption.SO_BACKLOG, BACKLOG)
                .childHandler(new ChannelInitializer<SocketChannel>() {
                    @Override
                    protected void initChannel(SocketChannel channel) {
                        PortClient.greet(channel, port, services);
                    }
                })
                .bind(number);
        binding.addListener(done -> {
            if (done.isSuccess()) {
                port.listening(binding.channel());
                int actual = port.number();
                byNumber.put(actual, port);
                port.closed().thenRun(() -> byNumber.remove(actual, port));
                port.keepFor(host);
            }
            bound.complete(done.isSuccess() ? port : null);
        });
        return bound;
    }

    /** Runs the task whenever a host is about to be declared, until the attempt has its answer. */
    void watch(StoreAttempt waiting, Runnable task) {
        watchers.add(task);
        waiting.answer().thenRun(() -> watchers.remove(task));
    }

    void announce() {
        List.copyOf(watchers).forEach(Runnable::run);
    }
}
