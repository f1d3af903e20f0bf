package dev.muster.internal.agent;

import dev.muster.internal.link.PortAnswer.Keeper;
import java.util.List;

/** Whoever keeps a job's keys: this agent, a server, or the agent that holds the job's port. */
final class Home {
    enum Kind {
        EMBEDDED,
        SERVER,
        PEER
    }

    private final Kind kind;
    private final Keeper keeper;
    private final LinkCredentials credentials;
    private Dialer dialer;

    private Home(Kind kind, Keeper keeper, Dialer dialer, LinkCredentials credentials) {
        this.kind = kind;
        this.keeper = keeper;
        this.dialer = dialer;
        this.credentials = credentials;
    }

    static Home embedded(Node node, Dialer dialer) {
        String page = Dialer.nameOf(dialer.servers().get(0));
        return new Home(
                Kind.EMBEDDED,
                new Keeper(node.commandId(), node.host(), page, List.of()),
                dialer,
                LinkCredentials.NONE);
    }

    static Home server(Dialer dialer, LinkCredentials credentials) {
        return new Home(Kind.SERVER, new Keeper("", "", "", List.of()), dialer, credentials);
    }

    static Home peer(Keeper keeper, Dialer dialer) {
        return new Home(Kind.PEER, keeper, dialer, LinkCredentials.NONE);
    }

    Kind kind() {
        return kind;
    }

    Dialer dialer() {
        return dialer;
    }

    /** A peer is reached by whichever port it holds at the time. */
    void reachBy(Dialer newer) {
        dialer = newer;
    }

    /** How another agent gets here. */
    Keeper directions() {
        return kind == Kind.EMBEDDED
                ? keeper
                : new Keeper(
                        keeper.agent(),
                        keeper.host(),
                        keeper.page(),
                        dialer.servers().stream().map(Dialer::nameOf).toList());
    }

    /** For a peer: {@code the `muster run` on node-a}. */
    String describe() {
        return "the `muster run` on " + keeper.host();
    }

    /** @param reached the server that the link is on */
    String statusPage(String reached) {
        return credentials.statusPage(kind == Kind.PEER ? keeper.page() : reached);
    }

    /** Makes the advice's commands work as they are copied. A peer's page answers only on its own host. */
    String advise(String advice, String reached) {
        String usable = credentials.advise(advice, kind == Kind.PEER ? keeper.page() : reached);
        return kind == Kind.PEER && !usable.equals(advice)
                ? usable + " Run that command on " + keeper.host() + "."
                : usable;
    }
}
