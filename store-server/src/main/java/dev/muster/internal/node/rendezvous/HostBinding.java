package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.net.link.PortAnswer;
import dev.muster.internal.net.transport.LinuxHost;
import dev.muster.internal.node.link.Home;
import dev.muster.internal.node.link.Place;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Does for a host what PyTorch would: binds its port, and then dials its address. */
public final class HostBinding {
    private static final long HOLDER_PATIENCE_MILLIS = 2000;

    private final RendezvousContext context;
    private final StoreAttempt attempt;
    private final StoreRequest request;
    private final HookedProcess process;

    public HostBinding(RendezvousContext context, StoreAttempt attempt) {
        this.context = context;
        this.attempt = attempt;
        this.request = attempt.request();
        this.process = attempt.process();
    }

    public void start() {
        int number = attempt.endpoint().port();
        HeldPort held = context.ports().at(number);
        if (held != null
                && held.host().equals(process)
                && (request.role() != Role.PLAIN || request.sharesServerWith(held.request()))) {
            share(held);
        } else if (request.role() == Role.PLAIN) {
            hostOwnStore();
        } else if (plan().knowledge() == Places.Knowledge.LAUNCHERS) {
            attempt.connected();
            attempt.join(plan().place(), Hosting.HOSTS);
        } else {
            context.ports().bind(number, attempt).thenAccept(port -> {
                if (port == null) {
                    portIsTaken();
                } else if (!attempt.isOver()) {
                    attempt.boundTo(port.number());
                    bound(port);
                }
            });
        }
    }

    private Places.Plan plan() {
        return context.places().plan(request, attempt.endpoint(), process);
    }

    private void share(HeldPort held) {
        held.keepFor(attempt);
        held.forceChoice(HomeChoice::cannotWait);
        held.place().thenAccept(place -> {
            if (place != null) {
                hostAt(place, request.role() == Role.PLAIN ? Hosting.HOSTS : Hosting.HOLDS, null);
            }
        });
    }

    /** A store that the program builds itself stays PyTorch's, unless it would share the server of a group. */
    private void hostOwnStore() {
        Place place = request.hasHosted() ? process.privatePlaceAt(attempt.endpoint()) : null;
        if (place != null && context.ports().at(attempt.endpoint().port()) == null) {
            hostAt(place, Hosting.HOSTS, null);
        } else {
            leaveToPyTorch();
        }
    }

    private void bound(HeldPort port) {
        Places.Plan plan = plan();
        if (plan.knowledge() == Places.Knowledge.WHOLE) {
            port.reserve();
            attempt.markPrivate();
        }
        if (plan.knowledge() != Places.Knowledge.NONE) {
            hostAt(plan.place(), Hosting.HOLDS, port);
            return;
        }
        // Its address may name another node, whose store it would then use.
        new HostSearch(context, attempt, new HostSearch.Host() {
                    @Override
                    public void isHere() {
                        chooseHome(plan.place(), port);
                    }

                    @Override
                    public void goTo(Place place) {
                        hostAt(place, Hosting.HOSTS, port);
                    }

                    @Override
                    public void standIn() {
                        hostAt(plan.place(), Hosting.HOLDS, port);
                    }
                })
                .start();
    }

    private void chooseHome(Place named, HeldPort port) {
        Place earlier = process.placeHosted(attempt.endpoint().port(), request.size());
        if (earlier != null || !named.isIn(Home.Kind.SERVER) || request.role() == Role.LAUNCHER) {
            // Ranks that have initialised again ahead of their host wait where it was before.
            hostAt(earlier != null ? earlier : named, Hosting.HOLDS, port);
            return;
        }
        Place inAgent = context.places().inAgent(attempt.endpoint());
        HomeChoice choice = new HomeChoice(
                named,
                named.address().scope().equals(context.node().commandId())
                        && !context.homes().isGuarded(),
                request.rank(),
                request.size());
        port.await(choice);
        attempt.connected();
        choice.staysInAgent().thenAccept(stays -> hostAt(stays ? inAgent : named, Hosting.HOLDS, port));
        attempt.whenGoingOn(() -> {
            choice.cannotWait();
            port.place().thenRun(attempt::serve);
        });
        context.ports().announce();
        if (request.role() != Role.RANK) {
            choice.cannotWait();
        } else if (!choice.isMade()) {
            attempt.declareAt(named, Hosting.HOLDS).thenAccept(result -> {
                if (result.isTaken()) {
                    // Ranks that cannot reach the port have found it on the server.
                    attempt.whenReady(isLetIn -> decide(choice, isLetIn));
                } else {
                    choice.stayInAgent();
                }
            });
        }
    }

    private void decide(HomeChoice choice, boolean isLetIn) {
        if (isLetIn || Objects.requireNonNull(attempt.registration()).link().loss() == null) {
            choice.spansCommands();
        } else {
            choice.stayInAgent();
        }
    }

    private void hostAt(Place place, Hosting hosting, @Nullable HeldPort port) {
        attempt.connected();
        if (port != null) {
            port.expect(place);
            context.ports().announce();
        }
        CompletableFuture<Void> declared = new CompletableFuture<>();
        attempt.whenGoingOn(() -> declared.thenRun(attempt::serve));
        attempt.declareAt(place, hosting).thenAccept(result -> {
            if (result.isTaken()) {
                if (port != null) {
                    process.hosts(attempt.endpoint().port(), request.size(), place);
                    port.leadsTo(place);
                }
                noteLaunch(place, port);
                attempt.serveWhenReady();
                declared.complete(null);
            } else if (port != null
                    && hosting == Hosting.HOLDS
                    && !place.isIn(Home.Kind.EMBEDDED)
                    && !context.homes().isGuarded()) {
                context.console().sayOnce(result.refusal() + ". This `muster run` serves the job itself.");
                hostAt(context.places().inAgent(attempt.endpoint()), hosting, port);
            } else {
                attempt.end(new StoreAnswer.Refused(result.refusal()));
            }
        });
    }

    private void noteLaunch(Place place, @Nullable HeldPort port) {
        if (request.isLaunchersOwn()) {
            int held = port == null ? attempt.endpoint().port() : port.number();
            process.launches(new Launch(place, attempt.endpoint(), request.nodes() == 1, held));
        }
    }

    private void portIsTaken() {
        Places.Plan plan = plan();
        HeldPort held = context.ports().at(attempt.endpoint().port());
        if (context.inheritsServer(attempt)) {
            if (held == null) {
                leaveToPyTorch();
            } else {
                new HostSearch(context, attempt, null).start();
            }
        } else if (plan.knowledge() == Places.Knowledge.WHOLE
                && (request.role() == Role.LAUNCHER || !request.expectsError())) {
            attempt.markPrivate();
            if (request.role() == Role.LAUNCHER) {
                context.ports().bind(0, attempt).thenAccept(spare -> hostAt(plan.place(), Hosting.HOLDS, spare));
            } else {
                hostAt(plan.place(), Hosting.HOLDS, null);
            }
        } else if (request.mayBeClient()) {
            new HostSearch(context, attempt, null).start();
        } else if (held != null || !mayBeMuster()) {
            leaveToPyTorch();
        } else {
            context.prober()
                    .resolve(request.host(), attempt.endpoint().port())
                    .thenCompose(target -> context.probe(target, request, HOLDER_PATIENCE_MILLIS))
                    .thenAccept(found -> heardHolder(found, plan.place()));
        }
    }

    /**
     * Whether to probe the port's holder. An unrelated program should not be sent a probe, so only a Java process or
     * an unknown holder is asked, unless {@code --job} names the job on a server.
     */
    private boolean mayBeMuster() {
        return context.places().isNamedExactly()
                || LinuxHost.listenerOn(attempt.endpoint().port())
                        .map(holder -> holder.name().equals("java"))
                        .orElse(true);
    }

    private void heardHolder(Prober.Found found, Place named) {
        if (found.answer() instanceof PortAnswer.Server sidecar) {
            context.sendToSidecar(attempt, sidecar, Objects.requireNonNull(found.at()));
        } else if (found.answer() instanceof PortAnswer.Nobody
                && context.places().isNamedExactly()
                && !request.expectsError()) {
            // The job's other ranks will not follow that holder either, and so will ask the server.
            hostAt(named, Hosting.HOLDS, null);
        } else {
            leaveToPyTorch();
        }
    }

    /** PyTorch then binds the port, or raises its own error. */
    private void leaveToPyTorch() {
        int number = attempt.endpoint().port();
        HeldPort held = context.ports().at(number);
        Optional<LinuxHost.Listener> holder = held != null
                ? Optional.of(LinuxHost.describe(held.host().pid()))
                : number == 0 ? Optional.empty() : LinuxHost.listenerOn(number);
        attempt.end(new StoreAnswer.Direct(
                false,
                holder.map(it -> "port " + number + " is held by pid " + it.pid() + " (" + it.command() + ")")
                        .orElse("")));
    }
}
