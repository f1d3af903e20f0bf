package dev.muster.internal.node;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.attempts.Notification;
import dev.muster.internal.explain.history.HistoryFolder;
import dev.muster.internal.explain.history.PrivateFiles;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.webhook.Webhook;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.AgentSettings.Hook;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.hook.HookFiles;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.EmbeddedHost;
import dev.muster.internal.node.process.StartException;
import dev.muster.internal.node.process.Supervisor;
import dev.muster.internal.node.rendezvous.Node;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The life of one {@code muster run}: link, start the command, wait, clean up, and report. */
public final class NodeAgent {
    /** So that a hang is ended soon after its deadline, and a rank that saves is told from one that is stuck. */
    private static final long RECOVERY_SAMPLE_MILLIS = 250;

    private final AgentSettings settings;
    private final Console console = new Console(System.err::print);
    private final Node node;
    private final CommandReport report;
    private final @Nullable Webhook webhook;

    private NodeAgent(AgentSettings settings, Node node) {
        this.settings = settings;
        this.node = node;
        this.report = new CommandReport(node.nameOfJob(settings.job()), settings.owner());
        Webhook.Address address = settings.recovery().webhook();
        this.webhook = address == null ? null : new Webhook(address, console::say);
    }

    /**
     * Returns an exit status only if the command could not be started. Otherwise the JVM ends as the command did.
     *
     * @param embedded used only if the hook is on
     * @param warnings lines to print first
     */
    public static int run(
            List<String> command, AgentSettings settings, EmbeddedHost.Starter embedded, List<String> warnings)
            throws InterruptedException {
        Node node;
        try {
            node = Node.here();
        } catch (IOException e) {
            System.err.println("muster: run needs Linux, with /proc mounted: cannot read " + e.getMessage());
            return StartException.OWN_FAILURE;
        }
        NodeAgent agent = new NodeAgent(settings, node);
        warnings.forEach(agent.console::say);
        try {
            agent.requireWritableReport();
            return agent.supervise(
                    command,
                    settings.hook() == Hook.OFF
                            ? null
                            : new AgentLoop(node, settings, embedded, agent.report, agent.console, agent.webhook));
        } catch (AgentException e) {
            return agent.giveUp(e, StartException.OWN_FAILURE);
        } catch (StartException e) {
            return agent.giveUp(e, e.exitStatus());
        }
    }

    private int supervise(List<String> command, @Nullable AgentLoop agentLoop)
            throws AgentException, StartException, InterruptedException {
        Leftovers leftovers = new Leftovers(settings, agentLoop, console);
        Path folder = temporaryFolder();
        long sampleMillis = agentLoop == null || !settings.hangDetection()
                ? 0
                : Math.min(
                        agentLoop.sampleMillis(), settings.recovery().acts() ? RECOVERY_SAMPLE_MILLIS : Long.MAX_VALUE);
        if (agentLoop != null) {
            unpackHook(folder);
        }
        Supervisor supervisor =
                Supervisor.start(command, additions(folder, sampleMillis, 0), folder, leftovers.terms());
        Supervisor.Exit exit;
        if (agentLoop == null) {
            exit = superviseWithoutHook(supervisor, leftovers);
        } else {
            agentLoop.serve(supervisor, settings, () -> restoreHook(folder));
            Restarts.Starter again = attempt -> {
                unpackHook(folder);
                agentLoop.beginAttempt();
                supervisor.startAgain(additions(folder, sampleMillis, attempt));
            };
            HistoryFolder history = settings.history();
            HistorySaver saver =
                    history == null ? null : HistorySaver.start(history, node, settings.owner(), agentLoop, console);
            exit = new Restarts(
                            new Attempt.Parts(settings, node.host(), supervisor, agentLoop, leftovers, report, console),
                            again)
                    .run();
            agentLoop.leave();
            if (saver != null) {
                saver.finish();
            }
            console.say(report.summary(exit.status()));
        }
        writeReport(exit.status());
        if (webhook != null) {
            webhook.close();
        }
        console.close();
        supervisor.exitAs(exit);
        return exit.status();
    }

    private Supervisor.Exit superviseWithoutHook(Supervisor supervisor, Leftovers leftovers)
            throws InterruptedException {
        long startedAtMillis = Clock.nowMillis();
        Supervisor.Exit exit = supervisor.awaitExit(() -> false).orElseThrow();
        report.endAttempt(0, startedAtMillis, Clock.nowMillis(), exit.status(), null);
        leftovers.end(supervisor.job(), leftovers.stayWith(supervisor.job(), exit));
        leftovers.nameTheRest(supervisor.job());
        console.say("no rank was watched, as the hook is off.");
        return exit;
    }

    private Supervisor.Additions additions(Path folder, long sampleMillis, int attempt) {
        Map<String, String> variables = new LinkedHashMap<>();
        variables.put("MUSTER_HOOK", settings.hook().name().toLowerCase(Locale.ROOT));
        String name = AgentLoop.socketName(node);
        variables.put("MUSTER_AGENT", name);
        variables.put("MUSTER_ATTEMPT", Integer.toString(attempt));
        if (settings.hook() == Hook.OFF) {
            return new Supervisor.Additions(variables, Map.of(), name);
        }
        variables.put("MUSTER_WATCH_MILLIS", Long.toString(sampleMillis));
        return new Supervisor.Additions(variables, Map.of("PYTHONPATH", folder.toString()), name);
    }

    private static void unpackHook(Path folder) throws AgentException {
        try {
            HookFiles.unpack(folder);
        } catch (IOException e) {
            throw noTemporaryFolder(e);
        }
    }

    private static Path temporaryFolder() throws AgentException {
        try {
            return Files.createTempDirectory("muster-run-").toAbsolutePath();
        } catch (IOException e) {
            throw noTemporaryFolder(e);
        }
    }

    private static AgentException noTemporaryFolder(IOException cause) {
        return new AgentException("cannot write a temporary folder (" + cause
                + "). Name another with -Djava.io.tmpdir in MUSTER_JAVA_OPTS.");
    }

    /** Unpacks the hook again, because a cleaner of temporary files may have removed it during a long job. */
    private void restoreHook(Path folder) {
        try {
            HookFiles.unpack(folder);
        } catch (IOException e) {
            console.sayOnce("the hook's files are gone, so the new workers are not watched: " + e);
        }
    }

    /** Checks {@code --report} before the command starts, so that a bad path is not found after a week's training. */
    private void requireWritableReport() throws AgentException {
        Path file = settings.report();
        if (file == null) {
            return;
        }
        Path folder = Objects.requireNonNullElse(file.toAbsolutePath().getParent(), file);
        if (Files.isDirectory(file)) {
            throw new AgentException("--report needs a file, and " + file + " is a folder");
        } else if (!Files.isDirectory(folder)) {
            throw new AgentException("cannot write --report " + file + ": there is no folder " + folder);
        } else if (!Files.isWritable(Files.exists(file) ? file : folder)) {
            throw new AgentException("cannot write --report " + file + ": permission denied");
        }
    }

    private void writeReport(int exitStatus) {
        Path file = settings.report();
        if (file == null) {
            return;
        }
        try (OutputStream out = Channels.newOutputStream(PrivateFiles.open(
                file, StandardOpenOption.CREATE, StandardOpenOption.TRUNCATE_EXISTING, StandardOpenOption.WRITE))) {
            out.write(report.report(exitStatus).getBytes(StandardCharsets.UTF_8));
        } catch (IOException e) {
            console.say("cannot write --report " + settings.report() + ": " + e);
        }
    }

    /** It leaves a report where it can, so that an earlier command's is not taken for this one's. */
    private int giveUp(Exception why, int exitStatus) throws InterruptedException {
        console.say(String.valueOf(why.getMessage()));
        if (webhook != null) {
            webhook.post(new Notification.Subject(report.job(), settings.owner(), "")
                    .tellOfFailure(
                            null,
                            "It could not be started on " + node.host() + ": "
                                    + Text.printable(String.valueOf(why.getMessage())),
                            Clock.nowMillis()));
            webhook.close();
        }
        console.close();
        writeReport(exitStatus);
        return exitStatus;
    }
}
