package dev.muster.internal.cli;

import dev.muster.internal.diagnosis.Text;
import java.io.PrintWriter;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** A subcommand that talks to a running server's admin port. */
abstract class ClientCommand implements Callable<Integer> {
    static final int FINE = 0;
    static final int TROUBLE = 1;
    static final int USAGE = 2;
    static final int UNREACHABLE = 3;

    @Spec
    @SuppressWarnings("NullAway.Init") // Picocli sets it.
    CommandSpec spec;

    @Option(
            names = "--server",
            paramLabel = "HOST:ADMIN_PORT",
            description = "The server's admin port. Default: port 29580 of MASTER_ADDR, or else of this host.")
    @Nullable
    String server;

    @Option(names = "--json", description = "Print JSON.")
    boolean json;

    abstract int run(AdminClient admin) throws ClientException, InterruptedException;

    @Override
    public final Integer call() throws InterruptedException {
        try {
            return run(new AdminClient(ServerAddress.choose(server, System.getenv())));
        } catch (ClientException e) {
            String message = Text.printable(e.explanation());
            spec.commandLine().getErr().println("muster " + spec.name() + ": " + message);
            if (json) {
                out().println(JsonText.error(message));
            }
            return e.exitStatus();
        } finally {
            out().flush();
            spec.commandLine().getErr().flush();
        }
    }

    final PrintWriter out() {
        return spec.commandLine().getOut();
    }
}
