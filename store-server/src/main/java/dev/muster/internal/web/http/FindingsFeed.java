package dev.muster.internal.web.http;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.diagnosis.Diagnosis;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.RefusedClient;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.jobs.HostedJob;
import dev.muster.internal.host.jobs.HostedLink;
import dev.muster.internal.host.shared.ServedStore;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.web.api.FindingJson;
import dev.muster.internal.web.api.Json;
import dev.muster.internal.web.api.Selection;
import dev.muster.internal.web.monitor.Monitor;
import dev.muster.internal.web.monitor.Report;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells agents of their job's findings, each once, and explains failed inits. It works on a thread of its own. */
final class FindingsFeed implements HostedLink.Questions, AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(FindingsFeed.class);
    private static final Selection LIMITS = Selection.upTo(64);
    private static final int MOST_REMEMBERED = 1024;
    private static final int MOST_EXPLAINED = 3;

    private record Question(HostedLink link, Frame.Explain ask, boolean hasWaited) {}

    private final Stores stores;
    private final Monitor monitor;
    private final ExecutorService thread =
            Executors.newSingleThreadExecutor(new DefaultThreadFactory("muster-findings", true));
    /** Each link bounds its own questions. */
    private final Queue<Question> questions = new ConcurrentLinkedQueue<>();

    private final AtomicReference<@Nullable Report> unsent = new AtomicReference<>();
    private final Map<HostedLink, Set<Object>> told = new WeakHashMap<>();
    private final Map<HostedLink, Map<Long, RootCause>> judged = new WeakHashMap<>();

    FindingsFeed(Stores stores, Monitor monitor) {
        this.stores = stores;
        this.monitor = monitor;
        // This starts the thread. Later a job may have used up the limit on threads, and a link's loop must not meet
        // that.
        submit(() -> {});
    }

    void reported(Report report) {
        boolean hasVerdicts = report.stores().stream()
                .anyMatch(store -> !store.insight().verdicts().isEmpty());
        if ((hasVerdicts || !report.findings().isEmpty()) && unsent.getAndSet(report) == null) {
            submit(() -> pass(Objects.requireNonNull(unsent.getAndSet(null))));
        }
    }

    @Override
    public void asked(HostedLink link, Frame.Explain question) {
        questions.add(new Question(link, question, false));
        submit(this::answerAll);
    }

    @Override
    public void close() {
        thread.shutdownNow();
    }

    private void submit(Runnable task) {
        try {
            thread.execute(task);
        } catch (RejectedExecutionException stopping) {
            LOG.debug("An agent was told nothing, as the server is stopping");
        }
    }

    private void pass(Report report) {
        for (Report.Store store : report.stores()) {
            HostedJob job = stores.job(store.name());
            if (job != null) {
                passVerdicts(store, job.links());
                pass(report.findingsIn(store.name()), store.view(), job.links());
            }
        }
    }

    private void passVerdicts(Report.Store store, Collection<HostedLink> links) {
        store.insight().verdicts().forEach((number, verdict) -> {
            StoreView.Run run = runOf(number, store.view());
            long overAtMillis = run == null ? 0 : Objects.requireNonNullElse(run.goneAtMillis(), Long.MAX_VALUE);
            Frame.Judged frame = null;
            for (HostedLink link : links) {
                if (overAtMillis >= link.openedAtMillis()
                        && link.job().isCurrent(link)
                        && !verdict.cause()
                                .equals(judged.computeIfAbsent(link, unused -> Recent.map(MOST_REMEMBERED))
                                        .put(number, verdict.cause()))) {
                    frame = frame != null ? frame : new Frame.Judged(number, verdict.toBlob());
                    link.post(frame);
                }
            }
        });
    }

    private void pass(List<Finding> findings, StoreView view, Collection<HostedLink> links) {
        for (Finding finding : findings) {
            Object episode = finding.episode();
            long overAtMillis = overAtMillis(finding, view);
            Frame.Found frame = null;
            for (HostedLink link : links) {
                Set<Object> known = told.computeIfAbsent(link, unused -> Recent.set(MOST_REMEMBERED));
                if (overAtMillis >= link.openedAtMillis() && known.add(episode)) {
                    frame = frame != null
                            ? frame
                            : new Frame.Found(
                                    addressOf(finding.place().run(), view), Json.text(FindingJson.of(finding, LIMITS)));
                    link.post(frame);
                }
            }
        }
    }

    /** When a large job fails all its agents ask at once, and one look at its store serves them all. */
    private void answerAll() {
        Map<HostedJob, List<Question>> byJob = new LinkedHashMap<>();
        for (Question question = questions.poll(); question != null; question = questions.poll()) {
            byJob.computeIfAbsent(question.link.job(), unused -> new ArrayList<>())
                    .add(question);
        }
        byJob.forEach(this::answer);
    }

    private void answer(ServedStore store, List<Question> asked) {
        Map<Long, String> explanations = new HashMap<>();
        try {
            Report report = monitor.reportOn(store);
            Report.Store seen = report.stores().get(0);
            StoreView view = seen.view();
            if (!seen.pending().isEmpty() && asked.stream().noneMatch(Question::hasWaited)) {
                // An agent asks when a run has failed, and before it writes its report.
                CompletableFuture.allOf(seen.pending().values().toArray(CompletableFuture[]::new))
                        .thenRun(() -> {
                            asked.forEach(question -> questions.add(new Question(question.link, question.ask, true)));
                            submit(this::answerAll);
                        });
                return;
            }
            List<HostedLink> links =
                    asked.stream().map(Question::link).distinct().toList();
            passVerdicts(seen, links);
            pass(report.findings(), view, links);
            asked.forEach(
                    question -> explanations.computeIfAbsent(question.ask.run(), run -> explain(run, report, view)));
        } catch (TimeoutException | RuntimeException e) {
            LOG.warn("job {}: its agents got no explanation", store.name(), e);
        }
        asked.forEach(question -> question.link.post(
                new Frame.Explanation(question.ask.question(), explanations.getOrDefault(question.ask.run(), ""))));
    }

    /** A rank has given up, so every wait has lasted long enough to be worth naming. */
    private String explain(long number, Report report, StoreView view) {
        StoreView.Run run = runOf(number, view);
        if (run == null) {
            return "";
        }
        Declaration.Address address = addressOf(number, view);
        List<Finding> causes = Stream.concat(
                        Diagnosis.of(report.stores().get(0).name(), view, 0).stream()
                                .filter(finding -> Objects.equals(
                                        address, addressOf(finding.place().run(), view))),
                        report.findings().stream().filter(finding -> finding.kind() == Finding.Kind.REFUSED_CLIENT))
                .filter(finding -> overAtMillis(finding, view) >= run.openedAtMillis())
                .sorted(Comparator.comparing(Finding::kind))
                .limit(MOST_EXPLAINED)
                .toList();
        return causes.isEmpty()
                ? ""
                : causes.stream().map(Finding::message).collect(Collectors.joining("\n")) + "\n"
                        + causes.get(0).advice();
    }

    /** A finding outlasts its cause by some minutes, but is no news to a later command of the same job. */
    private long overAtMillis(Finding finding, StoreView view) {
        if (finding.kind() == Finding.Kind.REFUSED_CLIENT) {
            HostedJob job = stores.job(String.valueOf(finding.place().store()));
            long jobsClockAheadMillis = job == null ? 0 : Math.max(0, job.nowMillis() - Clock.nowMillis());
            return jobsClockAheadMillis
                    + stores.telemetry().recentRefusals().stream()
                            .filter(refusal -> Objects.equals(
                                            refusal.store(), finding.place().store())
                                    && refusal.reason().label().equals(finding.topic()))
                            .mapToLong(RefusedClient::lastAtMillis)
                            .max()
                            .orElse(finding.sinceMillis());
        } else if (finding.kind() == Finding.Kind.LOST_WORKER && finding.place().run() == null) {
            return finding.sinceMillis(); // A launcher closed its rendezvous.
        }
        StoreView.Run run = runOf(finding.place().run(), view);
        return run == null ? Long.MAX_VALUE : Objects.requireNonNullElse(run.goneAtMillis(), Long.MAX_VALUE);
    }

    private static Declaration.@Nullable Address addressOf(@Nullable Long number, StoreView view) {
        StoreView.Run run = runOf(number, view);
        return run == null ? null : Objects.requireNonNull(run.roster()).address();
    }

    private static StoreView.@Nullable Run runOf(@Nullable Long number, StoreView view) {
        return Stream.concat(view.runs().stream(), view.history().stream())
                .filter(one -> number != null && one.number() == number)
                .findAny()
                .orElse(null);
    }
}
