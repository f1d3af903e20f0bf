package dev.muster.internal.admin;

import dev.muster.internal.cluster.Member;
import dev.muster.internal.link.Link;
import dev.muster.internal.server.AgentEnd;
import dev.muster.internal.server.AgentLink;
import dev.muster.internal.server.JobStore;
import dev.muster.internal.server.LeaseException;
import dev.muster.internal.server.Stores;
import dev.muster.internal.transport.Transport;
import io.netty.channel.Channel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpVersion;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Turns an agent's request into a link of its job. */
final class LinkUpgrade {
    private final Stores stores;
    private final AgentEnd.Questions questions;
    private final Duration stallAfter;
    private final @Nullable Member member;

    LinkUpgrade(Stores stores, AgentEnd.Questions questions, Duration stallAfter, @Nullable Member member) {
        this.member = member;
        this.stallAfter = stallAfter;
        this.stores = stores;
        this.questions = questions;
    }

    /** If it returns, the channel is the job's. Call it on the channel's loop. */
    void take(Call call, Channel channel) throws ApiException {
        call.allowParameters("job");
        String offered = call.headers().get(HttpHeaderNames.UPGRADE, "");
        List<String> versions =
                Arrays.stream(offered.split(",", -1)).map(String::strip).toList();
        String version = member != null && versions.contains(Link.RESUMABLE_PROTOCOL)
                ? Link.RESUMABLE_PROTOCOL
                : Link.PROTOCOLS.stream().filter(versions::contains).findFirst().orElse(null);
        if (version == null) {
            throw new ApiException(
                    HttpResponseStatus.UPGRADE_REQUIRED,
                    "link-version",
                    "This route is for `muster run`. The server speaks " + String.join(" and ", Link.PROTOCOLS)
                            + ", and was offered " + ApiException.quote(offered)
                            + ". Upgrade whichever side is the older.");
        }
        // This throws if the peer has just gone, so it comes before the link is counted.
        Transport.keepAlive(channel, stores.deadAfter());
        Consumer<Channel> adopt;
        try {
            adopt = admit(Objects.requireNonNullElse(call.parameter("job"), ""), call.peer(), version);
        } catch (LeaseException e) {
            throw Routes.translate(e);
        }
        FullHttpResponse agreed =
                new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.SWITCHING_PROTOCOLS);
        agreed.headers()
                .set(HttpHeaderNames.CONNECTION, HttpHeaderValues.UPGRADE)
                .set(HttpHeaderNames.UPGRADE, version)
                .set(Link.HELD_PORTS_HEADER, 1);
        channel.config().setAutoRead(false);
        channel.writeAndFlush(agreed);
        Transport.removeAllButTls(channel);
        adopt.accept(channel);
    }

    private Consumer<Channel> admit(String name, InetSocketAddress peer, String version)
            throws LeaseException, ApiException {
        if (member == null || !version.equals(Link.RESUMABLE_PROTOCOL)) {
            JobStore job = stores.admitLink(name, peer);
            return channel -> job.adopt(
                    channel,
                    new AgentLink.Terms(questions, !version.equals(Link.FIRST_PROTOCOL), stallAfter.toMillis()));
        } else if (member.isLeading()) {
            return member.admitLink(name, peer, questions);
        }
        String leader = member.leaderElsewhere();
        throw ApiException.notLeader(
                leader != null
                        ? "the leader is at " + leader
                        : Objects.requireNonNullElse(member.whyNotReady(), "the leader is changing"),
                leader);
    }
}
