package dev.muster.internal.node;

import dev.muster.internal.core.time.Timers;
import dev.muster.internal.explain.attempts.Notification;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.webhook.Webhook;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Links;
import dev.muster.internal.node.link.Peers;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Posts the command's failures, hangs and restarts to {@code --notify}: one for each, from one node of the job. The agent's loop owns it. */
final class Announcer {
    /** A run's failure usually ends the attempt within this, and then one post tells of both. */
    private static final long PATIENCE_MILLIS = 10_000;

    private final @Nullable Webhook webhook;
    private final Owner owner;
    private final Peers peers;
    private final CommandReport report;
    private long dueAtMillis = Timers.NEVER;
    private @Nullable RootCause told;

    Announcer(@Nullable Webhook webhook, AgentSettings settings, Links links, CommandReport report) {
        this.webhook = webhook;
        this.owner = settings.owner();
        this.peers = links.peers();
        this.report = report;
        // With a timeout, its owner has said that a shorter pause is no news.
        if (settings.recovery().hangTimeout() == null) {
            links.onFinding((kind, message) -> {
                if (Notification.isStall(kind) && peers.isSpeaker()) {
                    post(subject -> subject.tellOfStall(message, Clock.nowMillis()));
                }
            });
        }
    }

    /** Call it often while the command runs. It may go on after a run has failed, as torchrun or a sweep does. */
    void tellOfFailedRuns() {
        dueAtMillis =
                report.hasNewCauses() ? Math.min(dueAtMillis, Clock.steadyMillis() + PATIENCE_MILLIS) : Timers.NEVER;
        if (Clock.steadyMillis() >= dueAtMillis) {
            tellOfRuns(null);
        }
    }

    void tellOfRestart(@Nullable RootCause cause, String news) {
        tellOfRuns(cause);
        if (peers.isSpeaker()) {
            post(subject -> subject.tell(Notification.Event.RESTART, news, cause, Clock.nowMillis()));
        }
    }

    /**
     * @param outlook why it is not restarted, or empty
     * @param isShared whether its peers know of it too
     */
    void tellOfFailure(@Nullable RootCause cause, String outlook, boolean isShared) {
        tellOfRuns(cause);
        boolean isNews = !outlook.isEmpty() || cause == null || !cause.equals(told);
        if (isNews && (!isShared || peers.isSpeaker())) {
            String news = (outlook + " " + peers.flagWarning()).strip();
            post(subject -> subject.tellOfFailure(cause, news, Clock.nowMillis()));
        }
    }

    /** Tells of each run that has failed since the last time, but for one whose cause is told with the attempt's end. */
    void tellOfRuns(@Nullable RootCause except) {
        for (RootCause cause : report.takeNewCauses()) {
            if (!cause.equals(except)) {
                told = cause;
                if (peers.isSpeaker()) {
                    post(subject -> subject.tellOfFailure(cause, "", Clock.nowMillis()));
                }
            }
        }
    }

    private void post(Function<Notification.Subject, Notification> news) {
        if (webhook != null) {
            webhook.post(news.apply(new Notification.Subject(report.job(), owner, peers.statusPage())));
        }
    }
}
