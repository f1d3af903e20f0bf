package dev.muster.internal.web.http;

import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.web.api.Bodies;
import dev.muster.internal.web.monitor.Monitor;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.util.List;
import java.util.Objects;

/** Answers {@code GET /api/v1/history}. */
final class HistoryRoute {
    static final String PATH = "/api/v1/history";
    private static final int DEFAULT_LIMIT = 100;

    private HistoryRoute() {}

    static HttpAnswer answer(Call call, History history, Monitor monitor) throws ApiException {
        call.allowParameters("job", "outcome", "search", "before", "limit");
        String outcome = call.parameter("outcome");
        if (outcome != null && !EndedRun.OUTCOMES.contains(outcome)) {
            throw ApiException.badRequest("outcome must be one of " + String.join(", ", EndedRun.OUTCOMES) + ", not "
                    + ApiException.quote(outcome) + ".");
        }
        Integer before = call.number("before", 0, Integer.MAX_VALUE);
        int limit = Objects.requireNonNullElse(call.number("limit", 0, History.MOST_RUNS), DEFAULT_LIMIT);
        // A report brings the history up to date.
        long atMillis = monitor.reportOrLast().atMillis();
        List<PastRun> runs = history.find(
                new History.Filter(
                        call.parameter("job"),
                        outcome,
                        call.parameter("search"),
                        before == null ? Long.MAX_VALUE : before),
                limit + 1);
        return HttpAnswer.json(
                HttpResponseStatus.OK,
                new Bodies.PastRuns(atMillis, runs.subList(0, Math.min(limit, runs.size())), runs.size() > limit));
    }
}
