package dev.muster.internal.cli;

import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.HistoryFile;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.cluster.ClusterSettings;
import dev.muster.internal.host.cluster.Member;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.tls.ServerTls;
import dev.muster.internal.net.tls.TlsIdentity;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.transport.LinuxHost;
import dev.muster.internal.net.transport.PortException;
import dev.muster.internal.net.transport.Transport;
import dev.muster.internal.net.webhook.Webhook;
import dev.muster.internal.web.http.AdminServer;
import dev.muster.internal.web.http.AdminSettings;
import dev.muster.internal.web.monitor.Notifications;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** Assembles the server, and runs it until it is told to stop. */
@Command(
        name = "serve",
        mixinStandardHelpOptions = true,
        description = {
            "Start a server for MASTER_ADDR to point to. `muster` alone does the same.",
            "",
            "  muster serve",
            "  muster serve --allow private --history-file history.jsonl"
        },
        footer = {
            "Each flag has a variable, such as MUSTER_ADMIN_PORT for --admin-port. The flag wins.",
            "Durations read 500ms, 3s, 2m or 1h30m. Sizes read 64KiB, 64MiB or 2Gi."
        })
final class ServeCommand implements Callable<Integer> {
    private static final long DRAIN_POLL_MILLIS = 50;
    private static final long CLOSE_WITHIN_SECONDS = 5;

    @Spec
    @SuppressWarnings("NullAway.Init") // Picocli sets it.
    CommandSpec spec;

    @Mixin
    StoreOptions options = new StoreOptions();

    @Option(
            names = "--admin-port",
            paramLabel = "PORT",
            converter = Flags.Port.class,
            description = "The HTTP port for the status page, API and metrics. Default: 29580.")
    int adminPort = AdminSettings.USUAL_PORT;

    @Option(
            names = "--admin-bind",
            paramLabel = "ADDRESS",
            converter = Flags.Address.class,
            description = "The address of the admin port. Default: as --bind.")
    @Nullable
    InetAddress adminBind;

    @Option(
            names = "--admin-token-file",
            paramLabel = "FILE",
            description = "Holds the token that lets other hosts and users read, reset and lease. Default: none.")
    @Nullable
    Path adminTokenFile;

    @Option(
            names = "--admin-hosts",
            paramLabel = "NAME",
            split = ",",
            description =
                    "Host names by which browsers may open the status page, besides localhost and IP addresses. Default: none.")
    List<String> adminHosts = new ArrayList<>();

    @Mixin
    TlsOptions tls = new TlsOptions();

    @Mixin
    ClusterOptions cluster = new ClusterOptions();

    @Option(
            names = "--history-file",
            paramLabel = "FILE",
            description =
                    "Keep the history of ended runs in this file, so that it outlives the server. Default: in memory only.")
    @Nullable
    Path historyFile;

    @Option(
            names = "--notify",
            paramLabel = "URL",
            converter = Flags.Url.class,
            description =
                    "POST each job's failures, hangs and restarts here as JSON, such as to a chat webhook. Default: none.")
    Webhook.@Nullable Address notify;

    @Option(
            names = "--stacks",
            paramLabel = "on|off",
            description = "With off, take no file, line or function of any job's code. Default: on.")
    Flags.Switch stacks = Flags.Switch.ON;

    @Option(
            names = "--job-labels",
            paramLabel = "N",
            converter = Flags.CountOrZero.class,
            description =
                    "Give up to this many jobs metrics under their own name, for their trouble and their pace. Default: 0.")
    int jobLabels;

    @Option(
            names = "--drain",
            paramLabel = "DURATION",
            description = "After SIGTERM, let running jobs finish for up to this long. Default: 0.")
    Duration drain = Duration.ZERO;

    @Option(
            names = "--drain-idle",
            paramLabel = "DURATION",
            description = "Stop before --drain is over once no job has been connected for this long. Default: 30s.")
    Duration drainIdle = Duration.ofSeconds(30);

    @Option(
            names = "--log-format",
            paramLabel = "text|json",
            description = "How logs are written to standard error. Default: text.")
    Logging.Format logFormat = Logging.Format.TEXT;

    @Option(names = "--log-level", paramLabel = "LEVEL", description = "debug, info, warn or error. Default: info.")
    Logging.Threshold logLevel = Logging.Threshold.INFO;

    @Override
    public Integer call() throws InterruptedException {
        try {
            serve();
        } catch (IllegalArgumentException e) {
            System.err.println("muster: " + e.getMessage());
            return CommandLine.ExitCode.USAGE;
        } catch (PortException | IOException e) {
            System.err.println("muster: " + e.getMessage());
            return CommandLine.ExitCode.SOFTWARE;
        }
        // Only a signal ends the server.
        new CountDownLatch(1).await();
        return CommandLine.ExitCode.OK;
    }

    private void serve() throws PortException, IOException, InterruptedException {
        Logging.start(logFormat, logLevel);
        StrayVariables.forServer(System.getenv(), spec, Main::allCommands)
                .forEach(warning -> log().warn("{}", warning));
        ServerSettings settings = options.toSettings(Runtime.getRuntime().maxMemory());
        InetAddress adminAddress = adminBind != null ? adminBind : settings.bind();
        Token token = adminTokenFile == null ? null : Token.read(adminTokenFile);
        TlsIdentity identity = tls.readIdentity();
        ServerTls adminTls = tls.forAdminPort(identity);
        Token linkToken = tls.readLinkToken();
        ClusterSettings durable = cluster.toSettings(settings.bind(), identity, options.stallAfter);
        List<String> warnings = tls.warnings(identity, settings, !cluster.peers.isEmpty());
        History history = new History();
        // A data folder has a history of its own, into which the file's is merged later.
        HistoryFile saved =
                historyFile == null ? null : HistoryFile.open(historyFile, durable == null ? history : new History());
        Stores stores = new Stores(settings);
        Member member = durable == null ? null : new Member(durable, stores, history, ServeCommand::die);
        Webhook webhook = notify == null ? null : new Webhook(notify, line -> log().warn("{}", line));
        CompletableFuture<String> statusPage = new CompletableFuture<>();
        AdminServer admin = AdminServer.bind(
                stores,
                new AdminSettings(
                        adminAddress,
                        adminPort,
                        DockerHost.find().map(settings.allowed()::naming).orElse(settings.allowed()),
                        token,
                        adminHosts,
                        options.stallAfter,
                        Main.version(),
                        history,
                        webhook == null ? Notifications.OFF : new Notifications(webhook::post, statusPage::join),
                        stacks == Flags.Switch.ON,
                        jobLabels,
                        adminTls,
                        linkToken,
                        member));
        int boundAdminPort = admin.port();
        statusPage.complete(
                webhook == null
                        ? ""
                        : Banner.pageForOthers(adminHosts, adminAddress, boundAdminPort, identity != null));
        stores.pointHttpTo(boundAdminPort);
        // The last step that can fail. PyTorch retries a refused connection, but not one that was taken and dropped.
        stores.open();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(stores, admin, saved, member, webhook), "shutdown"));
        if (member != null) {
            Optional.ofNullable(member.volumeWarning()).ifPresent(warnings::add);
            member.start(boundAdminPort, saved);
        }
        // Only now, so that nobody is told "ready", or given a lease, by a server that then fails to start.
        admin.serve();

        HeapTrimmer.start(() -> stores.hasClients() || (member != null && member.hasJobs()));
        int port = stores.defaultStore().port();
        log().info(
                        "Muster {} serves {} with {}; admin port {}{}",
                        Main.version(),
                        settings.hasPort() ? "port " + port : "no store port (--port off)",
                        Transport.name(),
                        boundAdminPort,
                        identity == null ? "" : ", with TLS");
        warnings.forEach(warning -> log().warn("{}", warning));
        if (options.worldSize != null) {
            warnIfTooSmall(options.worldSize, settings, stores);
        }
        System.out.print(Banner.of(settings.bind(), port, adminAddress, boundAdminPort, identity != null));
        System.out.flush();
    }

    private static void warnIfTooSmall(int worldSize, ServerSettings settings, Stores stores) {
        WorldSizeWarnings.Room room = new WorldSizeWarnings.Room(
                stores.descriptorsForConnections(),
                settings.maxConnections(),
                Math.min(settings.maxBytes(), settings.maxStoreBytes()),
                LinuxHost.backlogLimit().orElse(Long.MAX_VALUE));
        WorldSizeWarnings.of(worldSize, room).forEach(warning -> log().warn("{}", warning));
    }

    private void stop(
            Stores stores,
            AdminServer admin,
            @Nullable HistoryFile saved,
            @Nullable Member member,
            @Nullable Webhook webhook) {
        stores.beginDraining();
        if (member != null) {
            member.handOver();
        }
        Drain draining = new Drain(Clock.nowMillis(), drain, drainIdle);
        BooleanSupplier isOver = () -> draining.isOver(Clock.nowMillis(), stores.lastClientMillis());
        if (!isOver.getAsBoolean()) {
            log().info(
                            "stopping: waiting up to {} s for running jobs to finish, and {} s after the last connection",
                            drain.toSeconds(),
                            drainIdle.toSeconds());
        }
        while (!isOver.getAsBoolean()) {
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(DRAIN_POLL_MILLIS));
        }
        log().info("stopping{}", stores.hasClients() ? ": closing the connections of running jobs" : "");
        // On a thread of its own, as a log that nobody reads would hold it up for ever.
        CompletableFuture.runAsync(
                        () -> {
                            admin.close();
                            stores.close();
                            admin.finishHistory();
                            if (saved != null) {
                                saved.close();
                            }
                            if (member != null) {
                                member.close();
                            }
                            if (webhook != null) {
                                webhook.close();
                            }
                            Logging.stop();
                        },
                        task -> new Thread(task, "close").start())
                .completeOnTimeout(null, CLOSE_WITHIN_SECONDS, TimeUnit.SECONDS)
                .join();
        // An orderly stop is a success, though Java would report the signal.
        Runtime.getRuntime().halt(CommandLine.ExitCode.OK);
    }

    /** Halts at once, as in a crash, which the data folder is built to survive. An orderly stop would write to it. */
    private static synchronized void die(String why) {
        Logging.stop();
        System.err.println("muster: " + why);
        Runtime.getRuntime().halt(CommandLine.ExitCode.SOFTWARE);
    }

    /** Not a constant, so that the other subcommands and {@code --help} do not start Logback. */
    private static Logger log() {
        return LoggerFactory.getLogger(ServeCommand.class);
    }
}
