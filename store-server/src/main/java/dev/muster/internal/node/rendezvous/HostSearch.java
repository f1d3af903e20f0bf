package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.core.text.StoreNames;
import dev.muster.internal.net.link.PortAnswer;
import dev.muster.internal.net.link.PortAnswer.Referral;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.link.Home;
import dev.muster.internal.node.link.JobId;
import dev.muster.internal.node.link.Place;
import io.netty.util.concurrent.Future;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Dials the address that a process asked for, until someone answers. Whoever does decides where the process goes. */
public final class HostSearch {
    private static final long FIRST_PAUSE_MILLIS = 100;
    private static final long LONGEST_PAUSE_MILLIS = 1000;
    private static final long PATIENCE_MILLIS = 15_000;

    /** A dial that takes longer is left running, while the server is asked. */
    private static final long SLOW_DIAL_MILLIS = 500;

    /** How long a store that was promised may take to appear, before the job goes on without it. */
    private static final long PROMISE_MILLIS = 10_000;

    /** How long ranks wait with their host for a choice of home. Under NCCL, their init would return at once. */
    private static final long CHOICE_MILLIS = 30_000;

    /** What becomes of a host, which has bound its port and now dials as well. */
    interface Host {
        /** The address leads to its own port. */
        void isHere();

        void goTo(Place place);

        /** Nobody answers, and the server has to stand in. */
        void standIn();
    }

    private final RendezvousContext context;
    private final StoreAttempt attempt;
    private final StoreRequest request;
    private final @Nullable Host host;
    private final Places.Plan plan;
    private final long beganAtMillis = Clock.nowMillis();
    private long pauseMillis = FIRST_PAUSE_MILLIS;
    private boolean isThisNode;

    /** The port of this agent's own that it has found. */
    private @Nullable HeldPort following;

    /** It is declared where a holder has sent it, and not merely where it is shown while it waits. */
    private boolean isReferred;

    /** Another agent held the port at the last dial. */
    private boolean hasHeardReferral;

    private boolean hasEnded;

    /** The host is null for a client. */
    public HostSearch(RendezvousContext context, StoreAttempt attempt, @Nullable Host host) {
        this.context = context;
        this.attempt = attempt;
        this.request = attempt.request();
        this.host = host;
        Places.Plan planned = context.places().plan(request, attempt.endpoint(), attempt.process());
        boolean inherits = planned.knowledge() == Places.Knowledge.WHOLE && context.inheritsServer(attempt);
        this.plan = inherits
                ? new Places.Plan(context.places().inAgent(attempt.endpoint()), Places.Knowledge.NONE)
                : planned;
    }

    public void start() {
        if (host == null && isSettledWithoutDialling()) {
            settle(plan.place(), request.hosting());
            return;
        } else if (host == null) {
            context.ports().watch(attempt, this::lookAtOwnPorts);
            planForNoHost();
        }
        round();
    }

    private boolean isSettledWithoutDialling() {
        return plan.knowledge() == Places.Knowledge.LAUNCHERS
                || (plan.knowledge() == Places.Knowledge.WHOLE && !request.isOfWholeCall())
                || (plan.knowledge() == Places.Knowledge.WHOLE
                        && attempt.process().launchAbove() != null
                        && !request.needsHost());
    }

    /** A job may have no host at all, because it counts on a store that is not there. */
    private void planForNoHost() {
        if (request.needsHost() || request.role() == Role.PLAIN) {
            return;
        }
        Place whole = plan.knowledge() == Places.Knowledge.WORKERS
                ? null
                : context.places().whole(request, attempt.endpoint(), attempt.process());
        Runnable goOn = () -> settle(whole != null ? whole : plan.place(), request.hosting());
        boolean canStandIn = context.places().isNamedAlikeEverywhere();
        if (request.role() == Role.LAUNCHER && whole != null) {
            goOn.run();
        } else if ((canStandIn && request.isPromisedAStore()) || context.node().promisesAnotherStore(request)) {
            attempt.after(PROMISE_MILLIS, () -> unlessHeld(goOn, () -> {}));
            attempt.insteadOfTimingOut(() -> unlessHeld(goOn, attempt::timeOut));
        } else if (canStandIn && request.role() == Role.LAUNCHER) {
            attempt.insteadOfTimingOut(() -> unlessHeld(goOn, attempt::timeOut));
        }
    }

    /**
     * Goes on without a host only if nobody holds the port. A holder that has answered may just be waiting for its
     * server, and going on without it would lose the keys that it has.
     */
    private void unlessHeld(Runnable goOn, Runnable otherwise) {
        (hasHeardReferral || isFollowing() ? otherwise : goOn).run();
    }

    private boolean isFollowing() {
        return following != null && !following.closed().isDone();
    }

    private boolean isOver() {
        return hasEnded || attempt.isOver();
    }

    private void round() {
        if (isOver()) {
            return;
        } else if (waitsForItsOwnCall()) {
            attempt.markPrivate();
            waitAt(plan.place(), Hosting.NEEDS_HOST);
            again();
            return;
        }
        CompletableFuture<Prober.Found> dialled = context.prober()
                .resolve(request.host(), attempt.endpoint().port())
                .thenCompose(target -> {
                    isThisNode = target.isThisNode();
                    return isThisNode && ownPort() != null
                            ? CompletableFuture.completedFuture(new Prober.Found(new PortAnswer.Yourself(), null))
                            : context.probe(target, request, PATIENCE_MILLIS);
                });
        if (!dialled.isDone() && host == null) {
            Future<?> slow = context.loop().schedule(this::nobodyAnswers, SLOW_DIAL_MILLIS, TimeUnit.MILLISECONDS);
            dialled.thenRun(() -> slow.cancel(false));
        }
        dialled.thenAccept(found -> {
            if (!isOver()) {
                heard(found);
                again();
            }
        });
    }

    private void again() {
        context.loop().schedule(this::round, pauseMillis, TimeUnit.MILLISECONDS);
        pauseMillis = Math.min(LONGEST_PAUSE_MILLIS, pauseMillis * 3 / 2);
    }

    private @Nullable HeldPort ownPort() {
        return context.ports().at(attempt.endpoint().port());
    }

    /**
     * Whether this rank waits for the host that its own launcher call starts, and does not dial. Whoever holds the
     * port now may be another job, unless it is an ancestor process that is waiting for ranks of this world size.
     */
    private boolean waitsForItsOwnCall() {
        if (plan.knowledge() != Places.Knowledge.WHOLE || isReferred) {
            return false;
        }
        HeldPort held = ownPort();
        boolean isAwaited = held != null
                && attempt.process().ancestry().contains(held.host().pid())
                && held.request().size() == request.size()
                && !held.hasFormed();
        return !isAwaited
                && !context.calls()
                        .firstHostsElsewhere(
                                request.call(),
                                request.rank(),
                                attempt.endpoint().port());
    }

    private void lookAtOwnPorts() {
        if (!isOver() && isThisNode && ownPort() != null && !waitsForItsOwnCall()) {
            followOwnPort();
        }
    }

    private void heard(Prober.Found found) {
        PortAnswer answer = found.answer();
        hasHeardReferral = answer instanceof Referral;
        if (answer instanceof PortAnswer.Yourself && host != null) {
            hasEnded = true;
            host.isHere();
        } else if (answer instanceof PortAnswer.Yourself) {
            isThisNode = true;
            followOwnPort();
        } else if (answer instanceof Referral referral) {
            follow(referral, Objects.requireNonNull(found.at()));
        } else if (answer instanceof PortAnswer.Server sidecar) {
            hasEnded = true;
            context.sendToSidecar(attempt, sidecar, Objects.requireNonNull(found.at()));
        } else if (answer instanceof PortAnswer.PyTorch) {
            attempt.end(StoreAnswer.Direct.AS_ASKED);
        } else {
            isReferred = false;
            nobodyAnswers();
        }
    }

    private void nobodyAnswers() {
        if (isOver() || isReferred || isFollowing()) {
            return;
        }
        // A process that used the holder as a plain client is not declared on the server. The server has not seen it,
        // and would seat it in the run that it has just left.
        boolean isShared = (!plan.place().isIn(Home.Kind.EMBEDDED) || plan.knowledge() == Places.Knowledge.WORKERS)
                && (host != null || !attempt.process().wentUnlinkedTo(attempt.endpoint()));
        if (host != null && isShared) {
            hasEnded = true;
            host.standIn();
        } else if (host == null && request.needsHost()) {
            boolean hasPlace = isShared || plan.knowledge() == Places.Knowledge.WHOLE;
            waitAt(hasPlace ? plan.place() : context.places().waitingRoom(attempt.endpoint()), Hosting.NEEDS_HOST);
        } else {
            if (isShared) {
                waitAt(plan.place(), Hosting.FOLLOWS);
            }
            if (request.role() != Role.PLAIN
                    && Clock.nowMillis() - beganAtMillis >= context.links().stallAfterMillis()) {
                context.console()
                        .sayOnce(
                                "no store answers at " + attempt.endpoint()
                                        + ", and the job waits here until someone does. Check that its first node was started, that this address names it, and that no firewall closes the port.");
            }
        }
    }

    private void followOwnPort() {
        HeldPort held = ownPort();
        if (held == null || (request.role() == Role.RANK && !held.admitsOtherRanks() && !isBelow(held))) {
            nobodyAnswers();
            return;
        } else if (request.role() == Role.PLAIN && !context.homes().isGuarded()) {
            attempt.end(StoreAnswer.Direct.AS_ASKED);
            return;
        }
        HomeChoice choice = held.choice();
        if (!held.place().isDone()
                && held.expected() != null
                && !held.expected().equals(attempt.place())) {
            // Withdraw first, so that the host's run can reuse the number of the run in which this rank was shown
            // waiting.
            attempt.withdraw();
        }
        if (!held.equals(following)) {
            following = held;
            held.place().thenAccept(place -> {
                if (place == null) {
                    attempt.end(new StoreAnswer.CutOff());
                } else {
                    goTo(place);
                }
            });
            attempt.after(CHOICE_MILLIS, () -> held.forceChoice(HomeChoice::cannotWait));
        }
        if (choice != null && request.role() != Role.RANK) {
            choice.cannotWait();
        } else if (choice != null) {
            choice.rankCame(attempt);
            if (!choice.isMade()) {
                attempt.declareAt(choice.onServer(), request.hostingAtHolder());
            }
        }
    }

    private boolean isBelow(HeldPort held) {
        return attempt.process().ancestry().contains(held.host().pid());
    }

    private void follow(Referral referral, InetSocketAddress probed) {
        if (request.role() == Role.PLAIN && !referral.isGuarded()) {
            attempt.end(StoreAnswer.Direct.AS_ASKED);
            return;
        }
        Home home = context.homes().of(referral, probed);
        if (home == null || !StoreNames.PATTERN.matcher(referral.job()).matches()) {
            cannotLink(referral.isGuarded(), "");
            return;
        }
        Place place = new Place(new JobId(home, referral.job()), referral.address());
        context.links().of(place.job()).whenComplete((link, failure) -> {
            if (failure == null) {
                goTo(place);
            } else {
                cannotLink(referral.isGuarded(), AgentException.messageOf(failure));
            }
        });
    }

    /** The holder serves plain clients too, so the job can do without the link. */
    private void cannotLink(boolean isHolderGuarded, String why) {
        if (isHolderGuarded || context.homes().isGuarded()) {
            attempt.end(
                    new StoreAnswer.Refused(
                            !why.isEmpty()
                                    ? why
                                    : "this `muster run` and the one that holds " + attempt.endpoint()
                                            + " do not share a server. With TLS or a link token, give every node the same --server and a credential."));
        } else {
            attempt.process().goesUnlinkedTo(attempt.endpoint());
            attempt.end(StoreAnswer.Direct.AS_ASKED);
        }
    }

    private void goTo(Place place) {
        if (isOver()) {
            return;
        } else if (host != null) {
            hasEnded = true;
            host.goTo(place);
            return;
        }
        isReferred = true;
        waitAt(place, request.hostingAtHolder());
    }

    /** Declares the process there. Dialling goes on until it is let in, because the port's holder may change. */
    private void waitAt(Place place, Hosting hosting) {
        attempt.declareAt(place, hosting).thenAccept(result -> {
            if (result.isTaken()) {
                attempt.whenReady(isLetIn -> readyAt(place, isLetIn));
            } else if (!result.refusal().isEmpty()
                    && (isReferred
                            || place.isIn(Home.Kind.EMBEDDED)
                            || context.homes().isGuarded())) {
                attempt.end(new StoreAnswer.Refused(result.refusal()));
            }
        });
    }

    private void readyAt(Place place, boolean isLetIn) {
        if (following != null && !following.place().isDone()) {
            return;
        } else if (isLetIn) {
            hasEnded = true;
            noteLaunch(place);
            attempt.serve();
        } else if (Objects.requireNonNull(attempt.registration()).link().loss() == null) {
            attempt.end(new StoreAnswer.CutOff());
        } else {
            isReferred = false;
            attempt.withdraw();
        }
    }

    private void settle(Place place, Hosting hosting) {
        if (!isOver()) {
            hasEnded = true;
            noteLaunch(place);
            attempt.join(place, hosting);
        }
    }

    private void noteLaunch(Place place) {
        if (request.isLaunchersOwn()) {
            attempt.process()
                    .launches(new Launch(
                            place,
                            attempt.endpoint(),
                            request.nodes() == 1,
                            attempt.endpoint().port()));
        }
    }
}
