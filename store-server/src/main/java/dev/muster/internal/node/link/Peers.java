package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.explain.attempts.CommandState;
import dev.muster.internal.explain.attempts.CommandState.Standing;
import dev.muster.internal.explain.attempts.PeersState;
import dev.muster.internal.explain.attempts.Setback;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.AgentSettings;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.WeakHashMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Tells the hosts of the command's jobs how it stands, and keeps what they say of its peers. The agent's loop owns it. */
public final class Peers {
    private static final int MOST_JOBS = 64;
    private static final long RELINK_MILLIS = 1000;

    private final Links links;
    private final String commandId;
    private final AgentSettings settings;
    private final CommandReport report;
    private final Map<AgentLink, CommandState> said = new WeakHashMap<>();
    private final Map<JobId, PeersState> heard = Recent.map(MOST_JOBS);
    private final Map<JobId, String> launches = Recent.map(MOST_JOBS);
    private Standing standing = Standing.FIRST;
    /** The link on which it has met its peers, or else the latest that a process here has used. */
    private @Nullable AgentLink meeting;

    private long relinkAtMillis;
    /** The latest that told of a failure. The next round may begin before this node has looked at it. */
    private @Nullable PeersState lastOver;

    Peers(Links links, String commandId, AgentSettings settings, CommandReport report) {
        this.links = links;
        this.commandId = commandId;
        this.settings = settings;
        this.report = report;
    }

    public void say(Standing now) {
        standing = now;
        publish();
    }

    /** Says on each link whatever has changed. Call it every second or more often. */
    public void publish() {
        links.open().toList().forEach(link -> {
            CommandState state = stateOn(link.job());
            if (!state.equals(said.put(link, state))) {
                link.send(new Frame.OwnState(state.toBlob()));
            }
        });
        relinkIfDue();
    }

    /** Null unless a host has said it. It may be a moment behind what this command has said. */
    public @Nullable PeersState state() {
        return meeting == null ? null : heard.get(meeting.job());
    }

    /** The failure that has ended this round, or a later one. */
    public Optional<Setback> setbackSince(int round) {
        return Optional.ofNullable(lastOver)
                .filter(state -> state.round() >= round)
                .map(PeersState::setback);
    }

    /** Empty unless their flags for hangs and restarts differ. */
    public String flagWarning() {
        PeersState state = state();
        return state == null ? "" : state.flagWarning();
    }

    /** Whether other commands have been in a run or a launch with this one. */
    public boolean exist() {
        PeersState state = state();
        return state != null && state.size() > 1;
    }

    /** Whether a host speaks for them now. */
    public boolean areInTouch() {
        return meeting != null && !meeting.isOutOfTouch();
    }

    /** Whether the link on which it has met them has ended, and not merely its connection. */
    public boolean areLost() {
        return meeting != null && meeting.loss() != null;
    }

    /** The host whose {@code muster run} served the job and has gone for good, or null. */
    public @Nullable String lostKeeper() {
        return meeting != null && meeting.loss() != null && meeting.job().home().kind() == Home.Kind.PEER
                ? meeting.job().home().directions().host()
                : null;
    }

    /** Whether this is the one command of the job that posts what concerns them all. */
    public boolean isSpeaker() {
        PeersState state = state();
        String lost = meeting != null && lostKeeper() != null && !meeting.hasHeardGoodbye()
                ? meeting.job().home().directions().agent()
                : "";
        return state == null
                || state.speakers().stream()
                        .filter(id -> !id.equals(lost))
                        .findFirst()
                        .orElse(commandId)
                        .equals(commandId);
    }

    /** The status page that shows the job: a server's, if there is one. */
    public String statusPage() {
        AgentLink shown = links.open()
                .filter(link -> link.job().home().kind() == Home.Kind.SERVER)
                .findFirst()
                .or(() -> Optional.ofNullable(meeting))
                .or(() -> links.open().findFirst())
                .orElse(null);
        return shown == null ? "" : shown.job().home().statusPage(shown.server()) + "?job=" + report.job();
    }

    /** Whether the command has been restarted, and no other node's has failed in this attempt before it. */
    boolean isFirstToFailAgain(String host) {
        PeersState state = state();
        Setback first = state == null || state.round() != standing.round() ? null : state.setback();
        return standing.round() > 0 && (first == null || first.host().equals(host));
    }

    boolean meetOn(JobId job) {
        return meeting != null && meeting.job().equals(job) && exist();
    }

    /** A process has been declared there, and not as a mirror. */
    void used(AgentLink link) {
        if (!exist() || Objects.requireNonNull(meeting).loss() != null) {
            meeting = link;
        }
    }

    /** Launchers at one address are peers only if their rendezvous has the same id. */
    void launched(Place place, String runId) {
        launches.put(place.job(), "launch " + runId + " at " + nameOf(place.address()));
        publish();
    }

    /** Another command may use the same address and id once this one's launcher has gone. */
    void forgetLaunches(Predicate<JobId> isOver) {
        launches.keySet().removeIf(isOver);
    }

    void heard(AgentLink link, PeersState state) {
        PeersState before = heard.put(link.job(), state);
        lastOver = state.setback() != null && state.size() > 1 ? state : lastOver;
        if (state.size() > 1 && (before == null || before.size() <= 1)) {
            meeting = link;
        }
        publish();
    }

    private CommandState stateOn(JobId job) {
        List<RunResult> runs = report.newestRunsOf(job, CommandState.MOST_TIES - 1);
        PeersState state = heard.get(job);
        return new CommandState(
                commandId,
                settings.owner(),
                settings.recovery().isOn(),
                settings.recovery().webhook() != null,
                settings.recovery().flags(),
                new CommandState.Ties(
                        Stream.concat(
                                        Stream.ofNullable(launches.get(job)),
                                        runs.stream().map(run -> "run " + run.number()))
                                .toList(),
                        state == null ? "" : state.group(),
                        state == null ? 0 : state.size(),
                        runs.stream().mapToLong(RunResult::number).max().orElse(0),
                        runs.stream()
                                .filter(run -> report.hasFormed(job, run.number()))
                                .mapToLong(RunResult::number)
                                .max()
                                .orElse(0)),
                standing);
    }

    /** A server without a data folder may come back, and all that it needs for a restart is in what the commands tell it. */
    private void relinkIfDue() {
        AgentLink lost = meeting;
        if (lost != null
                && lost.loss() != null
                && lost.job().home().kind() == Home.Kind.SERVER
                && exist()
                && settings.recovery().restarts() > 0
                && Clock.steadyMillis() >= relinkAtMillis) {
            relinkAtMillis = Clock.steadyMillis() + RELINK_MILLIS;
            links.of(lost.job()).thenAccept(this::used);
        }
    }

    private static String nameOf(Declaration.Address address) {
        return address.endpoint() + " " + address.scope();
    }
}
