package dev.muster.internal.web.http;

import static dev.muster.internal.web.http.ApiException.quote;
import static io.netty.handler.codec.http.HttpResponseStatus.BAD_REQUEST;
import static io.netty.handler.codec.http.HttpResponseStatus.CONFLICT;
import static io.netty.handler.codec.http.HttpResponseStatus.METHOD_NOT_ALLOWED;
import static io.netty.handler.codec.http.HttpResponseStatus.NOT_FOUND;
import static io.netty.handler.codec.http.HttpResponseStatus.OK;
import static io.netty.handler.codec.http.HttpResponseStatus.SERVICE_UNAVAILABLE;

import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.cluster.ClusterException;
import dev.muster.internal.host.cluster.Member;
import dev.muster.internal.host.cluster.SharedLeases;
import dev.muster.internal.host.shared.LeaseException;
import dev.muster.internal.host.shared.ServedStore;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.web.api.Bodies;
import dev.muster.internal.web.api.Json;
import dev.muster.internal.web.api.Selection;
import dev.muster.internal.web.monitor.Metrics;
import dev.muster.internal.web.monitor.Monitor;
import dev.muster.internal.web.monitor.PaceHistory;
import dev.muster.internal.web.monitor.Report;
import dev.muster.internal.web.monitor.StoreWait;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.QueryStringDecoder;
import io.netty.util.NetUtil;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Answers every call that has passed {@link Access}, except the health checks. It blocks, and is thread-safe. */
final class Routes implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Routes.class);
    private static final String STORES = "/api/v1/stores";
    private static final String PACE = "/api/v1/pace";

    private final Stores stores;
    private final Monitor monitor;
    private final AdminSettings settings;
    private final @Nullable Member member;
    private final StacksRoute stacks;
    private final long startedAtMillis = Clock.nowMillis();
    private @Nullable Metrics metrics;

    Routes(Stores stores, Monitor monitor, AdminSettings settings) {
        this.stores = stores;
        this.monitor = monitor;
        this.settings = settings;
        this.member = settings.member();
        this.stacks = new StacksRoute(stores, settings);
    }

    HttpAnswer answer(Call call) {
        try {
            return route(call);
        } catch (ApiException e) {
            return HttpAnswer.error(call, e);
        } catch (LeaseException e) {
            return HttpAnswer.error(call, translate(e));
        } catch (TimeoutException e) {
            return HttpAnswer.error(
                    call, new ApiException(SERVICE_UNAVAILABLE, "busy", "A store did not answer in time."));
        }
    }

    @Override
    public synchronized void close() {
        if (metrics != null) {
            metrics.close();
        }
    }

    private HttpAnswer route(Call call) throws ApiException, LeaseException, TimeoutException {
        String path =
                call.rawPath().equals("/") ? "/index.html" : call.rawPath().replaceFirst("/$", "");
        if (path.startsWith(STORES + "/")) {
            return routeStore(call, List.of(path.substring(STORES.length() + 1).split("/", -1)));
        } else if (path.equals(ClusterRoute.PATH)) {
            return call.isChange() ? wrongMethod(call, "GET, HEAD") : ClusterRoute.show(call, member);
        } else if (path.equals(ClusterRoute.REPLACE)) {
            return call.method().equals(HttpMethod.POST)
                    ? ClusterRoute.replace(call, member)
                    : wrongMethod(call, "POST");
        }
        HttpAnswer page = Page.file(path);
        if (page == null
                && !List.of(STORES, PACE, "/api/v1/findings", HistoryRoute.PATH, HistoryRoute.HOSTS, "/metrics")
                        .contains(path)) {
            throw noRoute(call);
        } else if (call.isChange()) {
            return wrongMethod(call, "GET, HEAD");
        } else if (page != null) {
            return page;
        } else if (path.equals(HistoryRoute.PATH)) {
            return HistoryRoute.answer(call, settings.history(), monitor);
        } else if (path.equals(HistoryRoute.HOSTS)) {
            return HistoryRoute.hosts(call, settings.history(), monitor);
        } else if (path.equals(PACE)) {
            return paces(call);
        } else if (path.equals("/metrics")) {
            byte[] text = metrics().scrape().getBytes(StandardCharsets.UTF_8);
            return HttpAnswer.of(OK, Metrics.CONTENT_TYPE, out -> out.write(text));
        }
        return path.equals(STORES) ? allStores(call) : findings(call);
    }

    private HttpAnswer routeStore(Call call, List<String> segments)
            throws ApiException, LeaseException, TimeoutException {
        String name = decode(segments.get(0));
        HttpMethod method = call.method();
        if (segments.size() == 2 && segments.get(1).equals("reset")) {
            return method.equals(HttpMethod.POST) ? reset(call, name) : wrongMethod(call, "POST");
        } else if (segments.size() == 2 && segments.get(1).equals("stacks")) {
            return call.isChange() ? wrongMethod(call, "GET, HEAD") : stacks(call, name);
        } else if (segments.size() > 1) {
            throw noRoute(call);
        } else if (method.equals(HttpMethod.PUT)) {
            return lease(call, name);
        } else if (method.equals(HttpMethod.DELETE)) {
            return release(call, name);
        }
        return call.isChange() ? wrongMethod(call, "GET, HEAD, PUT, DELETE") : oneStore(call, name);
    }

    private HttpAnswer allStores(Call call) throws ApiException, TimeoutException {
        call.allowParameters("limit", "rank", "pid");
        Selection wanted = selection(call);
        Report report = monitor.reportForViewer();
        Bodies.Server server = new Bodies.Server(
                settings.version(),
                settings.stacks(),
                stores.ready(),
                clusterTrouble(),
                startedAtMillis,
                member != null,
                otherLeases());
        return HttpAnswer.json(OK, Bodies.AllStores.of(server, report, wanted));
    }

    private HttpAnswer oneStore(Call call, String name) throws ApiException, TimeoutException {
        call.allowParameters("limit", "rank", "pid");
        Selection wanted = selection(call);
        Report report = monitor.reportForViewer();
        Report.Store store = storeIn(report, name);
        return HttpAnswer.json(OK, Bodies.OneStore.of(store, report, clusterTrouble(), wanted));
    }

    private List<Bodies.OtherLease> otherLeases() {
        return member == null
                ? List.of()
                : member.leases().elsewhere().entrySet().stream()
                        .map(one -> new Bodies.OtherLease(
                                one.getKey(),
                                one.getValue().member(),
                                one.getValue().host(),
                                one.getValue().port()))
                        .toList();
    }

    private HttpAnswer paces(Call call) throws ApiException {
        call.allowParameters("job", "limit");
        int limit = selection(call).limit();
        String job = call.parameter("job");
        Report report = monitor.reportOrLast();
        List<String> jobs = job != null
                ? List.of(job)
                : report.stores().stream()
                        .filter(store -> store.view().declared())
                        .map(Report.Store::name)
                        .toList();
        return HttpAnswer.json(
                OK,
                new Bodies.Paces(
                        report.atMillis(),
                        PaceHistory.STEP_MILLIS,
                        monitor.paces().plots(jobs.stream().limit(limit).toList(), report.atMillis()),
                        jobs.size() > limit));
    }

    private @Nullable String clusterTrouble() {
        return member == null ? null : member.whyNotReady();
    }

    private HttpAnswer findings(Call call) throws ApiException, TimeoutException {
        call.allowParameters("limit", "store");
        Selection wanted = selection(call);
        String name = call.parameter("store");
        Report report = monitor.report();
        // A misspelt name must not read as a healthy store.
        List<Finding> findings = name == null
                ? report.findings()
                : report.findingsIn(storeIn(report, name).name());
        return HttpAnswer.json(OK, Bodies.Findings.of(report.atMillis(), findings, wanted));
    }

    private HttpAnswer stacks(Call call, String name) throws ApiException, TimeoutException {
        call.allowParameters("limit");
        // A report also brings the history up to date.
        monitor.reportOrLast();
        return stacks.answer(name, selection(call).limit());
    }

    /** A report brings a follower's copies up to date. */
    private void catchUp() {
        if (member != null) {
            monitor.reportOrLast();
        }
    }

    private static Report.Store storeIn(Report report, String name) throws ApiException {
        return report.stores().stream()
                .filter(one -> one.name().equals(name))
                .findAny()
                .orElseThrow(() -> noStore(name));
    }

    private HttpAnswer lease(Call call, String name) throws ApiException, LeaseException {
        Integer worldSize = LeaseRequest.of(call).worldSize();
        SharedLeases.Lease shared = member == null ? null : member.leases().lease(name, worldSize);
        int port = shared == null ? stores.lease(name, worldSize).port() : shared.port();
        monitor.forget();
        String host = Objects.requireNonNullElse(
                shared == null ? null : shared.host(), LeaseRequest.host(call, stores.bind()));
        return call.wantsShell()
                ? HttpAnswer.text(
                        OK,
                        ShellLines.exports(host, port)
                                + ShellLines.adminPort(call.local().getPort()))
                : HttpAnswer.json(OK, new Bodies.Lease(name, host, port));
    }

    private HttpAnswer release(Call call, String name) throws ApiException, LeaseException {
        call.allowParameters();
        if (!(member == null ? stores.release(name) : member.leases().release(name))) {
            throw noStore(name);
        }
        monitor.forget();
        return HttpAnswer.json(OK, new Bodies.Released(name, true));
    }

    private HttpAnswer reset(Call call, String name) throws ApiException, TimeoutException {
        call.allowParameters();
        catchUp();
        ServedStore store = stores.find(name);
        if (store == null) {
            throw noStore(name);
        }
        try {
            new StoreWait().await(store.reset());
        } catch (IllegalStateException e) {
            if (e.getCause() != null && e.getCause().getCause() instanceof ClusterException why) {
                throw ClusterRoute.translate(why);
            }
            throw e;
        }
        monitor.forget();
        LOG.info(
                "job {}: reset from {}",
                store.name(),
                NetUtil.toAddressString(call.peer().getAddress()));
        return HttpAnswer.json(OK, new Bodies.Reset(name, true));
    }

    private synchronized Metrics metrics() {
        if (metrics == null) {
            metrics = new Metrics(stores, monitor, settings.version(), settings.jobLabels(), member);
        }
        return metrics;
    }

    private static Selection selection(Call call) throws ApiException {
        Integer limit = call.number("limit", 0, Selection.MOST_LIMIT);
        return new Selection(
                limit == null ? Selection.DEFAULT_LIMIT : limit,
                call.number("rank", 0, Integer.MAX_VALUE),
                call.number("pid", 0, Integer.MAX_VALUE));
    }

    private static String decode(String segment) throws ApiException {
        try {
            return QueryStringDecoder.decodeComponent(segment.replace("+", "%2B"));
        } catch (IllegalArgumentException e) {
            throw ApiException.badRequest("The URL has a broken %-escape.");
        }
    }

    static ApiException translate(LeaseException e) {
        HttpResponseStatus status = switch (e.kind()) {
            case BAD_NAME -> BAD_REQUEST;
            case DISABLED, CONFLICT -> CONFLICT;
            case EXHAUSTED, DRAINING, NO_QUORUM -> SERVICE_UNAVAILABLE;
        };
        return new ApiException(status, Json.label(e.kind()), String.valueOf(e.getMessage()));
    }

    private static HttpAnswer wrongMethod(Call call, String allowed) {
        String explanation = "This route takes " + allowed + ".";
        HttpAnswer answer =
                HttpAnswer.error(call, new ApiException(METHOD_NOT_ALLOWED, "method-not-allowed", explanation));
        answer.head().headers().set(HttpHeaderNames.ALLOW, allowed);
        return answer;
    }

    static ApiException noStore(String name) {
        String why = name.equals(Stores.DEFAULT_NAME)
                ? ", as this server has no store port (--port off). Its jobs start with `muster run --server`, and go by their own names."
                : ".";
        return new ApiException(NOT_FOUND, "not-found", "There is no job named " + quote(name) + why);
    }

    private static ApiException noRoute(Call call) {
        return new ApiException(
                NOT_FOUND,
                "not-found",
                "Nothing is at " + quote(call.rawPath())
                        + ". Try /, /metrics, /api/v1/stores, /api/v1/findings or /api/v1/history.");
    }
}
