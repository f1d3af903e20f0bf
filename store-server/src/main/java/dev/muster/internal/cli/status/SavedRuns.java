package dev.muster.internal.cli.status;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.HistoryFolderFlag;
import dev.muster.internal.cli.client.JobSources;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.core.text.Typos;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.HistoryFolder;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.explain.history.Search;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.web.api.Bodies;
import dev.muster.internal.web.api.Selection;
import java.time.ZoneId;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** The runs in the user's history folder, in the shapes in which a server would give them. */
final class SavedRuns {
    private final List<PastRun> newestFirst;

    /** There are none if an address was given, or the folder is off. */
    SavedRuns(JobSources sources, HistoryFolderFlag flag, Consumer<String> warning) {
        HistoryFolder folder = sources.isAddressGiven() ? null : flag.folder();
        newestFirst = (folder == null ? List.<PastRun>of() : folder.read(Clock.nowMillis(), warning))
                .stream()
                        .sorted(Comparator.comparingLong(PastRun::endedAtMillis)
                                .thenComparingLong(PastRun::id)
                                .reversed())
                        .toList();
    }

    /** For a user who has given no address, and has nothing on record. */
    static ClientException nothingFound(AdminClient usual) {
        return new ClientException(
                ClientCommand.UNREACHABLE,
                "No ended job of yours is on record here, and no server at " + usual.server()
                        + " shows any. A job of several nodes is recorded on rank 0's node. For a job that used a server, give --server HOST:ADMIN_PORT.");
    }

    boolean isEmpty() {
        return newestFirst.isEmpty();
    }

    Stream<PastRun> find(History.Filter filter) {
        return newestFirst.stream().filter(filter::admits);
    }

    /** Those of that job's latest failure that left any, or of any job's. The warning is told if the job has run since. */
    Optional<JsonNode> stacksOfLastFailure(@Nullable String job, int limit, Consumer<String> warning) {
        Optional<PastRun> failed = find(new History.Filter(job, "failed", null, null, 0, Long.MAX_VALUE))
                .filter(run -> !run.stacks().isEmpty())
                .findFirst();
        failed.flatMap(this::laterRunThan)
                .ifPresent(later -> warning.accept("These stacks are not of the job's last run. That ended at "
                        + Search.clock(later.endedAtMillis(), ZoneId.systemDefault()) + " as " + later.outcome()
                        + ", and left no stacks. `muster history " + later.job() + "` shows both."));
        return failed.map(run -> JsonText.of(Bodies.Stacks.of(run, Selection.upTo(limit))));
    }

    private Optional<PastRun> laterRunThan(PastRun run) {
        return newestFirst.stream()
                .filter(other -> other.job().equals(run.job()))
                .findFirst()
                .filter(newest -> !newest.equals(run));
    }

    /** A question after a space, if that is a slip for a saved job's name. Otherwise nothing. */
    String suggestionFor(@Nullable String job) {
        return job == null || has(job)
                ? ""
                : Typos.nearest(
                                job,
                                newestFirst.stream()
                                        .map(PastRun::job)
                                        .distinct()
                                        .toList())
                        .map(name -> " Did you mean " + Text.printable(name) + "?")
                        .orElse("");
    }

    boolean has(String job) {
        return newestFirst.stream().anyMatch(run -> run.job().equals(job));
    }
}
