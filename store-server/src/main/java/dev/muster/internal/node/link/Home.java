package dev.muster.internal.node.link;

import dev.muster.internal.net.link.PortAnswer.Keeper;
import dev.muster.internal.net.link.Survival;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.JobListing;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Whoever keeps a job's keys: this agent, a server, or the agent that holds the job's port. */
public final class Home {
    public enum Kind {
        EMBEDDED,
        SERVER,
        PEER
    }

    private final Kind kind;
    private final Keeper keeper;
    private final LinkCredentials credentials;
    private final @Nullable MemoryHost embedded;
    private @Nullable Dialer dialer;

    private Home(
            Kind kind,
            Keeper keeper,
            @Nullable Dialer dialer,
            @Nullable MemoryHost embedded,
            LinkCredentials credentials) {
        this.embedded = embedded;
        this.kind = kind;
        this.keeper = keeper;
        this.dialer = dialer;
        this.credentials = credentials;
    }

    public static Home embedded(String commandId, String host, String page, MemoryHost server) {
        Keeper keeper = new Keeper(commandId, host, page, List.of());
        return new Home(Kind.EMBEDDED, keeper, null, server, LinkCredentials.NONE);
    }

    public static Home server(Dialer dialer, LinkCredentials credentials) {
        return new Home(Kind.SERVER, new Keeper("", "", "", List.of()), dialer, null, credentials);
    }

    static Home peer(Keeper keeper, Dialer dialer) {
        return new Home(Kind.PEER, keeper, dialer, null, LinkCredentials.NONE);
    }

    public Kind kind() {
        return kind;
    }

    /** Whether it is a server that asks for TLS or a token. */
    boolean isGuarded() {
        return !credentials.isEmpty();
    }

    /** Completes on the loop, or fails with an {@link AgentException}. */
    CompletableFuture<Dialer.Dialed> dial(String job, Dialer.Patience patience) {
        if (embedded == null) {
            return dialer().dial(job, patience);
        }
        try {
            return CompletableFuture.completedFuture(
                    new Dialer.Dialed(keeper.page(), embedded.link(job), Survival.NOTHING, false));
        } catch (AgentException refused) {
            return CompletableFuture.failedFuture(refused);
        }
    }

    Dialer dialer() {
        return Objects.requireNonNull(dialer, "the agent's own host is not dialled");
    }

    /** A peer is reached by whichever port it holds at the time. */
    void reachBy(Dialer newer) {
        dialer = newer;
    }

    /** How another agent gets here. */
    public Keeper directions() {
        return kind == Kind.EMBEDDED
                ? keeper
                : new Keeper(
                        keeper.agent(),
                        keeper.host(),
                        keeper.page(),
                        dialer().servers().stream().map(Dialer::nameOf).toList());
    }

    /** For a peer: {@code the `muster run` on node-a}. */
    String describe() {
        return "the `muster run` on " + keeper.host();
    }

    /** The address of the page, given the server that the link has reached. */
    public String statusPage(String reached) {
        return credentials.statusPage(kind == Kind.PEER ? keeper.page() : reached);
    }

    /** What {@code muster status} needs to find a job that is kept here. The flags are those of {@code muster run}. */
    public JobListing.Entry listing(String job, String reached, AgentSettings.Security flags) {
        return kind == Kind.PEER
                ? new JobListing.Entry(JobListing.Kind.PEER, job, keeper.host(), AgentSettings.Security.NONE)
                : new JobListing.Entry(
                        JobListing.Kind.SERVER,
                        job,
                        credentials.statusPage(reached),
                        credentials.isEmpty() ? AgentSettings.Security.NONE : flags);
    }

    /** Makes the advice's commands work as they are copied. They find a job without a server by themselves, on its node. */
    String advise(String advice, String reached) {
        String addressed = credentials.advise(advice, reached);
        return switch (kind) {
            case SERVER -> addressed;
            case EMBEDDED -> advice;
            case PEER -> addressed.equals(advice) ? advice : advice + " Run that command on " + keeper.host() + ".";
        };
    }
}
