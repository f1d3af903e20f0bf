package dev.muster.internal.node;

import dev.muster.internal.explain.history.PrivateFiles;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.AgentSettings.Hook;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.hook.HookFiles;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.EmbeddedHost;
import dev.muster.internal.node.process.JobProcesses;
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
    private final AgentSettings settings;
    private final Console console = new Console(System.err::print);
    private final Node node;
    private final CommandReport report;

    private NodeAgent(AgentSettings settings, Node node) {
        this.settings = settings;
        this.node = node;
        this.report = new CommandReport(node.nameOfJob(settings.job()));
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
                            : new AgentLoop(node, settings, embedded, agent.report, agent.console));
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
        Supervisor supervisor = start(
                command,
                folder,
                leftovers.terms(),
                agentLoop != null && settings.hangDetection() ? agentLoop.sampleMillis() : 0);
        if (agentLoop != null) {
            agentLoop.serve(supervisor, settings, () -> restoreHook(folder));
        }
        Supervisor.Exit exit = supervisor.awaitExit();
        leftovers.seeOut(supervisor.job(), exit);
        if (agentLoop != null) {
            agentLoop.finish(exit);
        }
        console.say(agentLoop == null ? "no rank ever came: the hook is off." : report.summary(exit.status()));
        writeReport(exit.status());
        console.close();
        supervisor.exitAs(exit);
        return exit.status();
    }

    private Supervisor start(List<String> command, Path folder, JobProcesses.Terms terms, long sampleMillis)
            throws AgentException, StartException {
        Map<String, String> variables = new LinkedHashMap<>();
        variables.put("MUSTER_HOOK", settings.hook().name().toLowerCase(Locale.ROOT));
        String name = AgentLoop.socketName(node);
        variables.put("MUSTER_AGENT", name);
        Map<String, String> paths = Map.of();
        if (settings.hook() != Hook.OFF) {
            try {
                HookFiles.unpack(folder);
            } catch (IOException e) {
                throw noTemporaryFolder(e);
            }
            variables.put("MUSTER_WATCH_MILLIS", Long.toString(sampleMillis));
            paths = Map.of("PYTHONPATH", folder.toString());
        }
        return Supervisor.start(command, new Supervisor.Additions(variables, paths, name), folder, terms);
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
            HookFiles.restore(folder);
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
        console.close();
        writeReport(exitStatus);
        return exitStatus;
    }
}
