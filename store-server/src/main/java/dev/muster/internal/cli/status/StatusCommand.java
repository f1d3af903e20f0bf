package dev.muster.internal.cli.status;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.JobSources;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.node.common.Terminal;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "status",
        description = {
            "Show how your jobs are doing, and what is wrong. It finds the jobs on this host by itself.",
            "",
            "  muster status",
            "  muster status --watch"
        },
        footer = {
            "Exit status: 0 no findings; 1 there are findings, a job cannot be shown, or the cluster is not ready; 2 no such job; 3 no job and no server was found, or the server refuses you."
        })
public final class StatusCommand extends ClientCommand {
    private static final int TEXT_LIMIT = 16;
    private static final int JSON_LIMIT = 1000;
    private static final long LEAST_INTERVAL_MILLIS = 100;

    @Parameters(arity = "0..1", paramLabel = "JOB", description = "Show this job only.")
    @Nullable
    String job;

    @Option(
            names = "--watch",
            description =
                    "Show a live view of jobs, pace and ranks, until Ctrl-C. With --json, print one line each time.")
    boolean watch;

    @Option(names = "--interval", paramLabel = "DURATION", description = "How often --watch looks. Default: 2s.")
    Duration interval = Duration.ofSeconds(2);

    @Option(
            names = "--limit",
            paramLabel = "N",
            description = "The most workers in any one list. Default: 16, or 1000 with --json.")
    @Nullable
    Integer limit;

    @Override
    protected int run(AdminClient admin) throws ClientException, InterruptedException {
        if (limit != null && limit < 0) {
            throw new ClientException(USAGE, "--limit must be 0 or more, not " + limit + ".");
        }
        JobSources sources = sources(admin);
        if (watch) {
            watch(sources);
            return FINE;
        }
        Status status = fetch(sources);
        out().print(
                        json
                                ? status.body().toPrettyString() + "\n"
                                : new StatusText(new Screen(), authorityFlag()).render(status));
        return status.hasTrouble() ? TROUBLE : FINE;
    }

    private void watch(JobSources sources) throws InterruptedException {
        // An error on the output means that its reader has gone, as when it is piped to head.
        while (!out().checkError()) {
            String frame;
            try {
                Status status = fetch(sources);
                frame = json ? status.body().toString() : new WatchText(new Screen(), authorityFlag()).render(status);
            } catch (ClientException e) {
                frame = json ? JsonText.error(e) : new WatchText(new Screen(), "").renderFailure(e.explanation());
            }
            out().print(!json && Terminal.OUT.isInteractive() ? Frames.overTheLast(frame) : frame + "\n");
            out().flush();
            Thread.sleep(Math.max(LEAST_INTERVAL_MILLIS, interval.toMillis()));
        }
    }

    private Status fetch(JobSources sources) throws ClientException {
        return Status.fetch(sources, HistoryScope.given(job), limit != null ? limit : json ? JSON_LIMIT : TEXT_LIMIT);
    }
}
