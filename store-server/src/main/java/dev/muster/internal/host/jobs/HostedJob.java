package dev.muster.internal.host.jobs;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.explain.attempts.CommandState;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.host.replica.Absences;
import dev.muster.internal.host.replica.JobState;
import dev.muster.internal.host.replica.Outage;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.host.shared.ServedStore;
import dev.muster.internal.host.shared.SlicedView;
import dev.muster.internal.host.shared.SpareMemory;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.transport.Clock;
import java.util.Collection;
import java.util.Collections;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A job under {@code muster run}, as the admin port sees it. A follower shows its own copy. Any thread may call the public methods. */
public final class HostedJob implements ServedStore {
    /** What other threads may know of the job's state. */
    private record Status(boolean hasDeclared, long idleSinceMillis, long stallAfterMillis, Outage outage) {}

    private final JobHost host;
    private final JobState state;
    private final Surveys surveys;
    private final Pulses pulses;
    private final JobDiagnosis diagnosis;
    private final Set<HostedLink> links = ConcurrentHashMap.newKeySet();
    private final PeerBoard peers;
    private @Nullable HangChecks hangChecks;
    private volatile Status status;
    private volatile Absences absences = Absences.NONE;

    HostedJob(JobHost host, JobState state, SpareMemory forPositions) {
        this.host = host;
        this.state = state;
        this.surveys = new Surveys(host.loop(), host::nowMillis, forPositions);
        this.pulses = new Pulses(forPositions);
        this.diagnosis = new JobDiagnosis(
                state.name(), surveys, pulses, () -> host.telemetry().owners().of(state.name()));
        this.peers = new PeerBoard(
                host.loop(),
                host::hasLink,
                () -> hangChecks != null && hangChecks.wasOutLately(),
                () -> host.telemetry().outcomes().restarted(state.name(), Clock.nowMillis()));
        this.status = statusOf(state);
    }

    @Override
    public String name() {
        return state.name();
    }

    @Override
    public int port() {
        return 0;
    }

    @Override
    public boolean leased() {
        return false;
    }

    @Override
    public CompletableFuture<StoreView> view() {
        return SlicedView.take(host.loop(), () -> {}, () -> state.beginView(nowMillis()), () -> 0);
    }

    @Override
    public CompletableFuture<Void> reset() {
        return host.leader().reset(name());
    }

    /** The clock of its views, which may be ahead of this server's. */
    public long nowMillis() {
        return host.nowMillis();
    }

    public Surveys surveys() {
        return surveys;
    }

    /** Somebody has the page or {@code muster status} open, and should not be shown an old pace. */
    public void noteViewer() {
        pulses.noteViewer(nowMillis());
    }

    public JobDiagnosis diagnosis() {
        return diagnosis;
    }

    /** Whether its agent knows the frames that the released ones do not. */
    public boolean isCurrent(HostedLink link) {
        return pulses.isCurrent(link);
    }

    /** Those that are in touch with this server. */
    public Collection<HostedLink> links() {
        return Collections.unmodifiableSet(links);
    }

    /** How old a wait must be to be a finding: what the newest agent has asked for, or else the server's own. */
    public long stallAfterMillis(long ofServer) {
        long now = nowMillis();
        Status seen = status;
        Outage outage = host.leader().isReady() || !isLinked()
                ? seen.outage
                : seen.outage.followedBy(host.lastEntryMillis(), now);
        return outage.stretch(seen.stallAfterMillis < 0 ? ofServer : seen.stallAfterMillis, now);
    }

    public Absences absences() {
        return absences;
    }

    /** Whether every member of a cluster has it. */
    public boolean isReplicated() {
        return host.isDurable();
    }

    /** Returns false if the frame is not one that is kept outside the log. */
    boolean hear(HostedLink link, Frame frame) {
        if (frame instanceof Frame.Pulse pulse) {
            pulses.heard(link, pulse, nowMillis());
        } else if (frame instanceof Frame.AskHang question) {
            hangChecks().asked(question);
        } else if (frame instanceof Frame.Judged || frame instanceof Frame.OwnState) {
            try {
                return hearOfCommand(link, frame);
            } catch (RuntimeException malformed) {
                return false;
            }
        } else {
            return surveys.hear(link, frame);
        }
        return true;
    }

    private boolean hearOfCommand(HostedLink link, Frame frame) {
        if (frame instanceof Frame.Judged judged) {
            host.telemetry().outcomes().judged(name(), link.agentsHost(), Verdict.of(judged.verdict()));
            return true;
        }
        CommandState command = CommandState.of(((Frame.OwnState) frame).state());
        host.telemetry().owners().note(name(), command.ties().newestRun(), command.owner());
        if (command.listens()) {
            // It has to see an outage before it is asked.
            hangChecks();
        }
        return peers.heard(link, command);
    }

    private HangChecks hangChecks() {
        if (hangChecks == null) {
            hangChecks = new HangChecks(
                    this,
                    host.loop(),
                    peers::post,
                    () -> !state.absences().hosts().isEmpty());
        }
        return hangChecks;
    }

    private void stopHangChecks() {
        if (hangChecks != null) {
            hangChecks.close();
            hangChecks = null;
        }
    }

    /** Gives back the memory of what its agents have said. */
    void dropped() {
        surveys.close();
        pulses.close();
        stopHangChecks();
    }

    public boolean isStarting() {
        return pulses.isStarting();
    }

    boolean hasDeclared() {
        return status.hasDeclared;
    }

    /** When its last link ended, or {@link Timers#NEVER}. */
    long idleSinceMillis() {
        return status.idleSinceMillis;
    }

    boolean isLinked() {
        return idleSinceMillis() == Timers.NEVER;
    }

    boolean hasExpired() {
        return nowMillis() - idleSinceMillis() >= Replica.KEPT_MILLIS;
    }

    void joined(HostedLink link) {
        refreshAllButAbsences();
        links.add(link);
        surveys.joined(link);
    }

    void left(HostedLink link) {
        links.remove(link);
        surveys.left(link);
        pulses.left(link);
        peers.left(link);
        if (links.isEmpty()) {
            stopHangChecks();
        }
    }

    void refresh() {
        refreshAllButAbsences();
        absences = state.absences();
    }

    /** After a fail-over every link comes back, and listing the absent ones for each would take quadratic time. */
    void refreshAllButAbsences() {
        status = statusOf(state);
    }

    private static Status statusOf(JobState job) {
        return new Status(job.hasHeardAnAgent(), job.idleSinceMillis(), job.stallAfterMillis(), job.outage());
    }
}
