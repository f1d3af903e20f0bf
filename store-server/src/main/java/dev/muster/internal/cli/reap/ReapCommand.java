package dev.muster.internal.cli.reap;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "reap",
        description = {
            "End workers that are left from an earlier run. Without --yes it only lists them. It looks at this host, and at jobs that use MASTER_ADDR alone.",
            "",
            "  muster reap",
            "  muster reap --yes"
        },
        footer = {
            "Exit status: 0 none is left to end here; 1 some are; 2 no such job or run; 3 the server cannot be reached."
        })
public final class ReapCommand extends ClientCommand {
    @Parameters(arity = "0..1", paramLabel = "JOB", description = "Look at this job only. Default: all.")
    @Nullable
    String store;

    @Option(
            names = "--run",
            paramLabel = "N",
            description = "Take every process of this run, even a healthy one. Give JOB too if there are several.")
    @Nullable
    Long run;

    @Option(names = "--yes", description = "End them: TERM, then KILL.")
    boolean yes;

    @Option(
            names = "--kill-after",
            paramLabel = "DURATION",
            description = "How long a process may take to exit after SIGTERM. Default: 5s.")
    Duration killAfter = Duration.ofSeconds(5);

    @Override
    protected int run(AdminClient admin) throws ClientException, InterruptedException {
        Reaping reaping = Reaping.survey(admin, new ProcFs(Path.of("/proc")), store, run);
        if (yes) {
            reaping.end(killAfter);
        }
        out().print(json ? reaping.toJson() : reaping.toText(serverFlag()));
        return reaping.isClear() ? FINE : TROUBLE;
    }
}
