package dev.muster.internal.web.http;

import dev.muster.internal.host.Stores;
import dev.muster.internal.host.cluster.Member;
import dev.muster.internal.host.jobs.HostedLink;
import dev.muster.internal.host.shared.LeaseException;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.link.Survival;
import dev.muster.internal.net.transport.Transport;
import io.netty.channel.Channel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Turns an agent's request into a link of its job. */
final class LinkUpgrade {
    private final Stores stores;
    private final HostedLink.Questions questions;
    private final Duration stallAfter;
    private final @Nullable Member member;

    LinkUpgrade(Stores stores, HostedLink.Questions questions, Duration stallAfter, @Nullable Member member) {
        this.member = member;
        this.stallAfter = stallAfter;
        this.stores = stores;
        this.questions = questions;
    }

    /** If it returns, the channel is the job's. Call it on the channel's loop. */
    void take(Call call, Channel channel) throws ApiException {
        call.allowParameters("job");
        String offered = call.headers().get(HttpHeaderNames.UPGRADE, "");
        if (Arrays.stream(offered.split(",", -1)).map(String::strip).noneMatch(Link.PROTOCOL::equals)) {
            throw new ApiException(
                    HttpResponseStatus.UPGRADE_REQUIRED,
                    "link-version",
                    "This route is for `muster run`. The server speaks " + Link.PROTOCOL + ", and was offered "
                            + ApiException.quote(offered) + ". Upgrade whichever side is the older.");
        }
        // This throws if the peer has just gone, so it comes before the link is counted.
        Transport.keepAlive(channel, stores.deadAfter());
        String job = Objects.requireNonNullElse(call.parameter("job"), "");
        boolean isCurrent = Link.isCurrent(call.headers());
        Survival survival = survivalOf(isCurrent);
        HostedLink link;
        try {
            if (member != null) {
                requireLeader(member, job, isCurrent);
            }
            link = admit(job, call.peer(), survival);
        } catch (LeaseException e) {
            throw Routes.translate(e);
        }
        FullHttpResponse agreed =
                new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.SWITCHING_PROTOCOLS);
        agreed.headers()
                .set(HttpHeaderNames.CONNECTION, HttpHeaderValues.UPGRADE)
                .set(HttpHeaderNames.UPGRADE, Link.PROTOCOL)
                .set(Link.REVISION_HEADER, Link.REVISION);
        survival.addTo(agreed.headers());
        if (wantsLifeline(survival)) {
            agreed.headers().set(Link.LIFELINE_HEADER, true);
        }
        channel.config().setAutoRead(false);
        channel.writeAndFlush(agreed);
        Transport.removeAllButTls(channel);
        link.adopt(channel);
    }

    /** For the agent that this server is part of. Call it on their loop. */
    FramePipe takeInMemory(String job) throws LeaseException {
        return admit(job, new InetSocketAddress(NetUtil.LOCALHOST4, 0), Survival.NOTHING)
                .openInMemory();
    }

    /** An agent of the protocol's first revision knows only one kind of link. */
    private Survival survivalOf(boolean isCurrent) {
        if (member != null || !isCurrent) {
            return Survival.OUTAGES;
        }
        return stores.isInAgent() ? Survival.NOTHING : Survival.RESETS;
    }

    /** Without a data folder, the link's own close shows nearly every killed process, so a lifeline must not crowd out a link. */
    private boolean wantsLifeline(Survival survival) {
        return member != null || (survival == Survival.RESETS && stores.hasPlentyOfRoom());
    }

    private HostedLink admit(String job, InetSocketAddress peer, Survival survival) throws LeaseException {
        return stores.admitLink(new HostedLink.Request(job, peer, survival, questions), stallAfter);
    }

    private static void requireLeader(Member member, String job, boolean isCurrent)
            throws ApiException, LeaseException {
        String awaited = isCurrent ? member.upgradeAwaited() : null;
        if (!member.isLeading()) {
            String leader = member.leaderElsewhere();
            throw ApiException.notLeader(
                    leader != null
                            ? "the leader is at " + leader
                            : Objects.requireNonNullElse(member.whyNotReady(), "the leader is changing"),
                    leader);
        } else if (awaited != null) {
            // The agent then waits, as it does for a leader, and says why.
            throw ApiException.notLeader(awaited, null);
        } else if (member.leases().has(job)) {
            throw Stores.hasAPort(job);
        }
    }
}
