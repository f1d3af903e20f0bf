package dev.muster.internal.web.monitor;

import dev.muster.internal.explain.attempts.Notification;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.host.telemetry.Owners;
import dev.muster.internal.net.transport.Clock;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Posts the failures, hangs and restarts of a server's jobs to its {@code --notify}. Thread-safe. */
public final class Notifications {
    public static final Notifications OFF = new Notifications(notification -> {}, () -> "");

    private final Consumer<Notification> webhook;
    private final Supplier<String> statusPage;

    /** It is given the status page's URL as the reader of a notification would open it. */
    public Notifications(Consumer<Notification> webhook, Supplier<String> statusPage) {
        this.webhook = webhook;
        this.statusPage = statusPage;
    }

    void ended(PastRun run) {
        if (run.rootCause() != null) {
            webhook.accept(subject(run.job(), new Owner(run.owner(), run.jobName()))
                    .tellOfFailure(run.rootCause(), "", run.endedAtMillis()));
        }
    }

    void found(Finding finding, Owners owners) {
        String job = finding.place().store();
        if (job != null && Notification.isStall(finding.kind().label())) {
            webhook.accept(subject(job, owners.of(job)).tellOfStall(finding.message(), Clock.nowMillis()));
        }
    }

    void restarted(String job, Owner owner) {
        webhook.accept(
                subject(job, owner).tell(Notification.Event.RESTART, "has been restarted.", null, Clock.nowMillis()));
    }

    private Notification.Subject subject(String job, Owner owner) {
        return new Notification.Subject(job, owner, statusPage.get() + "?job=" + job);
    }
}
