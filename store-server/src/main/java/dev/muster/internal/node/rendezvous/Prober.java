package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.net.link.PortAnswer;
import dev.muster.internal.net.link.PortProbe;
import dev.muster.internal.net.transport.HostNames;
import dev.muster.internal.net.transport.LocalAddresses;
import dev.muster.internal.node.common.Endpoint;
import dev.muster.internal.node.common.Lookups;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.Future;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Dials the address that a process asked for, and finds out who answers. */
public final class Prober {
    private static final int CONNECT_MILLIS = 5000;

    /**
     * What a name stands for now.
     *
     * @param addresses none if it does not resolve
     */
    record Target(List<InetSocketAddress> addresses, boolean isThisNode) {}

    /** @param at null if nobody answered */
    record Found(PortAnswer answer, @Nullable InetSocketAddress at) {
        static final Found NOBODY = new Found(new PortAnswer.Nobody(), null);
    }

    private final EventLoop loop;
    private final Node node;

    public Prober(EventLoop loop, Node node) {
        this.loop = loop;
        this.node = node;
    }

    /** Completes on the loop. */
    CompletableFuture<Target> resolve(String host, int port) {
        if (new Endpoint(host, port).isLoopback()) {
            // A server may listen on one loopback address only.
            InetAddress spelt = NetUtil.createInetAddressFromIpAddressString(host);
            List<InetAddress> addresses = spelt != null && spelt.isLoopbackAddress()
                    ? List.of(spelt)
                    : List.of(NetUtil.LOCALHOST4, NetUtil.LOCALHOST6);
            return CompletableFuture.completedFuture(new Target(
                    addresses.stream()
                            .map(address -> new InetSocketAddress(address, port))
                            .toList(),
                    true));
        }
        return Lookups.run(loop, () -> {
            List<InetSocketAddress> addresses =
                    HostNames.resolve(InetSocketAddress.createUnresolved(host, port)).stream()
                            .filter(address -> !address.isUnresolved())
                            .toList();
            boolean isThisNode = addresses.isEmpty()
                    ? host.equalsIgnoreCase(node.host())
                    : addresses.stream().anyMatch(address -> LocalAddresses.contains(address.getAddress()));
            return new Target(addresses, isThisNode);
        });
    }

    /**
     * Tries each address in turn.
     *
     * @param patienceMillis how long one that takes the connection may be silent
     */
    CompletableFuture<Found> probe(List<InetSocketAddress> addresses, StoreRequest request, long patienceMillis) {
        if (addresses.isEmpty()) {
            return CompletableFuture.completedFuture(Found.NOBODY);
        }
        InetSocketAddress first = addresses.get(0);
        byte[] question = new PortProbe(node.commandId(), request.role() == Role.RANK && !request.isMaster())
                .toBytes(request.dialect());
        return ask(first, question, patienceMillis)
                .thenCompose(answer -> answer == null
                        ? probe(addresses.subList(1, addresses.size()), request, patienceMillis)
                        : CompletableFuture.completedFuture(
                                answer instanceof PortAnswer.Nobody ? Found.NOBODY : new Found(answer, first)));
    }

    /** Completes with null if the connection cannot be made. */
    private CompletableFuture<@Nullable PortAnswer> ask(
            InetSocketAddress address, byte[] question, long patienceMillis) {
        CompletableFuture<@Nullable PortAnswer> answered = new CompletableFuture<>();
        ChannelFuture connecting = new Bootstrap()
                .group(loop)
                .channel(EpollSocketChannel.class)
                .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, CONNECT_MILLIS)
                // A probe's own port must not keep a host from binding it.
                .option(ChannelOption.SO_REUSEADDR, true)
                .handler(new Listener(answered))
                .connect(address);
        connecting.addListener(connected -> {
            Channel channel = connecting.channel();
            if (connected.isSuccess()) {
                Future<?> patience = loop.schedule(() -> channel.close(), patienceMillis, TimeUnit.MILLISECONDS);
                channel.closeFuture().addListener(closed -> {
                    patience.cancel(false);
                    answered.complete(new PortAnswer.Nobody());
                });
                channel.writeAndFlush(Unpooled.wrappedBuffer(question));
            } else {
                answered.complete(null);
            }
        });
        return answered;
    }

    private static final class Listener extends ByteToMessageDecoder {
        private final CompletableFuture<@Nullable PortAnswer> answered;

        Listener(CompletableFuture<@Nullable PortAnswer> answered) {
            this.answered = answered;
        }

        @Override
        protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> unused) {
            PortAnswer answer = PortAnswer.read(in);
            if (answer != null) {
                in.skipBytes(in.readableBytes());
                answered.complete(answer);
                context.close();
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            context.close();
        }
    }
}
