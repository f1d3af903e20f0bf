package dev.muster.internal.node.link;

import io.netty.channel.EventLoop;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Holds one link for each job, and closes those that are idle. A sweep may use a new job for each of its groups, and a
 * server takes only so many. The agent's loop owns it.
 */
final class LinkTable {
    private static final long SWEEP_MILLIS = 1000;

    private final EventLoop loop;
    private final Predicate<JobId> mustStay;
    private final Map<JobId, CompletableFuture<AgentLink>> byJob = new HashMap<>();
    private @Nullable JobId latest;
    private boolean isSweepDue;

    LinkTable(EventLoop loop, Predicate<JobId> mustStay) {
        this.loop = loop;
        this.mustStay = mustStay;
    }

    CompletableFuture<AgentLink> of(JobId job, Function<JobId, CompletableFuture<AgentLink>> opener) {
        byJob.values().removeIf(CompletableFuture::isCompletedExceptionally);
        CompletableFuture<AgentLink> known = byJob.get(job);
        if (known != null) {
            return known;
        }
        CompletableFuture<AgentLink> opening = opener.apply(job);
        byJob.put(job, opening);
        latest = job;
        sweepSoon();
        return opening;
    }

    Stream<AgentLink> open() {
        return byJob.values().stream()
                .filter(link -> link.isDone() && !link.isCompletedExceptionally())
                .map(CompletableFuture::join);
    }

    void remove(JobId job) {
        byJob.remove(job);
    }

    private void sweepSoon() {
        if (!isSweepDue && byJob.keySet().stream().anyMatch(this::mayGoWhenIdle)) {
            isSweepDue = true;
            loop.schedule(this::sweep, SWEEP_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private void sweep() {
        isSweepDue = false;
        for (AgentLink link :
                open().filter(one -> mayGoWhenIdle(one.job()) && one.isIdle()).toList()) {
            link.ask(0).thenRun(() -> {
                if (link.isIdle() && link.loss() == null) {
                    byJob.remove(link.job());
                    link.leave();
                }
            });
        }
        sweepSoon();
    }

    /** The latest is kept for what may yet be said of its runs, and for the command's own failure. */
    private boolean mayGoWhenIdle(JobId job) {
        return !job.equals(latest) && !mustStay.test(job);
    }
}
