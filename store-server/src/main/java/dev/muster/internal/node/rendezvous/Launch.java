package dev.muster.internal.node.rendezvous;

import dev.muster.internal.node.common.Endpoint;
import dev.muster.internal.node.link.Place;
import org.jspecify.annotations.Nullable;

/** A torchrun whose store is on Muster, and where it has sent its workers. */
public final class Launch {
    private final Place place;
    private final Endpoint endpoint;
    private final boolean hasOneNode;
    private final int heldPort;
    private @Nullable Endpoint workers;

    /** @param heldPort the endpoint's own, unless a stranger has that */
    Launch(Place place, Endpoint endpoint, boolean hasOneNode, int heldPort) {
        this.place = place;
        this.endpoint = endpoint;
        this.hasOneNode = hasOneNode;
        this.heldPort = heldPort;
    }

    public Place place() {
        return place;
    }

    boolean hasOneNode() {
        return hasOneNode;
    }

    boolean isAt(Endpoint asked) {
        return asked.equals(endpoint) || asked.equals(new Endpoint(endpoint.host(), heldPort));
    }

    boolean sendsWorkersTo(Endpoint asked) {
        return asked.equals(workers);
    }

    /** Returns the port to give them, so that a worker without the hook never dials a stranger. */
    public int sendWorkersTo(Endpoint handed) {
        workers = handed;
        return handed.equals(endpoint) ? heldPort : handed.port();
    }
}
