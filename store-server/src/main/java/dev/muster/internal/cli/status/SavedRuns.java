package dev.muster.internal.cli.status;

import dev.muster.internal.cli.client.HistoryFolderFlag;
import dev.muster.internal.cli.client.JobSources;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.core.text.Typos;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.HistoryFolder;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.web.api.Bodies;
import dev.muster.internal.web.api.Selection;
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

    boolean isEmpty() {
        return newestFirst.isEmpty();
    }

    Stream<PastRun> find(History.Filter filter) {
        return newestFirst.stream().filter(filter::admits);
    }

    /** Those of that job's latest failure, or of any job's. */
    Optional<JsonNode> stacksOfLastFailure(@Nullable String job, int limit) {
        return find(new History.Filter(job, "failed", null, null, 0, Long.MAX_VALUE))
                .filter(run -> !run.stacks().isEmpty())
                .findFirst()
                .map(run -> JsonText.of(Bodies.Stacks.of(run, Selection.upTo(limit))));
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
