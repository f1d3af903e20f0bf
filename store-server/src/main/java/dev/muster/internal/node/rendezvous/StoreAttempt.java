package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.Endpoint;
import dev.muster.internal.node.link.Home;
import dev.muster.internal.node.link.Place;
import dev.muster.internal.node.link.Registration;
import dev.muster.internal.node.link.Registrations;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One process's way from asking for a store to having it. It is declared in at most one place at a time. */
public final class StoreAttempt {
    private static final long WITHDRAWAL_SECONDS = 2;

    /** Whether a store took the declaration. The refusal is empty if it was merely declined. */
    public record Result(boolean isTaken, String refusal) {}

    private record Stay(Place place, Hosting hosting, CompletableFuture<Result> result) {}

    private final EventLoop loop;
    private final Registrations registrations;
    private final HookedProcess process;
    private final StoreRequest request;
    private final boolean isReturning;
    private final CompletableFuture<StoreAnswer> answer = new CompletableFuture<>();
    private final CompletableFuture<Void> connected = new CompletableFuture<>();
    private final CompletableFuture<Void> storeClosed = new CompletableFuture<>();
    private Endpoint endpoint;
    private Runnable whenConnectingEnds = this::timeOut;
    private Runnable whenGoingOn = () -> {};
    private @Nullable Stay stay;
    private @Nullable Registration registration;
    private boolean isPrivate;
    private boolean isBeingServed;
    private boolean isTold;

    public StoreAttempt(EventLoop loop, Registrations registrations, HookedProcess process, StoreRequest request) {
        this.loop = loop;
        this.registrations = registrations;
        this.process = process;
        this.request = request;
        this.endpoint = request.endpoint();
        this.isReturning = process.wasRank();
    }

    public HookedProcess process() {
        return process;
    }

    public StoreRequest request() {
        return request;
    }

    /** With the port that was bound, if any port would do. */
    Endpoint endpoint() {
        return endpoint;
    }

    void boundTo(int port) {
        endpoint = new Endpoint(endpoint.host(), port);
    }

    @Nullable
    public Registration registration() {
        return registration;
    }

    @Nullable
    Place place() {
        return stay == null ? null : stay.place;
    }

    /** Its rendezvous does not depend on who holds the port. */
    void markPrivate() {
        isPrivate = true;
    }

    boolean isPrivateAt(Endpoint asked) {
        return isPrivate && !isSpent() && asked.equals(endpoint);
    }

    public CompletableFuture<StoreAnswer> answer() {
        return answer;
    }

    public boolean isOver() {
        return answer.isDone();
    }

    /** Whether the process has let go of the store, or never got it. */
    boolean isSpent() {
        return isTold && (registration == null || registration.isSpent());
    }

    /** Notes that the process has been given its {@link StoreAnswer}. */
    public void markTold() {
        isTold = true;
    }

    /** Completes when PyTorch would have closed the server of a host. */
    CompletableFuture<Void> storeClosed() {
        return storeClosed;
    }

    /** A host has reached its own server, and from now on waits for its peers. */
    void connected() {
        connected.complete(null);
    }

    /** What to do, in place of timing out, once PyTorch would have stopped trying to connect. */
    void insteadOfTimingOut(Runnable lastResort) {
        whenConnectingEnds = lastResort;
    }

    /** What to do for a host that carries on without its peers. */
    void whenGoingOn(Runnable task) {
        whenGoingOn = task;
    }

    /** The times are PyTorch's own, and negative if it has none. */
    public void limit(long connectMillis, long gatherMillis, boolean goesOn) {
        after(connectMillis, () -> {
            if (!connected.isDone()) {
                whenConnectingEnds.run();
            }
        });
        connected.thenRun(() ->
                after(gatherMillis, goesOn ? () -> whenGoingOn.run() : () -> end(new StoreAnswer.TimedOut(true))));
    }

    /** Runs the task after the delay, unless the attempt has its answer by then. A negative delay means never. */
    public void after(long millis, Runnable task) {
        if (millis >= 0 && !isOver()) {
            Future<?> timer = loop.schedule(
                    () -> {
                        if (!isBeingServed) {
                            task.run();
                        }
                    },
                    millis,
                    TimeUnit.MILLISECONDS);
            answer.thenRun(() -> timer.cancel(false));
        }
    }

    /** Leaves any other place first. The result never comes if it has moved on, or is over, before the answer. */
    public CompletableFuture<Result> declareAt(Place place, Hosting hosting) {
        if (stay != null
                && stay.place.equals(place)
                && stay.hosting == hosting
                && (registration == null || !registration.isSpent())) {
            return stay.result;
        } else if (isOver() || isBeingServed) {
            return new CompletableFuture<>();
        }
        Registration old = registration;
        withdraw();
        Stay next = new Stay(place, hosting, new CompletableFuture<>());
        stay = next;
        // Two homes may be one server under two names, which must not see the rank twice.
        CompletableFuture<?> left = old == null
                        || place.isIn(Home.Kind.EMBEDDED)
                        || old.link().job().equals(place.job())
                        || old.link().job().home().kind() != Home.Kind.SERVER
                ? CompletableFuture.completedFuture(null)
                : old.link().askWithin(WITHDRAWAL_SECONDS);
        left.thenCompose(unused -> registrations.linkTo(place)).whenComplete((link, failure) -> {
            if (failure != null) {
                answered(next, new Result(false, AgentException.messageOf(failure)));
            } else if (isAt(next)) {
                Registration issued = registrations.issue(
                        link, place, request.declaration(place.address(), hosting, process, isReturning));
                registration = issued;
                process.declared();
                issued.taken().thenAccept(isTaken -> answered(next, new Result(isTaken, issued.refusal())));
            }
        });
        return next.result;
    }

    /** Declares there for good, and serves the process once it is let in. */
    public void join(Place place, Hosting hosting) {
        declareAt(place, hosting).thenAccept(result -> {
            if (result.isTaken) {
                serveWhenReady();
            } else {
                end(new StoreAnswer.Refused(result.refusal));
            }
        });
    }

    void serveWhenReady() {
        whenReady(isLetIn -> {
            if (isLetIn) {
                serve();
            } else {
                end(new StoreAnswer.CutOff());
            }
        });
    }

    /** Says whether it was let in at its present place, unless it has moved on by then. */
    void whenReady(Consumer<Boolean> then) {
        Registration present = Objects.requireNonNull(registration);
        present.ready().thenAccept(isLetIn -> {
            if (present.equals(registration) && !isOver()) {
                then.accept(isLetIn);
            }
        });
    }

    void serve() {
        Registration present = registration;
        if (present == null || isBeingServed || isOver()) {
            return;
        }
        isBeingServed = true;
        present.firstConnectionClosed().thenRun(() -> storeClosed.complete(null));
        present.openPort(loop)
                .whenComplete((port, failure) -> end(
                        failure == null
                                ? new StoreAnswer.Served(port, endpoint.port(), present.run())
                                : new StoreAnswer.Refused(AgentException.messageOf(failure))));
    }

    void withdraw() {
        Registration old = registration;
        stay = null;
        registration = null;
        if (old != null) {
            registrations.withdraw(old);
        }
    }

    void timeOut() {
        end(new StoreAnswer.TimedOut(false));
    }

    /** Gives the attempt its answer. Only the first call counts. */
    public void end(StoreAnswer how) {
        if (!isOver() && (how instanceof StoreAnswer.Direct || how instanceof StoreAnswer.Refused)) {
            if (how instanceof StoreAnswer.Direct) {
                withdraw();
            }
            // The port is free before PyTorch tries it.
            storeClosed.complete(null);
        }
        answer.complete(how);
    }

    /** Its constructor has raised, or its process is ending. */
    public void abandon() {
        end(new StoreAnswer.CutOff());
        markTold();
        storeClosed.complete(null);
    }

    private boolean isAt(Stay one) {
        return one.equals(stay) && !isOver();
    }

    private void answered(Stay one, Result result) {
        if (isAt(one)) {
            if (!result.isTaken) {
                withdraw();
            }
            one.result.complete(result);
        }
    }
}
