package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Declaration.Address;
import dev.muster.internal.core.limits.Recent;
import io.netty.util.concurrent.Future;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Makes declarations. What this agent keeps itself is mirrored on its server, if it has one, so that the job shows there
 * and in the history. Nothing waits for a mirror, and nothing is read from it.
 */
public final class Registrations {
    private static final int MOST_REMEMBERED = 16_384;
    private static final long PATIENCE_SECONDS = 60;

    private final Links links;
    private final Homes homes;

    /** A rendezvous is mirrored whole or not at all, as the server would blame the ranks that it does not see. */
    private final Map<Place, Optional<AgentLink>> mirrors = Recent.map(MOST_REMEMBERED);

    public Registrations(Links links, Homes homes) {
        this.links = links;
        this.homes = homes;
    }

    public CompletableFuture<AgentLink> linkTo(Place place) {
        return links.of(place.job());
    }

    public Registration issue(AgentLink link, Place place, Declaration declaration) {
        Registration registration = new Registration(link, declaration);
        Future<?> patience = link.afterPatience(
                PATIENCE_SECONDS,
                () -> registration.turnedAway(link.describe() + " did not answer in " + PATIENCE_SECONDS + "s"));
        registration.declare();
        registration.taken().thenAccept(isTaken -> {
            patience.cancel(false);
            if (isTaken) {
                links.follow(place);
            }
        });
        if (place.isIn(Home.Kind.EMBEDDED) && homes.server() != null) {
            mirrors.compute(
                            place,
                            (unused, known) ->
                                    known == null || (isLost(known) && !links.hasOthersAt(place, registration))
                                            ? mirrorFor(place)
                                            : known)
                    .ifPresent(server -> registration.mirrorOn(server, mirrorOf(place), () -> stopMirroring(place)));
        }
        return registration;
    }

    public void withdraw(Registration registration) {
        registration.withdraw();
        links.withdrawn(registration);
    }

    /** For a rendezvous of which the server would get only a part. */
    public void stopMirroring(Place place) {
        Optional<AgentLink> before = mirrors.replace(place, Optional.empty());
        if (before != null && before.isPresent()) {
            before.get().registrations().stream()
                    .filter(registration -> registration.isMirror()
                            && registration.declaration().address().equals(mirrorOf(place)))
                    .forEach(Registration::withdraw);
        }
    }

    /** Whether a group has formed there, of which a rank of this command is still part. */
    public boolean hasFormedAt(Place place) {
        return links.hasFormedAt(place);
    }

    /** A rank that asks the server for its rendezvous by name must never be given a mirror. */
    private Address mirrorOf(Place place) {
        String scope = homes.embedded().directions().agent() + " mirrors "
                + place.address().scope();
        return new Address(place.address().endpoint(), scope);
    }

    private static boolean isLost(Optional<AgentLink> mirror) {
        return mirror.isPresent() && mirror.get().loss() != null;
    }

    private Optional<AgentLink> mirrorFor(Place place) {
        // A link that was lost is opened again here, in time for the next rendezvous.
        CompletableFuture<AgentLink> link = links.of(
                new JobId(Objects.requireNonNull(homes.server()), place.job().name()));
        return link.isDone()
                        && !link.isCompletedExceptionally()
                        && !link.join().isOutOfTouch()
                        && !place.address().scope().equals(Address.UNHELD)
                ? Optional.of(link.join())
                : Optional.empty();
    }
}
