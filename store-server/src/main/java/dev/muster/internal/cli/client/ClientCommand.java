package dev.muster.internal.cli.client;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.web.http.AdminSettings;
import java.io.PrintWriter;
import java.net.HttpURLConnection;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** A subcommand that talks to a running server's admin port. */
public abstract class ClientCommand implements Callable<Integer> {
    public static final int FINE = 0;
    public static final int TROUBLE = 1;
    public static final int USAGE = 2;
    public static final int UNREACHABLE = 3;

    private static final int PROBE_MILLIS = 2000;

    @Spec
    @SuppressWarnings("NullAway.Init") // Picocli sets it.
    CommandSpec spec;

    @Option(
            names = "--server",
            paramLabel = "HOST:ADMIN_PORT",
            description =
                    "Ask only this server. Of several, the first that is ready is asked. Default: port 29580 of MASTER_ADDR, or else of this host.")
    @Nullable
    String server;

    @Mixin
    ClientCredentials credentials = new ClientCredentials();

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help message and exit.")
    boolean help;

    @Option(names = "--json", description = "Print JSON.")
    protected boolean json;

    protected abstract int run(AdminClient admin) throws ClientException, InterruptedException;

    protected boolean needsCredentials() {
        return true;
    }

    @Override
    public final Integer call() throws InterruptedException {
        try {
            return run(choose());
        } catch (ClientException e) {
            spec.commandLine().getErr().println("muster " + spec.name() + ": " + e.explanation());
            if (json) {
                out().println(JsonText.error(e));
            }
            return e.exitStatus();
        } finally {
            out().flush();
            spec.commandLine().getErr().flush();
        }
    }

    /**
     * Picks the first ready server in {@code --server}, which is a list as for {@code muster run}. If none is ready it
     * picks one that answers, because that one can say why.
     */
    private AdminClient choose() throws ClientException {
        List<AdminClient> members = new ArrayList<>();
        for (String one : Objects.requireNonNullElse(server, "").split(",", -1)) {
            members.add(credentials.clientOf(ServerAddress.choose(one, System.getenv()), needsCredentials()));
        }
        AdminClient chosen = members.get(0);
        for (AdminClient member : members.size() > 1 ? members : List.<AdminClient>of()) {
            try {
                if (member.call("GET", "/readyz", PROBE_MILLIS).status() == HttpURLConnection.HTTP_OK) {
                    return member;
                }
                chosen = member;
            } catch (ClientException down) {
                // If all are, the first one's error is shown.
            }
        }
        return chosen;
    }

    /** For a command that also finds this user's jobs by itself. */
    protected final JobSources sources(AdminClient admin) {
        return new JobSources(
                admin,
                (server != null && !server.isBlank())
                        || ServerAddress.adminPortIn(System.getenv()) != AdminSettings.USUAL_PORT);
    }

    protected final void warn(String line) {
        spec.commandLine().getErr().println("muster " + spec.name() + ": " + Text.printable(line));
    }

    /** What to append to a suggested command, so that it reaches the same server. */
    protected final String serverFlag() {
        return (server == null ? "" : " --server " + server) + authorityFlag();
    }

    protected final String authorityFlag() {
        return credentials.asFlags();
    }

    protected final PrintWriter out() {
        return spec.commandLine().getOut();
    }
}
