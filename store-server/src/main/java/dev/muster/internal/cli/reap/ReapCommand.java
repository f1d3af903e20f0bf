package dev.muster.internal.cli.reap;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import java.nio.file.Path;
import java.time.Duration;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "reap",
        description = "List this host's stale workers and, with --yes, end them.",
        footer = "Exit status: 0 none is left to end here; 1 some are; 3 the server cannot be reached.")
public final class ReapCommand extends ClientCommand {
    @Option(names = "--yes", description = "End them: TERM, then KILL.")
    boolean yes;

    @Option(names = "--kill-after", paramLabel = "DURATION", description = "From TERM to KILL. Default: 5s.")
    Duration killAfter = Duration.ofSeconds(5);

    @Override
    protected int run(AdminClient admin) throws ClientException, InterruptedException {
        Reaping reaping = Reaping.survey(admin, new ProcFs(Path.of("/proc")));
        if (yes) {
            reaping.end(killAfter);
        }
        out().print(json ? reaping.toJson() : reaping.toText());
        return reaping.isClear() ? FINE : TROUBLE;
    }
}
