package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.net.transport.Transport;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * The agents of one job, without commands, for the warm-up, the rehearsal and the benchmark. Each has its own link, and serves ranks
 * as {@code muster run} does. They share one thread.
 */
public final class SimulatedAgents implements AutoCloseable {
    public static final int RANKS_PER_AGENT = 8;

    private static final String JOB = "simulated";
    private static final Duration PATIENCE = Duration.ofMinutes(2);
    private static final int MOST_DIALLING = 128;
    private static final int FIRST_PID = 1000;

    private final EventLoop loop;
    private final Console console = new Console(line -> {});
    private final CommandReport report = new CommandReport(JOB, Owner.UNKNOWN);
    private final AgentSettings settings;
    private final JobId job;
    private final Map<Integer, AgentLink> links = new HashMap<>();
    private final int size;

    public SimulatedAgents(List<InetSocketAddress> adminPorts, int ranks) {
        this(Transport.newGroup("agents").next(), adminPorts, ranks);
    }

    /** They run on the host's thread, and {@link #close} ends that. */
    public SimulatedAgents(MemoryHost host, int ranks) {
        this(host.loop(), Home.embedded(JOB, "node-0", "", host), List.of(), ranks);
    }

    private SimulatedAgents(EventLoop loop, List<InetSocketAddress> adminPorts, int ranks) {
        this(
                loop,
                Home.server(new Dialer(loop, adminPorts, LinkCredentials.NONE), LinkCredentials.NONE),
                adminPorts,
                ranks);
    }

    private SimulatedAgents(EventLoop loop, Home home, List<InetSocketAddress> adminPorts, int ranks) {
        this.loop = loop;
        size = ranks;
        job = new JobId(home, JOB);
        settings = new AgentSettings(
                adminPorts,
                JOB,
                null,
                null,
                null,
                AgentSettings.OnFailure.WAIT,
                AgentSettings.Hook.ON,
                false,
                PATIENCE,
                true,
                true,
                PATIENCE,
                AgentSettings.Recovery.OFF,
                Owner.UNKNOWN,
                AgentSettings.Security.NONE);
    }

    public int size() {
        return size;
    }

    public EventLoop loop() {
        return loop;
    }

    /** Starts the work on the agents' thread, and waits for it. */
    public <T> T await(Supplier<CompletableFuture<T>> work) throws IOException, InterruptedException {
        try {
            return CompletableFuture.supplyAsync(work, loop)
                    .thenCompose(Function.identity())
                    .get(PATIENCE.toSeconds(), TimeUnit.SECONDS);
        } catch (ExecutionException e) {
            throw new IOException(Objects.requireNonNull(e.getCause()).getMessage(), e);
        } catch (TimeoutException e) {
            throw new IOException("the agents had no answer in " + PATIENCE.toSeconds() + " s", e);
        }
    }

    public void link() throws IOException, InterruptedException {
        await(() -> CompletableFuture.allOf(
                IntStream.range(0, MOST_DIALLING).mapToObj(this::linkFrom).toArray(CompletableFuture[]::new)));
    }

    /** Declares every rank, and returns the loopback port of each once all may connect. */
    public List<InetSocketAddress> declareWithPorts() throws IOException, InterruptedException {
        List<CompletableFuture<Integer>> ports = new ArrayList<>();
        await(() -> {
            for (int rank = 0; rank < size; rank++) {
                Registration registration = registrationOf(rank);
                registration.declare();
                ports.add(registration.ready().thenCompose(ready -> {
                    requireReady(ready, registration);
                    return registration.openPort(loop);
                }));
            }
            return CompletableFuture.allOf(ports.toArray(CompletableFuture[]::new));
        });
        return ports.stream()
                .map(port -> new InetSocketAddress(NetUtil.LOCALHOST4, port.join()))
                .toList();
    }

    /** Declares a rank without a port. Completes once it may begin, and the channel is its connection. Call it on the loop. */
    public CompletableFuture<Void> declare(int rank, Channel connection) {
        Registration registration = registrationOf(rank);
        registration.declare();
        return registration.ready().thenAccept(ready -> {
            requireReady(ready, registration);
            registration.serve(connection);
        });
    }

    /** Links the agents, has every rank play a {@link StandInRank}, and leaves. */
    public void playJob() throws IOException, InterruptedException {
        link();
        await(() -> CompletableFuture.allOf(IntStream.range(0, size)
                .mapToObj(rank -> {
                    StandInRank connection = new StandInRank(loop, rank, size);
                    return declare(rank, connection).thenCompose(ready -> connection.play());
                })
                .toArray(CompletableFuture[]::new)));
        leave();
    }

    /** Says goodbye as agents do. Without that, the server finds lost workers when they are closed. */
    public void leave() throws IOException, InterruptedException {
        await(() -> CompletableFuture.allOf(
                links.values().stream().map(SimulatedAgents::leave).toArray(CompletableFuture[]::new)));
    }

    @Override
    public void close() {
        loop.shutdownGracefully(0, PATIENCE.toSeconds(), TimeUnit.SECONDS).awaitUninterruptibly();
    }

    private static CompletableFuture<Void> leave(AgentLink link) {
        link.registrations().forEach(Registration::release);
        return link.leave();
    }

    private CompletableFuture<Void> linkFrom(int agent) {
        if (agent * RANKS_PER_AGENT >= size) {
            return CompletableFuture.completedFuture(null);
        }
        return new Links(loop, "node-" + agent, "agent-" + agent, JOB, settings, report, console)
                .of(job)
                .thenCompose(link -> {
                    links.put(agent, link);
                    return linkFrom(agent + MOST_DIALLING);
                });
    }

    private Registration registrationOf(int rank) {
        return new Registration(
                Objects.requireNonNull(links.get(rank / RANKS_PER_AGENT)),
                new Declaration(
                        Declaration.Role.RANK,
                        new Declaration.Address("node-0:29500", ""),
                        rank == 0 ? Declaration.Hosting.HOSTS : Declaration.Hosting.NEEDS_HOST,
                        rank,
                        size,
                        1 + rank % RANKS_PER_AGENT,
                        FIRST_PID + rank,
                        false,
                        "privateuseone",
                        Declaration.Expectation.NONE));
    }

    private static void requireReady(boolean ready, Registration registration) {
        if (!ready) {
            throw new IllegalStateException(
                    "rank " + registration.declaration().rank() + " was not let in: " + registration.refusal());
        }
    }
}
