package dev.muster.internal.cli;

import dev.muster.internal.cli.check.CheckCommand;
import dev.muster.internal.cli.client.ClusterCommand;
import dev.muster.internal.cli.client.ResetCommand;
import dev.muster.internal.cli.client.WaitCommand;
import dev.muster.internal.cli.env.EnvCommand;
import dev.muster.internal.cli.reap.ReapCommand;
import dev.muster.internal.cli.status.HistoryCommand;
import dev.muster.internal.cli.status.HostsCommand;
import dev.muster.internal.cli.status.StacksCommand;
import dev.muster.internal.cli.status.StatusCommand;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.net.transport.Transport;
import dev.muster.internal.node.common.Terminal;
import dev.muster.internal.node.process.Inheritance;
import dev.muster.internal.node.process.StartException;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;

/** The {@code muster} command. With no subcommand it serves. */
public final class Main {
    private Main() {}

    public static void main(String[] args) {
        if (isRun(args)) {
            Inheritance.note();
        }
        try {
            System.exit(load(args).execute(args));
        } catch (OutOfMemoryError e) {
            if (isRun(args)) {
                giveUpForLackOfRoom(e);
            }
            throw e;
        }
    }

    private static CommandLine load(String[] args) {
        // For channel ids that Muster never shows, Netty would look for a network card, and warn if there is none.
        System.getProperties().putIfAbsent("io.netty.machineId", "02:00:00:00:00:00");
        // Netty and Logback start while picocli reads the commands' annotations.
        boolean usesNetty = !needsSubcommands(args) || args[0].equals("serve") || isRun(args);
        CompletableFuture<?> loaded = usesNetty
                ? CompletableFuture.supplyAsync(Transport::name, task -> new Thread(task, "loading").start())
                : CompletableFuture.completedFuture(null);
        CommandLine muster = commandLine(args);
        loaded.join();
        return muster;
    }

    /** Java reports a limit on processes as a lack of memory. An orderly exit would need more threads. */
    private static void giveUpForLackOfRoom(OutOfMemoryError error) {
        System.err.println(
                String.valueOf(error.getMessage()).contains("thread")
                        ? "muster: cannot start a thread. Raise `ulimit -u`, or the container's limit on pids."
                        : "muster: out of memory. Raise -Xmx in MUSTER_JAVA_OPTS.");
        Runtime.getRuntime().halt(StartException.OWN_FAILURE);
    }

    static String version() {
        String version = Main.class.getPackage().getImplementationVersion();
        return version == null ? "development" : version;
    }

    static CommandLine commandLine(String... args) {
        // Reading every command's options would slow the start of a server, or of a job.
        CommandLine muster =
                new CommandLine(isRun(args) ? CommandSpec.create() : new ServeCommand()).setCommandName("muster");
        if (isRun(args)) {
            muster.addSubcommand(run());
        } else if (needsSubcommands(args)) {
            subcommands().forEach(muster::addSubcommand);
        }
        muster.getCommandSpec().version("muster " + version());
        muster.getSubcommands().values().forEach(sub -> sub.getCommandSpec().version("muster " + version()));
        Help.install(muster);
        return muster.setDefaultValueProvider(new Variables(System.getenv()))
                .registerConverter(Duration.class, Flags::duration)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setExpandAtFiles(false)
                .setOverwrittenOptionsAllowed(true)
                .setOut(new PrintWriter(System.out, true, StandardCharsets.UTF_8))
                .setColorScheme(CommandLine.Help.defaultColorScheme(
                        Terminal.OUT.hasColour() ? CommandLine.Help.Ansi.ON : CommandLine.Help.Ansi.OFF))
                .setUsageHelpAutoWidth(true)
                .setUsageHelpLongOptionsMaxWidth(34)
                .setParameterExceptionHandler(Main::explain)
                .setExecutionStrategy(Main::execute);
    }

    /** The server's flags, with every subcommand below them. */
    static CommandSpec allCommands() {
        return commandLine("--help").getCommandSpec();
    }

    private static int execute(ParseResult parsed) {
        ParseResult sub = parsed.subcommand();
        // The server puts such warnings in its log.
        if (sub != null && !(sub.commandSpec().userObject() instanceof ServeCommand)) {
            List<String> warnings =
                    StrayVariables.forSubcommand(System.getenv(), parsed.commandSpec(), Main::allCommands);
            if (sub.commandSpec().userObject() instanceof RunCommand run) {
                run.warnings.addAll(warnings);
            } else {
                warnings.forEach(warning -> System.err.println("muster: " + warning));
            }
        }
        return new CommandLine.RunLast().execute(parsed);
    }

    private static List<Object> subcommands() {
        return List.of(
                new ServeCommand(),
                run(),
                new StatusCommand(),
                new StacksCommand(),
                new HistoryCommand(),
                new HostsCommand(),
                new ResetCommand(),
                new ClusterCommand(),
                new ReapCommand(),
                new CheckCommand(),
                new WaitCommand(),
                new EnvCommand(),
                new CopyCommand());
    }

    /** The flags after the command's first word are the command's. */
    private static CommandLine run() {
        return new CommandLine(new RunCommand()).setStopAtPositional(true);
    }

    private static boolean isRun(String... args) {
        return args.length > 0 && args[0].equals("run");
    }

    private static boolean needsSubcommands(String... args) {
        List<String> words = List.of(args);
        return (args.length > 0 && !args[0].startsWith("-")) || words.contains("--help") || words.contains("-h");
    }

    private static int explain(ParameterException problem, String[] args) {
        CommandLine command = problem.getCommandLine();
        String source = "";
        if (problem.getArgSpec() instanceof OptionSpec option) {
            String flag = option.longestName();
            boolean given = List.of(args).stream().anyMatch(arg -> arg.equals(flag) || arg.startsWith(flag + "="));
            source = given ? "" : " (set by " + Variables.nameFor(flag) + ")";
        }
        Optional<String> meant = args.length == 0
                ? Optional.empty()
                : Suggestions.forWords(
                        List.of(args), allCommands(), System.getenv().getOrDefault("PATH", ""));
        String message = meant.isPresent()
                ? "'" + args[0] + "' is not a command of Muster's."
                : String.valueOf(problem.getMessage());
        command.getErr().println("muster: " + Text.printable(withoutWebhook(message, args)) + source);
        meant.or(() -> problem instanceof CommandLine.UnmatchedArgumentException unknown
                        ? unknown.getUnmatched().stream()
                                .findFirst()
                                .flatMap(word -> Suggestions.forFlag(word, command.getCommandSpec()))
                        : Optional.empty())
                .ifPresentOrElse(
                        line -> command.getErr().println(Text.printable(withoutWebhook(line, args))),
                        () -> CommandLine.UnmatchedArgumentException.printSuggestions(problem, command.getErr()));
        boolean isOfServer = command.getParent() == null;
        command.getErr()
                .println("See '"
                        + (meant.isPresent()
                                ? "muster"
                                : isOfServer
                                        ? "muster serve"
                                        : command.getCommandSpec().qualifiedName())
                        + " --help'.");
        if (command.getCommand() instanceof EnvCommand env) {
            env.failTheEval();
        }
        return CommandLine.ExitCode.USAGE;
    }

    /** An unknown flag is quoted with all the words that follow it. */
    private static String withoutWebhook(String message, String[] args) {
        String shown = message;
        for (int i = 0; i < args.length; i++) {
            boolean isValue = i > 0 && args[i - 1].equals("--notify") && args[i].contains("://");
            if (isValue || args[i].startsWith("--notify=")) {
                shown = shown.replace(args[i], isValue ? "..." : "--notify=...");
            }
        }
        return shown;
    }
}
