package dev.muster.internal.node.link;

import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import io.netty.channel.EventLoop;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;

/** Opens a job's link, and decides how long to wait for a server that does not answer. The agent's loop owns it. */
final class LinkOpener {
    private static final long START_PATIENCE_MILLIS = 10_000;

    private final String host;
    private final AgentSettings settings;
    private final Console console;
    private final LinkTable table;
    private final Reconnection.Policy outages;
    private BooleanSupplier isStopping = () -> false;
    private boolean hasReachedAny;
    private long stallAfterMillis;

    LinkOpener(EventLoop loop, String host, AgentSettings settings, Console console, LinkTable table) {
        this.host = host;
        this.settings = settings;
        this.console = console;
        this.table = table;
        this.outages = new Reconnection.Policy(
                loop,
                settings.giveUpAfter(),
                () -> isStopping.getAsBoolean(),
                new OutageNotices(console::say, settings.giveUpAfter()));
        Duration stallAfter = settings.stallAfter();
        this.stallAfterMillis = stallAfter == null ? -1 : stallAfter.toMillis();
    }

    void heed(BooleanSupplier stopping) {
        isStopping = stopping;
    }

    long stallAfterMillis() {
        return stallAfterMillis;
    }

    CompletableFuture<AgentLink> open(JobId job, AgentLink.Listener listener) {
        Home home = job.home();
        // What the agent keeps itself goes by its server's setting.
        boolean insists = settings.stallAfter() != null || home.kind() == Home.Kind.EMBEDDED;
        Frame.Hello hello = new Frame.Hello(
                host,
                insists ? stallAfterMillis : -1,
                true,
                settings.giveUpAfter().toMillis());
        long beganAtMillis = Clock.nowMillis();
        return home.dial(
                        job.name(),
                        (reasons, mayBeStarting) -> hasReachedAny
                                ? waitsForServer(job, beganAtMillis, reasons)
                                : mayBeStarting && waitsAtTheStart(beganAtMillis, reasons))
                .whenComplete((dialed, failure) -> {
                    if (failure == null) {
                        outages.notices().resumed(job, dialed.server(), Clock.nowMillis() - beganAtMillis);
                    } else {
                        outages.notices().forget(job);
                    }
                })
                .thenCompose(dialed -> new AgentLink(job, dialed, hello, outages, settings.stacks(), listener).taken())
                .thenApply(link -> {
                    stallAfterMillis = stallAfterMillis < 0 ? link.stalls().stallAfterMillis() : stallAfterMillis;
                    hasReachedAny = true;
                    return link;
                });
    }

    /** A server that was started together with its job may take a moment longer. */
    private boolean waitsAtTheStart(long sinceMillis, String reasons) {
        long mostMillis = Math.min(START_PATIENCE_MILLIS, settings.giveUpAfter().toMillis());
        boolean waits = Clock.nowMillis() - sinceMillis < mostMillis;
        if (waits) {
            console.sayOnce("waiting up to " + Phrases.duration(mostMillis) + " for the server to start: " + reasons);
        }
        return waits;
    }

    /**
     * A job can do without a server that it cannot reach, unless that is guarded. While another link to it stands, it has
     * not been seen to end, and may only be out of touch.
     */
    private boolean waitsForServer(JobId job, long sinceMillis, String reasons) {
        long now = Clock.nowMillis();
        boolean waits = job.home().isGuarded()
                && table.open().anyMatch(other -> other.job().home().equals(job.home()))
                && now - sinceMillis < settings.giveUpAfter().toMillis()
                && !isStopping.getAsBoolean();
        if (waits) {
            outages.notices().waits(job, reasons, now);
        }
        return waits;
    }
}
