package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Declaration.Address;
import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.explain.positions.Contexts;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.Loops;
import dev.muster.internal.node.watch.Sample;
import dev.muster.internal.node.watch.WatchedRank;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoop;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One declaration on one link, with the loopback port that is that worker's alone. */
public final class Registration implements WatchedRank {
    private final AgentLink link;
    private final Declaration declaration;
    private final boolean isMirror;
    private final CompletableFuture<Boolean> taken = new CompletableFuture<>();
    private final CompletableFuture<Boolean> ready = new CompletableFuture<>();
    private final CompletableFuture<Void> firstConnectionClosed = new CompletableFuture<>();
    private @Nullable CompletableFuture<Integer> port;
    private @Nullable Channel listener;
    private @Nullable Registration mirror;
    private Runnable whenMirrorFails = () -> {};
    private Runnable whenSeated = () -> {};
    private int id;
    private long run;
    private int streams;
    private boolean used;
    private boolean hasWritten;
    private boolean raised;
    private boolean left;
    private boolean released;
    private String refusal = "";

    Registration(AgentLink link, Declaration declaration) {
        this(link, declaration, false);
    }

    private Registration(AgentLink link, Declaration declaration, boolean isMirror) {
        this.link = link;
        this.declaration = declaration;
        this.isMirror = isMirror;
    }

    void declare() {
        id = link.declare(this, declaration);
        String loss = link.loss();
        if (loss != null) {
            turnedAway(loss);
        }
    }

    /** From now on, all that it says and sends is repeated there. */
    void mirrorOn(AgentLink server, Address address, Runnable whenItFails) {
        Registration copy = new Registration(server, declaration.at(address), true);
        mirror = copy;
        whenMirrorFails = whenItFails;
        copy.declare();
        copy.taken.thenAccept(isTaken -> {
            if (!copy.refusal.isEmpty() && server.loss() == null) {
                whenItFails.run();
            }
        });
    }

    /** Completes with the port's number, or fails with an {@link AgentException}. */
    public CompletableFuture<Integer> openPort(EventLoop loop) {
        if (port != null) {
            return port;
        }
        CompletableFuture<Integer> opened = new CompletableFuture<>();
        port = opened;
        ChannelFuture binding = Loops.listener(loop)
                .channel(EpollServerSocketChannel.class)
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        serve(channel);
                    }
                })
                .bind(NetUtil.LOCALHOST4, 0);
        listener = binding.channel();
        binding.addListener(done -> {
            if (released) {
                binding.channel().close();
                opened.completeExceptionally(new AgentException(refusal));
            } else if (done.isSuccess()) {
                opened.complete(((InetSocketAddress) binding.channel().localAddress()).getPort());
            } else {
                opened.completeExceptionally(new AgentException("`muster run` cannot open a port on loopback: "
                        + done.cause().getMessage()));
            }
        });
        return opened;
    }

    /** Makes one of PyTorch's connections a stream of the link. */
    public void serve(Channel channel) {
        boolean isFirst = !used;
        used = true;
        streams++;
        if (mirror != null && !mirror.released) {
            channel.pipeline().addLast(new MirrorFeed(mirror.link, mirror.id, whenMirrorFails));
        }
        channel.pipeline().addLast(new ClientSocketHandler(channel, link, id, () -> {
            // A rank stays declared, as it may be about to initialise again. So do the clients of a port that is held.
            if (--streams == 0 && declaration.role() != Role.RANK && declaration.pid() != 0) {
                release();
            }
            if (isFirst) {
                firstConnectionClosed.complete(null);
            }
        }));
    }

    public AgentLink link() {
        return link;
    }

    public Declaration declaration() {
        return declaration;
    }

    boolean isMirror() {
        return isMirror;
    }

    public boolean hasOwnStore() {
        return declaration.hosting() == Hosting.OWN_STORE;
    }

    @Override
    public int pid() {
        return declaration.pid();
    }

    @Override
    public RankId rankId() {
        return new RankId(run, declaration.rank());
    }

    /** Zero unless it is a rank. */
    public long run() {
        return run;
    }

    /** Completes with whether the store has taken it; if not, see {@link #refusal}. */
    public CompletableFuture<Boolean> taken() {
        return taken;
    }

    /** Empty if it was merely declined. */
    public String refusal() {
        return refusal;
    }

    /** Completes with false if the rank is cut off while it waits for its peers. */
    public CompletableFuture<Boolean> ready() {
        return ready;
    }

    /** The first is that of the store itself. Any others are its clones'. */
    public CompletableFuture<Void> firstConnectionClosed() {
        return firstConnectionClosed;
    }

    public boolean isInRun() {
        return run != 0 && !left;
    }

    /** Whether it has changed anything in its store since the last call. */
    public boolean takeHasWritten() {
        boolean had = hasWritten;
        hasWritten = false;
        return had;
    }

    void noteWrite() {
        hasWritten = true;
    }

    public boolean wasLastSeenStalled() {
        return link.stalls().wasLastSeenStalled(this);
    }

    /** Whether an error came as or after it destroyed its group, which may yet prove harmless. */
    public boolean hasRaised() {
        return raised;
    }

    /** Whether its process has let go of the store. */
    public boolean isSpent() {
        return released || (streams == 0 && (used || left));
    }

    void seated(long itsRun) {
        run = itsRun;
        whenSeated.run();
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

    public void sampled(Sample sample, BooleanSupplier isWatched) {
        if (isInRun() && !raised) {
            link.stalls().sampled(this, sample, isWatched);
            link.paces().sampled(this, sample);
        }
        onMirror(copy -> copy.sampled(sample, isWatched));
    }

    /** It is leaving its group, or has crashed, and this is the last that was seen of it. */
    public void finished(Sample last) {
        if (isInRun() && !raised) {
            link.stalls().finished(this, last);
        }
        onMirror(copy -> copy.finished(last));
    }

    public void holds(int localRank, List<Contexts.Gpu> gpus) {
        Runnable tell = () -> link.send(new Frame.Gpus(new Contexts(rankId(), localRank, gpus)));
        if (run != 0) {
            tell.run();
        } else {
            // Nothing waits for a mirror's seat, and the rank will not say this again.
            whenSeated = tell;
        }
        onMirror(copy -> copy.holds(localRank, gpus));
    }

    public void raise(String error) {
        if (declaration.role() == Role.RANK && !raised && !released) {
            raised = true;
            stopWatching(Exit.CRASHED, error);
            link.say(new Statement.Raised(id, error));
            onMirror(copy -> copy.raise(error));
        }
    }

    /** Returns whether it was in a run, or on its way to one. */
    public boolean leave(Exit how, String error) {
        if (left || declaration.role() != Role.RANK) {
            return false;
        }
        left = true;
        stopWatching(how, error);
        link.say(new Statement.Leave(id, how, error));
        onMirror(copy -> copy.leave(how, error));
        return true;
    }

    void withdraw() {
        if (!released) {
            leave(Exit.WITHDRAWN, "");
            release();
        }
    }

    public void restartWorkers() {
        if (declaration.role() == Role.LAUNCHER && !released) {
            link.say(new Statement.Restart(id));
            onMirror(Registration::restartWorkers);
        }
    }

    /** Its open connections stay. */
    public void release() {
        if (!released) {
            released = true;
            if (listener != null) {
                listener.close();
            }
            link.release(id);
            onMirror(Registration::release);
            taken.complete(false);
            ready.complete(false);
        }
    }

    private void stopWatching(Exit how, String error) {
        link.stalls().left(this, how, error);
        link.paces().left(this);
    }

    private void onMirror(Consumer<Registration> action) {
        if (mirror != null && !mirror.released) {
            action.accept(mirror);
        }
    }
}
