package dev.muster.internal.agent;

import dev.muster.internal.diagnosis.Phrases;
import dev.muster.internal.link.Frame;
import dev.muster.internal.process.Supervisor;
import dev.muster.internal.server.ServerSettings;
import dev.muster.internal.transport.Transport;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.channel.epoll.Epoll;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Joins the command's hooks to their servers, on a loop of its own. Its methods block, and are for the main thread. */
final class Switchboard {
    /** Ranks that notice the failure by themselves get to print their own error. */
    private static final long STOP_AFTER_SECONDS = 2;

    private static final long LEAVE_MILLIS = 1000;

    private final EventLoop loop = Transport.newGroup("agent").next();
    private final Destinations destinations;
    private final Journal journal;
    private final Console console;
    private final Links links;
    private final Channel socket;
    private @Nullable Hooks hooks;

    /** Throws unless the server takes a link of the job. */
    Switchboard(
            Node node,
            AgentSettings settings,
            ServerSettings embedded,
            String version,
            Journal journal,
            Console console)
            throws AgentException {
        if (!Epoll.isAvailable()) {
            throw new AgentException("cannot load the native code that run needs: " + Epoll.unavailabilityCause());
        }
        this.destinations = new Destinations(node, !settings.servers().isEmpty(), settings.job());
        List<InetSocketAddress> servers =
                settings.servers().isEmpty() ? List.of(EmbeddedServer.start(embedded, version)) : settings.servers();
        this.journal = journal;
        this.console = console;
        Duration stallAfter = settings.stallAfter();
        Frame.Hello hello = new Frame.Hello(node.host(), stallAfter == null ? -1 : stallAfter.toMillis(), true);
        LinkCredentials credentials =
                settings.servers().isEmpty() ? LinkCredentials.NONE : LinkCredentials.read(settings.security());
        links = new Links(new Dialer(loop, servers, credentials), credentials, hello, settings, journal, console);
        try {
            console.say("status page at "
                    + credentials.statusPage(
                            start(() -> links.of(destinations.ownJob())).join().server()));
        } catch (CompletionException e) {
            throw new AgentException(
                    String.valueOf(Objects.requireNonNull(e.getCause()).getMessage()));
        }
        socket = HookSocket.listen(
                loop, socketName(node), call -> Objects.requireNonNull(hooks).handle(call));
    }

    static String socketName(Node node) {
        return "muster-" + node.commandId();
    }

    void serve(Supervisor supervisor, AgentSettings settings) {
        loop.execute(() -> {
            Declarations declarations =
                    new Declarations(loop, destinations, links, supervisor, journal, console, settings.hangDetection());
            links.heed(supervisor::wasAskedToStop);
            hooks = new Hooks(supervisor, declarations, links, journal, console);
            if (settings.onFailure() == AgentSettings.OnFailure.STOP) {
                links.onFailure((link, run) ->
                        loop.schedule(() -> stopRanks(supervisor, link, run), STOP_AFTER_SECONDS, TimeUnit.SECONDS));
            }
            socket.config().setAutoRead(true);
        });
    }

    List<Long> ranks() {
        return CompletableFuture.supplyAsync(() -> Objects.requireNonNull(hooks).ranks(), loop)
                .join();
    }

    /** Whether this rank stands still in a collective of a run that has lost a rank. */
    boolean waitsForLostPeer(long pid) {
        return CompletableFuture.supplyAsync(() -> Objects.requireNonNull(hooks).waitsForLostPeer(pid), loop)
                .join();
    }

    /** Unless a rank or launcher lives, takes no more: one that comes later uses PyTorch's own store. */
    boolean closeIfIdle() {
        return CompletableFuture.supplyAsync(
                        () -> {
                            boolean isIdle = !Objects.requireNonNull(hooks).hasRankOrLauncher();
                            if (isIdle) {
                                socket.close();
                            }
                            return isIdle;
                        },
                        loop)
                .join();
    }

    /** Ranks that died before the command are judged first, as they were not stopped. */
    void commandEnded() {
        afterPendingInput(() -> Objects.requireNonNull(hooks).commandEnded());
    }

    /** Gives up every declaration, and waits for the journal to be complete. */
    void finish(int exitStatus, boolean wasStopped) {
        afterPendingInput(() -> Objects.requireNonNull(hooks).forgetAll());
        // The other nodes may need these ranks' last writes, so this waits for a server that is away.
        start(links::catchUp).join();
        if (exitStatus != 0) {
            start(() -> links.commandFailed(
                            exitStatus,
                            wasStopped,
                            Objects.requireNonNull(hooks).firstLastWords()))
                    .join();
        }
        start(links::leave)
                .completeOnTimeout(null, LEAVE_MILLIS, TimeUnit.MILLISECONDS)
                .join();
    }

    private void stopRanks(Supervisor supervisor, Uplink link, long run) {
        List<Long> pids = Objects.requireNonNull(hooks).markRanksStopped(link, run);
        if (!pids.isEmpty()) {
            console.say("run " + run + " has failed, so --on-failure stop ends its "
                    + Phrases.count(pids.size(), "rank") + " here.");
            new Thread(() -> supervisor.end(pids), "stop").start();
        }
    }

    private void afterPendingInput(Runnable task) {
        CompletableFuture.runAsync(task, later -> Loops.afterPendingInput(loop, later))
                .join();
    }

    private <T> CompletableFuture<T> start(Supplier<CompletableFuture<T>> work) {
        return CompletableFuture.supplyAsync(work, loop).thenCompose(result -> result);
    }
}
