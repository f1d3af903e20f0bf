package dev.muster.internal.cli;

import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.core.text.StoreNames;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.net.webhook.Webhook;
import dev.muster.internal.node.NodeAgent;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.process.ProcessLimit;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;
import picocli.CommandLine.TypeConversionException;

/** The flags of {@code muster run}. */
@Command(
        name = "run",
        mixinStandardHelpOptions = true,
        sortOptions = false,
        customSynopsis = "muster run [OPTIONS] -- COMMAND...",
        description = "Run a command with its PyTorch ranks on Muster, and end those that a failure leaves behind.",
        footer = {
            "",
            "Each flag has a variable, such as MUSTER_ON_FAILURE for --on-failure; the flag wins.",
            "The exit status is the command's, 124 after --hang-timeout, or 125 to 127 if it could not be started."
        })
final class RunCommand implements Callable<Integer> {
    private static final Duration SHORTEST_HANG_TIMEOUT = Duration.ofSeconds(2);

    @Spec
    @SuppressWarnings("NullAway.Init") // Picocli sets it.
    CommandSpec spec;

    @Option(
            names = "--server",
            paramLabel = "HOST:ADMIN_PORT",
            split = ",",
            converter = Server.class,
            description =
                    "A shared server, or a cluster's members; of several, the first that answers. Default: a store inside this command.")
    List<ServerAddress> servers = new ArrayList<>();

    @Option(
            names = "--job",
            paramLabel = "NAME",
            converter = Job.class,
            description =
                    "The same on every node of a job. Default: the scheduler's job id, or else the rendezvous address.")
    @Nullable
    String job;

    @Option(
            names = "--report",
            paramLabel = "FILE",
            description = "Write the runs and findings here as JSON, at the end.")
    @Nullable
    Path report;

    @Option(
            names = "--stall-after",
            paramLabel = "DURATION",
            description = "When a wait becomes a finding. Default: the server's, or 30s.")
    @Nullable
    Duration stallAfter;

    @Option(
            names = "--on-failure",
            paramLabel = "wait|stop",
            description = "stop ends this node's ranks once their run has failed anywhere. Default: wait.")
    AgentSettings.OnFailure onFailure = AgentSettings.OnFailure.WAIT;

    @Option(
            names = "--hang-timeout",
            converter = Flags.DurationOrNever.class,
            paramLabel = "DURATION",
            description =
                    "End a run that has hung for this long. Unless something restarts it, the exit status is 124. Default: never.")
    Duration hangTimeout = Duration.ZERO;

    @Option(
            names = "--restarts",
            paramLabel = "N",
            converter = Flags.CountOrZero.class,
            description =
                    "Start the command again after a failure, on all its nodes together. It sees MUSTER_ATTEMPT, from 0. Default: 0.")
    int restarts;

    @Option(
            names = "--notify",
            paramLabel = "URL",
            converter = Flags.Url.class,
            description = "POST each failure, hang and restart here as JSON, such as to a chat webhook.")
    Webhook.@Nullable Address notify;

    @Option(
            names = "--owner",
            paramLabel = "USER",
            description = "Whose job it is. Default: the scheduler's user, or else the one who runs this.")
    @Nullable
    String owner;

    // Without the fallback, the flag would turn off what its variable turned on.
    @Option(
            names = "--keep-leftovers",
            fallbackValue = "true",
            description = "Do not end the ranks, launchers and loaders that the command leaves behind.")
    boolean keepLeftovers;

    @Option(
            names = "--kill-after",
            paramLabel = "DURATION",
            description = "How long a rank may take to end after SIGTERM. Default: 5m.")
    Duration killAfter = Duration.ofMinutes(5);

    @Option(
            names = "--allow",
            paramLabel = "CIDR",
            split = ",",
            converter = Flags.Range.class,
            description =
                    "Who may connect to a port that this command holds. Default: loopback, private and link-local ranges, 100.64.0.0/10 and this host's subnets.")
    List<AllowList> allow = new ArrayList<>();

    @Option(
            names = "--hook",
            paramLabel = "on|off|force",
            description = "off leaves PyTorch alone; force tries a release that Muster does not know. Default: on.")
    AgentSettings.Hook hook = AgentSettings.Hook.ON;

    @Option(
            names = "--hang-detection",
            paramLabel = "on|off",
            description =
                    "off starts no thread in the ranks, so stuck collectives, stacks and GPUs go unseen. Default: on.")
    Flags.Switch hangDetection = Flags.Switch.ON;

    @Option(
            names = "--stacks",
            paramLabel = "on|off",
            description = "off keeps the ranks' files, lines and functions from the server. Default: on.")
    Flags.Switch stacks = Flags.Switch.ON;

    @Option(
            names = "--give-up-after",
            paramLabel = "DURATION",
            description =
                    "How long ranks wait for a server that is out of reach, or for one with --data-dir to come back. Default: 10m.")
    Duration giveUpAfter = Duration.ofMinutes(10);

    @Option(
            names = "--tls-ca",
            paramLabel = "FILE",
            description =
                    "Link over TLS, and trust this CA. Default: no TLS, or for an https:// server the CAs that Java trusts.")
    @Nullable
    Path tlsAuthority;

    @Option(
            names = "--tls-cert",
            paramLabel = "FILE",
            description = "This node's certificate, for a server with --tls-client-ca.")
    @Nullable
    Path tlsCertificate;

    @Option(names = "--tls-key", paramLabel = "FILE", description = "The key of --tls-cert.")
    @Nullable
    Path tlsKey;

    @Option(
            names = "--link-token-file",
            paramLabel = "FILE",
            description = "Holds the token of the server's --link-token-file.")
    @Nullable
    Path linkTokenFile;

    @Parameters(arity = "1..*", paramLabel = "COMMAND", description = "The command and its arguments.")
    List<String> command = List.of();

    /** The agent prints them, as a full pipe must not keep the command from starting. */
    final List<String> warnings = new ArrayList<>();

    @Override
    public Integer call() throws InterruptedException, SocketException {
        AgentSettings.Recovery recovery = recovery();
        ProcessLimit.require();
        StoreOptions store = new StoreOptions();
        store.allow = allow;
        ServerSettings hostSettings = store.toSettings(Runtime.getRuntime().maxMemory());
        return NodeAgent.run(
                command,
                new AgentSettings(
                        servers.stream()
                                .map(server -> InetSocketAddress.createUnresolved(server.host(), server.port()))
                                .toList(),
                        job,
                        report,
                        stallAfter(),
                        onFailure,
                        hook,
                        keepLeftovers,
                        killAfter,
                        hangDetection == Flags.Switch.ON,
                        stacks == Flags.Switch.ON,
                        giveUpAfter,
                        recovery,
                        JobOwner.of(owner, System.getenv(), stacks == Flags.Switch.ON ? command : List.of()),
                        new AgentSettings.Security(
                                servers.stream().anyMatch(ServerAddress::https),
                                tlsAuthority,
                                tlsCertificate,
                                tlsKey,
                                linkTokenFile)),
                () -> EmbeddedServer.start(hostSettings, Main.version()),
                warnings);
    }

    /** A hang is explained well before it is ended. */
    private @Nullable Duration stallAfter() {
        return hangTimeout.isZero()
                ? stallAfter
                : Collections.min(List.of(
                        Objects.requireNonNullElse(stallAfter, EmbeddedServer.STALL_AFTER), hangTimeout.dividedBy(2)));
    }

    private AgentSettings.Recovery recovery() {
        boolean endsHangs = !hangTimeout.isZero();
        if (endsHangs && hangTimeout.compareTo(SHORTEST_HANG_TIMEOUT) < 0) {
            throw misuse("--hang-timeout must be at least 2s, or never");
        } else if (endsHangs && hangDetection == Flags.Switch.OFF) {
            throw misuse("--hang-timeout cannot see a hang with --hang-detection off");
        } else if (hook == AgentSettings.Hook.OFF && (endsHangs || restarts > 0 || notify != null)) {
            throw misuse("--hang-timeout, --restarts and --notify cannot see the job with --hook off");
        } else if (restarts > 0 && keepLeftovers) {
            throw misuse("--restarts has to end what an attempt leaves behind, so it cannot go with --keep-leftovers");
        }
        return new AgentSettings.Recovery(endsHangs ? hangTimeout : null, restarts, notify);
    }

    private ParameterException misuse(String why) {
        return new ParameterException(spec.commandLine(), why);
    }

    static final class Server implements ITypeConverter<ServerAddress> {
        @Override
        public ServerAddress convert(String text) {
            ServerAddress server =
                    text.isBlank() ? null : ServerAddress.parse(text, ServerAddress.adminPortIn(System.getenv()));
            if (server == null) {
                throw new TypeConversionException("'" + text + "' is not HOST:ADMIN_PORT, such as 10.0.0.5:29580");
            }
            return server;
        }
    }

    static final class Job implements ITypeConverter<String> {
        @Override
        public String convert(String text) {
            if (!StoreNames.PATTERN.matcher(text.strip()).matches()) {
                throw new TypeConversionException("'" + text + "' cannot name a job. A name is " + StoreNames.RULE);
            } else if (text.strip().equals(Stores.DEFAULT_NAME)) {
                throw new TypeConversionException("'" + text + "' cannot name a job, as the server's own store has it");
            }
            return text.strip();
        }
    }
}
