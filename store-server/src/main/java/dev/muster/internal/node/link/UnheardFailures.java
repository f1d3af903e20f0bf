package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.net.transport.Clock;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** Puts in the report the failures of ranks that their job's host may never hear of. The agent's loop owns it. */
public final class UnheardFailures {
    private static final int MOST_REPORTED = 1024;
    /** What PyTorch raises for a store that has gone. */
    private static final String STORE_ERROR = "DistNetworkError";

    /** A rank that fails so soon after its store has gone is taken to have failed for that. */
    private static final long AFTERMATH_MILLIS = 5000;

    private final String host;
    private final CommandReport report;
    private final Map<Registration, Incident> reported = Recent.map(MOST_REPORTED);

    /** The ranks of this attempt that were in a run when the node that served it was lost. */
    private final Set<Registration> stranded = Recent.set(MOST_REPORTED);

    UnheardFailures(String host, CommandReport report) {
        this.host = host;
        this.report = report;
    }

    void lost(AgentLink link) {
        List.copyOf(reported.keySet()).stream()
                .filter(registration -> registration.link().equals(link))
                .forEach(registration ->
                        recordFailure(registration, Objects.requireNonNull(reported.remove(registration))));
    }

    /** Without a link, only the agent can note how a rank went. The link may also go before its server has answered. */
    public void left(Registration registration, Exit how, String error) {
        Incident incident = incident(registration, how, error);
        if (registration.link().isOutOfTouch()) {
            recordFailure(registration, incident);
        } else if (registration.link().job().home().kind() == Home.Kind.PEER) {
            reported.put(registration, incident);
        }
    }

    void strand(List<Registration> ranks) {
        stranded.addAll(ranks);
    }

    void beginAttempt() {
        stranded.clear();
    }

    /** {@code --hang-timeout} ends the command. Ranks that had lost their first node were waiting for its ranks. */
    public void stoodStill() {
        for (Registration rank : stranded) {
            report.recordFailure(
                    rank.link().job(),
                    rank.run(),
                    incident(rank, Exit.CRASHED, ErrorTexts.ENDED_FOR_A_HANG),
                    lossOf(rank.link()));
        }
    }

    private Incident incident(Registration registration, Exit how, String error) {
        Declaration rank = registration.declaration();
        return new Incident(how, new Worker("127.0.0.1", 0, rank.pid(), rank.rank(), host), Clock.nowMillis(), error);
    }

    private void recordFailure(Registration registration, Incident incident) {
        AgentLink link = registration.link();
        String error = incident.error();
        if (error.equals(ErrorTexts.ENDED_FOR_A_HANG)) {
            report.recordFailure(link.job(), registration.run(), incident, null);
            return;
        }
        boolean lacksItsStore = ErrorTexts.isFollowOn(error) || error.contains(STORE_ERROR);
        // The node that served the job had ranks of its own, and may have taken them along.
        boolean isVictim = link.job().home().kind() == Home.Kind.PEER
                ? lacksItsStore
                        || incident.atMillis() - link.lostAtMillis() < AFTERMATH_MILLIS
                        || ErrorTexts.isCollectiveTimeout(error)
                        || ErrorTexts.mayBeWatchdogsAbort(error)
                : lacksItsStore && link.loss() != null;
        report.recordFailure(link.job(), registration.run(), incident, isVictim ? lossOf(link) : null);
    }

    private static RootCause lossOf(AgentLink link) {
        String keepersHost = link.job().home().kind() == Home.Kind.PEER
                ? link.job().home().directions().host()
                : null;
        return RootCause.ofLostStore(
                keepersHost, Objects.requireNonNullElse(link.loss(), link.describe() + " was out of reach"));
    }
}
