package dev.muster.internal.web.http;

import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.HostRecord;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.explain.history.Search;
import dev.muster.internal.web.api.Bodies;
import dev.muster.internal.web.monitor.Monitor;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.time.DateTimeException;
import java.time.ZoneId;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Answers {@code GET /api/v1/history}, and {@code /api/v1/hosts}, which sums it up by host. */
final class HistoryRoute {
    static final String PATH = "/api/v1/history";
    static final String HOSTS = "/api/v1/hosts";
    private static final int DEFAULT_LIMIT = 100;

    private HistoryRoute() {}

    static HttpAnswer answer(Call call, History history, Monitor monitor) throws ApiException {
        call.allowParameters("job", "outcome", "search", "zone", "owner", "since", "before", "limit");
        String outcome = call.parameter("outcome");
        if (outcome != null && !EndedRun.OUTCOMES.contains(outcome)) {
            throw ApiException.badRequest("outcome must be one of " + String.join(", ", EndedRun.OUTCOMES) + ", not "
                    + ApiException.quote(outcome) + ".");
        }
        Integer before = call.number("before", 0, Integer.MAX_VALUE);
        int limit = limit(call);
        // A report brings the history up to date.
        long atMillis = monitor.reportOrLast().atMillis();
        List<PastRun> runs = history.find(
                new History.Filter(
                        call.parameter("job"),
                        outcome,
                        search(call),
                        call.parameter("owner"),
                        sinceMillis(call),
                        before == null ? Long.MAX_VALUE : before),
                limit + 1);
        return HttpAnswer.json(
                HttpResponseStatus.OK,
                new Bodies.PastRuns(atMillis, runs.subList(0, Math.min(limit, runs.size())), runs.size() > limit));
    }

    static HttpAnswer hosts(Call call, History history, Monitor monitor) throws ApiException {
        call.allowParameters("owner", "since", "limit");
        int limit = limit(call);
        History.Filter filter =
                new History.Filter(null, null, null, call.parameter("owner"), sinceMillis(call), Long.MAX_VALUE);
        long atMillis = monitor.reportOrLast().atMillis();
        List<HostRecord> hosts = HostRecord.ranked(history.find(filter, History.MOST_RUNS));
        return HttpAnswer.json(
                HttpResponseStatus.OK,
                new Bodies.Hosts(atMillis, hosts.subList(0, Math.min(limit, hosts.size())), hosts.size() > limit));
    }

    private static @Nullable Search search(Call call) throws ApiException {
        String text = call.parameter("search");
        String zone = call.parameter("zone");
        try {
            return text == null ? null : new Search(text, zone == null ? null : ZoneId.of(zone));
        } catch (DateTimeException e) {
            throw ApiException.badRequest("zone must be a time zone such as Europe/Paris or +05:30, not "
                    + ApiException.quote(String.valueOf(zone)) + ".");
        }
    }

    private static int limit(Call call) throws ApiException {
        return Objects.requireNonNullElse(call.number("limit", 0, History.MOST_RUNS), DEFAULT_LIMIT);
    }

    private static long sinceMillis(Call call) throws ApiException {
        String since = Objects.requireNonNullElse(call.parameter("since"), "0");
        if (!since.matches("\\d{1,18}")) {
            throw ApiException.badRequest(
                    "since must be a time in milliseconds since 1970, not " + ApiException.quote(since) + ".");
        }
        return Long.parseLong(since);
    }
}
