package dev.muster.internal.agent;

import dev.muster.internal.declared.Declaration;
import dev.muster.internal.declared.Declaration.Role;
import dev.muster.internal.declared.Exit;
import dev.muster.internal.declared.Statement;
import dev.muster.internal.positions.RankId;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoop;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One declaration on its node, with the loopback port that is that worker's alone. */
final class Ticket {
    private final Uplink link;
    private final Declaration declaration;
    private final CompletableFuture<Boolean> taken = new CompletableFuture<>();
    private final CompletableFuture<Boolean> ready = new CompletableFuture<>();
    private @Nullable Channel listener;
    private int id;
    private long run;
    private int streams;
    private boolean used;
    private boolean raised;
    private boolean left;
    private boolean released;
    private String refusal = "";

    Ticket(Uplink link, Declaration declaration) {
        this.link = link;
        this.declaration = declaration;
    }

    /** Declares, and opens the port unless the rank has a store of its own. Completes with whether the store has taken it; if not, see {@link #refusal}. */
    CompletableFuture<Boolean> declare(EventLoop loop) {
        id = link.declare(this, declaration);
        if (hasOwnStore()) {
            if (link.loss() != null) {
                turnedAway(link.loss());
            }
            return taken;
        }
        ChannelFuture binding = new ServerBootstrap()
                .group(loop)
                .channel(EpollServerSocketChannel.class)
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        accept(channel);
                    }
                })
                .bind(NetUtil.LOCALHOST4, 0);
        listener = binding.channel();
        CompletableFuture<Boolean> bound = new CompletableFuture<>();
        binding.addListener(done -> {
            if (!done.isSuccess()) {
                turnedAway("`muster run` cannot open a port on loopback: "
                        + done.cause().getMessage());
            } else if (link.loss() != null) {
                turnedAway(link.loss());
            }
            bound.complete(done.isSuccess());
        });
        return bound.thenCombine(taken, (isBound, isTaken) -> isBound && isTaken && !released);
    }

    Uplink link() {
        return link;
    }

    Declaration declaration() {
        return declaration;
    }

    boolean hasOwnStore() {
        return declaration.hosting() == Declaration.Hosting.OWN_STORE;
    }

    RankId rankId() {
        return new RankId(run, declaration.rank());
    }

    int port() {
        return ((InetSocketAddress) Objects.requireNonNull(listener).localAddress()).getPort();
    }

    /** Zero unless it is a rank. */
    long run() {
        return run;
    }

    /** Empty if it was merely declined. */
    String refusal() {
        return refusal;
    }

    /** Completes with false if the rank is cut off while it waits for its peers. */
    CompletableFuture<Boolean> ready() {
        return ready;
    }

    boolean isInRun() {
        return run != 0 && !left;
    }

    boolean isWaiting() {
        return !left && !ready.isDone();
    }

    boolean wasLastSeenStalled() {
        return link.lookout().wasLastSeenStalled(this);
    }

    /** Whether an error came as or after it destroyed its group, which may yet prove harmless. */
    boolean hasRaised() {
        return raised;
    }

    /** Whether its process has let go of the store. */
    boolean isSpent() {
        return released || (streams == 0 && (used || left));
    }

    void seated(long itsRun) {
        run = itsRun;
        taken.complete(true);
    }

    void letIn() {
        taken.complete(true);
        ready.complete(true);
    }

    void cutOff() {
        ready.complete(false);
    }

    void turnedAway(String why) {
        refusal = why;
        release();
    }

    void raise(String error) {
        if (run != 0 && !raised && !released) {
            raised = true;
            link.say(new Statement.Raised(id, error));
        }
    }

    /** Returns whether it was in a run, or on its way to one. */
    boolean leave(Exit how, String error) {
        if (left || declaration.role() != Role.RANK) {
            return false;
        }
        left = true;
        link.lookout().left(this);
        link.say(new Statement.Leave(id, how, error));
        return true;
    }

    void restartWorkers() {
        if (declaration.role() == Role.LAUNCHER && !released) {
            link.say(new Statement.Restart(id));
        }
    }

    /** Its open connections stay. */
    void release() {
        if (!released) {
            released = true;
            if (listener != null) {
                listener.close();
            }
            link.release(id);
            taken.complete(false);
            ready.complete(false);
        }
    }

    private void accept(Channel channel) {
        used = true;
        streams++;
        channel.pipeline().addLast(link.newStream(channel, id, () -> {
            // A rank stays declared, as it may be about to initialise again.
            if (--streams == 0 && declaration.role() != Role.RANK) {
                release();
            }
        }));
    }
}
