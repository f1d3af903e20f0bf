package dev.muster.internal.cli;

import dev.muster.internal.process.StartException;
import dev.muster.internal.process.Supervisor;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "run", mixinStandardHelpOptions = true, description = "Run a command, and end what it leaves behind.")
final class RunCommand implements Callable<Integer> {
    @Option(names = "--keep-leftovers", fallbackValue = "true", description = "Do not end what the command leaves.")
    boolean keepLeftovers;

    @Parameters(arity = "1..*", paramLabel = "COMMAND", description = "The command and its arguments.")
    List<String> command = List.of();

    @Override
    public Integer call() throws IOException {
        Supervisor supervisor;
        try {
            supervisor = Supervisor.start(
                    command, new Supervisor.Additions(Map.of(), Map.of()), Files.createTempDirectory("muster-run-"));
        } catch (StartException e) {
            System.err.println("muster: " + e.getMessage());
            return e.exitStatus();
        }
        Supervisor.Exit exit = supervisor.awaitExit();
        int ended = keepLeftovers ? 0 : supervisor.endLeftovers().ended();
        if (ended > 0) {
            System.err.println("muster: ended " + ended + " leftover process" + (ended == 1 ? "" : "es"));
        }
        supervisor.exitAs(exit);
        return exit.status();
    }
}
