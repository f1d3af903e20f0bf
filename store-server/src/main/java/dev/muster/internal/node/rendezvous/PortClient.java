package dev.muster.internal.node.rendezvous;

import dev.muster.internal.net.link.PortAnswer;
import dev.muster.internal.net.link.PortAnswer.Referral;
import dev.muster.internal.net.link.PortProbe;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.link.EmbeddedHost;
import dev.muster.internal.node.link.Home;
import dev.muster.internal.node.link.Homes;
import dev.muster.internal.node.link.Place;
import dev.muster.internal.node.link.Registrations;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.SocketChannel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.Future;
import java.net.InetAddress;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.TimeUnit;

/** Tells by its first bytes what a connection to a held port is: an agent's probe, an agent's link, or PyTorch's client. */
public final class PortClient extends ChannelInboundHandlerAdapter {
    private static final int MOST_CLIENTS = 262_144;
    private static final long REQUEST_SECONDS = 10;

    /** No request of PyTorch's begins with it. */
    private static final byte HTTP_GET = 'G';

    /** What the clients of all ports share. */
    public record Services(
            Node node,
            Homes homes,
            Places places,
            Registrations registrations,
            EmbeddedHost embedded,
            Console console) {}

    private final SocketChannel channel;
    private final HeldPort port;
    private final Services services;
    private final ByteBuf first = Unpooled.buffer(0);
    private boolean isKnown;

    private PortClient(SocketChannel channel, HeldPort port, Services services) {
        this.channel = channel;
        this.port = port;
        this.services = services;
    }

    /** It may stay silent for ever, as the second connection of PyTorch 1.9 to 2.0 does. */
    static void greet(SocketChannel channel, HeldPort port, Services services) {
        InetAddress peer = channel.remoteAddress().getAddress();
        if (!services.embedded.allowed().allows(peer)) {
            services.console.sayOnce(NetUtil.toAddressString(peer) + " was refused on port "
                    + channel.localAddress().getPort()
                    + ". If it is a node of this job, add its address or subnet to --allow.");
            channel.close();
        } else if (port.clientCount() >= MOST_CLIENTS) {
            channel.close();
        } else {
            port.add(channel);
            channel.pipeline().addLast(new PortClient(channel, port, services));
        }
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        ByteBuf bytes = (ByteBuf) message;
        first.writeBytes(bytes);
        bytes.release();
        if (isKnown || PortProbe.mayBegin(first)) {
            return;
        }
        isKnown = true;
        channel.config().setAutoRead(false);
        PortProbe probe = PortProbe.in(first);
        if (probe != null) {
            answer(probe);
        } else if (services.homes.isGuarded()) {
            services.console.sayOnce("a client without `muster run` was refused on port "
                    + channel.localAddress().getPort() + ", as this job's server asks for a credential.");
            channel.close();
        } else if (first.getByte(0) == HTTP_GET) {
            handOver(() ->
                    channel.pipeline().addLast(new HttpServerCodec(), new HttpObjectAggregator(0), new LinkRequest()));
        } else {
            port.registrationFor(channel.remoteAddress().getAddress()).thenAccept(registration -> {
                if (registration == null) {
                    channel.close();
                } else {
                    handOver(() -> registration.serve(channel));
                }
            });
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        context.close();
    }

    private void handOver(Runnable addHandlers) {
        if (channel.isActive()) {
            addHandlers.run();
            channel.pipeline().remove(this);
            channel.config().setAutoRead(true);
            channel.pipeline().fireChannelRead(first).fireChannelReadComplete();
        }
    }

    private void answer(PortProbe probe) {
        if (probe.asker().equals(services.node.commandId())) {
            send(new PortAnswer.Yourself());
        } else if (probe.forRank() && !port.admitsOtherRanks()) {
            send(new PortAnswer.Nobody());
        } else {
            port.forceChoice(HomeChoice::spansCommands);
            port.place()
                    .thenAccept(place -> send(
                            place == null
                                    ? new PortAnswer.Nobody()
                                    : new Referral(
                                            place.job().home().directions(),
                                            place.job().name(),
                                            place.address(),
                                            services.places.isNamedExactly(),
                                            services.homes.isGuarded())));
        }
    }

    private void send(PortAnswer answer) {
        // The asker closes first, so that no connection lingers on this port once it is free.
        channel.writeAndFlush(Unpooled.wrappedBuffer(answer.toBytes()));
        channel.pipeline().replace(this, null, new Discarding());
        channel.config().setAutoRead(true);
        closeSoon();
    }

    private Future<?> closeSoon() {
        Future<?> deadline = channel.eventLoop().schedule(() -> channel.close(), REQUEST_SECONDS, TimeUnit.SECONDS);
        channel.closeFuture().addListener(closed -> deadline.cancel(false));
        return deadline;
    }

    private static final class Discarding extends SimpleChannelInboundHandler<ByteBuf> {
        @Override
        protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {}

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            context.close();
        }
    }

    /** The one thing that HTTP can do here is to link to this port's job. */
    private final class LinkRequest extends SimpleChannelInboundHandler<FullHttpRequest> {
        private final Future<?> deadline = closeSoon();

        @Override
        protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) {
            Place place = port.place().getNow(null);
            if (place != null
                    && place.isIn(Home.Kind.EMBEDDED)
                    && services.embedded.takeLink(place.job().name(), request, channel)) {
                deadline.cancel(false);
                port.letGo(channel);
                services.registrations.stopMirroring(place);
            } else {
                ByteBuf hint = Unpooled.copiedBuffer(
                        "This port is a PyTorch job's store, which `muster run` holds.\n", StandardCharsets.US_ASCII);
                context.writeAndFlush(
                                new DefaultFullHttpResponse(HttpVersion.HTTP_1_0, HttpResponseStatus.NOT_FOUND, hint))
                        .addListener(ChannelFutureListener.CLOSE);
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            context.close();
        }
    }
}
