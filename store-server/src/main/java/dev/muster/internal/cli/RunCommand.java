package dev.muster.internal.cli;

import dev.muster.internal.cli.client.HistoryFolderFlag;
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
import picocli.CommandLine.Mixin;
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
        customSynopsis = "muster run [OPTIONS] -- COMMAND...",
        description = {
            "Run your job, and say why it hangs or fails. Put this before your command, on each node. It needs no server and no change to your script.",
            "",
            "  muster run -- torchrun --nproc_per_node=8 train.py",
            "  muster run --hang-timeout 8m --restarts 3 -- python train.py"
        },
        footer = {
            "Each flag has a variable, such as MUSTER_HANG_TIMEOUT for --hang-timeout. The flag wins.",
            "Exit status: the command's own; 124 after --hang-timeout; 125 to 127 if it could not be started."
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
                    "Show the job on this server, and keep its history there. For a cluster, list the members. Default: no server.")
    List<ServerAddress> servers = new ArrayList<>();

    @Option(
            names = "--job",
            paramLabel = "NAME",
            converter = Job.class,
            description =
                    "The job's name. Give every node the same. Default: the scheduler's job id, or else a made-up name.")
    @Nullable
    String job;

    @Option(
            names = "--report",
            paramLabel = "FILE",
            description = "At the end, write the runs, findings and cause to this file as JSON.")
    @Nullable
    Path report;

    @Mixin
    HistoryFolderFlag history = new HistoryFolderFlag();

    @Option(
            names = "--stall-after",
            paramLabel = "DURATION",
            description = "Say who is stuck once ranks have waited for this long. Default: the server's, or 30s.")
    @Nullable
    Duration stallAfter;

    @Option(
            names = "--on-failure",
            paramLabel = "wait|stop",
            description =
                    "With stop, end this node's ranks as soon as their run has failed on any node. Default: wait.")
    AgentSettings.OnFailure onFailure = AgentSettings.OnFailure.WAIT;

    @Option(
            names = "--hang-timeout",
            converter = Flags.DurationOrNever.class,
            paramLabel = "DURATION",
            description =
                    "End a run that has hung for this long, at least 2s. Unless something restarts it, the exit status is 124. Default: never.")
    Duration hangTimeout = Duration.ZERO;

    @Option(
            names = "--restarts",
            paramLabel = "N",
            converter = Flags.CountOrZero.class,
            description =
                    "After a failure, start the command again on all its nodes, up to N times. MUSTER_ATTEMPT counts the attempts from 0. Default: 0.")
    int restarts;

    @Option(
            names = "--notify",
            paramLabel = "URL",
            converter = Flags.Url.class,
            description = "Post each failure, hang and restart to this URL as JSON, such as to a chat's webhook.")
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
            description = "Do not end the ranks, launchers and data loaders that the command leaves behind.")
    boolean keepLeftovers;

    @Option(
            names = "--kill-after",
            paramLabel = "DURATION",
            description = "How long a rank may take to save and exit after SIGTERM. Default: 5m.")
    Duration killAfter = Duration.ofMinutes(5);

    @Option(
            names = "--allow",
            paramLabel = "CIDR",
            split = ",",
            converter = Flags.Range.class,
            description =
                    "Which addresses may connect to the job's MASTER_PORT. Default: loopback, private and link-local ranges, 100.64.0.0/10 and this host's subnets.")
    List<AllowList> allow = new ArrayList<>();

    @Option(
            names = "--hook",
            paramLabel = "on|off|force",
            description =
                    "With off, load nothing into Python, and leave PyTorch alone. With force, try a PyTorch release that Muster does not know. Default: on.")
    AgentSettings.Hook hook = AgentSettings.Hook.ON;

    @Option(
            names = "--hang-detection",
            paramLabel = "on|off",
            description =
                    "With off, start no thread in the ranks. Muster then sees no hang in a collective, no stack and no GPU. Default: on.")
    Flags.Switch hangDetection = Flags.Switch.ON;

    @Option(
            names = "--stacks",
            paramLabel = "on|off",
            description = "With off, never show or send the files, lines and functions of your code. Default: on.")
    Flags.Switch stacks = Flags.Switch.ON;

    @Option(
            names = "--give-up-after",
            paramLabel = "DURATION",
            description = "How long to wait for a server or a node that is out of reach. Default: 10m.")
    Duration giveUpAfter = Duration.ofMinutes(10);

    @Option(
            names = "--tls-ca",
            paramLabel = "FILE",
            description =
                    "Connect to the server over TLS, and trust this CA. Default: no TLS, or for an https:// server the CAs that Java trusts.")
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
            description = "Holds the same token as the server's --link-token-file.")
    @Nullable
    Path linkTokenFile;

    @Parameters(arity = "1..*", paramLabel = "COMMAND", description = "The command and its arguments.")
    List<String> command = List.of();

    /** The agent prints them, as a full pipe must not keep the command from starting. */
    final List<String> warnings = new ArrayList<>();

    @Override
    public Integer call() throws InterruptedException, SocketException {
        AgentSettings.Recovery recovery = recovery();
        warnOfLateFlags();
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
                        servers.isEmpty() ? history.folder() : null,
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

    /** Without the {@code --}, its user may not know where Muster's flags end. */
    private void warnOfLateFlags() {
        if (!spec.commandLine().getParseResult().originalArgs().contains("--")) {
            command.stream()
                    .map(word -> word.replaceFirst("(?s)=.*", ""))
                    .filter(List.of("--hang-timeout", "--restarts", "--notify", "--stall-after")::contains)
                    .distinct()
                    .forEach(flag -> warnings.add(flag + " comes after the command, so it goes to the command. If it is"
                            + " meant for Muster, put it first: muster run " + flag + " ... -- COMMAND"));
        }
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
                throw new TypeConversionException(
                        "'" + text + "' cannot name a job, as that is the name of the job on a server's --port");
            }
            return text.strip();
        }
    }
}
