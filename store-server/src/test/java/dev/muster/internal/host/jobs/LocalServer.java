package dev.muster.internal.host.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.tls.ServerTls;
import dev.muster.internal.net.transport.PortException;
import dev.muster.internal.web.http.AdminServer;
import dev.muster.internal.web.http.AdminSettings;
import dev.muster.internal.web.monitor.Notifications;
import dev.muster.protocol.RequestDecoder;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;

/** A real server in this process, on loopback. It closes the agents that it has handed out, and must log no exception. */
public final class LocalServer implements AutoCloseable {
    static final Duration PATIENCE = Duration.ofSeconds(60);

    private static final Logger ROOT = (Logger) LoggerFactory.getLogger(Logger.ROOT_LOGGER_NAME);

    public final Stores stores;
    private final ListAppender<ILoggingEvent> log = new ListAppender<>();
    private final AdminServer admin;
    private final List<BareAgent> agents = new ArrayList<>();

    public LocalServer() throws PortException {
        this(null, null);
    }

    /** With a loop for each core, as a server that leases ports has. */
    static LocalServer onManyLoops(int maxJobs) throws PortException {
        return new LocalServer(
                1000, maxJobs, 64 << 20, "127.0.0.1", null, null, new ServerSettings.Leasing(1, 1, PATIENCE, 1));
    }

    /** Either may be null. */
    public LocalServer(ServerTls tls, Token linkToken) throws PortException {
        this(1000, 100, 64 << 20, "127.0.0.1", tls, linkToken, null);
    }

    LocalServer(int maxConnections, int maxJobs, long maxStoreBytes, String allow) throws PortException {
        this(maxConnections, maxJobs, maxStoreBytes, allow, null, null, null);
    }

    private LocalServer(
            int maxConnections,
            int maxJobs,
            long maxStoreBytes,
            String allow,
            ServerTls tls,
            Token linkToken,
            ServerSettings.Leasing leasing)
            throws PortException {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        AllowList allowed = new AllowList(List.of(AllowList.Range.parse(allow)));
        stores = new Stores(new ServerSettings(
                loopback,
                0,
                allowed,
                Duration.ofMinutes(10),
                new StoreSettings(true, null, 0, 0, List.of(), false, 16 << 20, 100, 100),
                new RequestDecoder.Limits(1024, 16 << 20, 1024),
                maxConnections,
                256 << 20,
                maxStoreBytes,
                maxJobs,
                leasing));
        admin = AdminServer.bind(
                stores,
                new AdminSettings(
                        loopback,
                        0,
                        allowed,
                        null,
                        List.of(),
                        Duration.ofHours(1),
                        "test",
                        new History(),
                        Notifications.OFF,
                        true,
                        0,
                        tls,
                        linkToken,
                        null));
        log.start();
        ROOT.addAppender(log);
        admin.serve();
    }

    public int adminPort() {
        return admin.port();
    }

    /** An agent whose link is open, and which has said hello. */
    public BareAgent agent(String job, String host) throws IOException {
        BareAgent agent = link(job);
        assertThat(agent.hello(host, -1)).isInstanceOf(Frame.Resumed.class);
        return agent;
    }

    /** The body of the answer. */
    public String call(String method, String path) throws IOException {
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), admin.port())) {
            socket.setSoTimeout((int) PATIENCE.toMillis());
            socket.getOutputStream()
                    .write((method + " " + path + " HTTP/1.0\r\n\r\n").getBytes(StandardCharsets.UTF_8));
            String answer = new String(socket.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
            assertThat(answer).startsWith("HTTP/1.1 200");
            return answer.substring(answer.indexOf("\r\n\r\n") + 4);
        }
    }

    BareAgent link(String job) throws IOException {
        BareAgent agent = connect();
        assertThat(agent.upgrade(job, Link.PROTOCOL)).startsWith("HTTP/1.1 101");
        return agent;
    }

    BareAgent connect() throws IOException {
        BareAgent agent = new BareAgent(admin.port());
        agents.add(agent);
        return agent;
    }

    /** For what the server does after a close, of which no peer is told. */
    static void await(Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (!condition.call()) {
            assertThat(deadline - System.nanoTime()).as("time left to wait").isPositive();
            Thread.sleep(5);
        }
    }

    @Override
    public void close() throws IOException {
        ROOT.detachAppender(log);
        for (BareAgent agent : agents) {
            agent.close();
        }
        admin.close();
        stores.close();
        assertThat(log.list).noneMatch(event -> event.getThrowableProxy() != null);
    }
}
