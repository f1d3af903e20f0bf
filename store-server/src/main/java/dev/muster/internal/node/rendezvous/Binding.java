package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.net.link.PortAnswer;
import dev.muster.internal.net.transport.Host;
import dev.muster.internal.node.link.Home;
import dev.muster.internal.node.link.Place;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Does for a host what PyTorch would: binds its port, and then dials its address. */
public final class Binding {
    private static final long HOLDER_PATIENCE_MILLIS = 2000;

    private final Surroundings around;
    private final Arrival arrival;
    private final StoreRequest request;
    private final HookedProcess process;

    public Binding(Surroundings around, Arrival arrival) {
        this.around = around;
        this.arrival = arrival;
        this.request = arrival.request();
        this.process = arrival.process();
    }

    public void start() {
        int number = arrival.endpoint().port();
        HeldPort held = around.ports().at(number);
        if (held != null
                && held.host().equals(process)
                && (request.role() != Role.PLAIN || request.sharesServerWith(held.request()))) {
            share(held);
        } else if (request.role() == Role.PLAIN) {
            hostOwnStore();
        } else if (plan().knowledge() == Places.Knowledge.LAUNCHERS) {
            arrival.connected();
            arrival.join(plan().place(), Hosting.HOSTS);
        } else {
            around.ports().bind(number, arrival).thenAccept(port -> {
                if (port == null) {
                    portIsTaken();
                } else if (!arrival.isOver()) {
                    arrival.boundTo(port.number());
                    bound(port);
                }
            });
        }
    }

    private Places.Plan plan() {
        return around.places().plan(request, arrival.endpoint(), process);
    }

    private void share(HeldPort held) {
        held.keepFor(arrival);
        held.forceChoice(HomeChoice::cannotWait);
        held.place().thenAccept(place -> {
            if (place != null) {
                hostAt(place, request.role() == Role.PLAIN ? Hosting.HOSTS : Hosting.HOLDS, null);
            }
        });
    }

    /** A store that the program builds itself stays PyTorch's, unless it would share the server of a group. */
    private void hostOwnStore() {
        Place place = request.hasHosted() ? process.privatePlaceAt(arrival.endpoint()) : null;
        if (place != null && around.ports().at(arrival.endpoint().port()) == null) {
            hostAt(place, Hosting.HOSTS, null);
        } else {
            leaveToPyTorch();
        }
    }

    private void bound(HeldPort port) {
        Places.Plan plan = plan();
        if (plan.knowledge() == Places.Knowledge.WHOLE) {
            port.reserve();
            arrival.markPrivate();
        }
        if (plan.knowledge() != Places.Knowledge.NONE) {
            hostAt(plan.place(), Hosting.HOLDS, port);
            return;
        }
        // Its address may name another node, whose store it would then use.
        new Search(around, arrival, new Search.Host() {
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
        Place earlier = process.placeHosted(arrival.endpoint().port(), request.size());
        if (earlier != null || !named.isIn(Home.Kind.SERVER) || request.role() == Role.LAUNCHER) {
            // Ranks that have initialised again ahead of their host wait where it was before.
            hostAt(earlier != null ? earlier : named, Hosting.HOLDS, port);
            return;
        }
        Place inAgent = around.places().inAgent(arrival.endpoint());
        HomeChoice choice = new HomeChoice(
                named,
                named.address().scope().equals(around.node().commandId())
                        && !around.homes().isGuarded(),
                request.rank(),
                request.size());
        port.await(choice);
        arrival.connected();
        choice.staysInAgent().thenAccept(stays -> hostAt(stays ? inAgent : named, Hosting.HOLDS, port));
        arrival.whenGoingOn(() -> {
            choice.cannotWait();
            port.place().thenRun(arrival::serve);
        });
        around.ports().announce();
        if (request.role() != Role.RANK) {
            choice.cannotWait();
        } else if (!choice.isMade()) {
            arrival.declareAt(named, Hosting.HOLDS).thenAccept(result -> {
                if (result.isTaken()) {
                    // Ranks that cannot reach the port have found it on the server.
                    arrival.whenReady(isLetIn -> decide(choice, isLetIn));
                } else {
                    choice.stayInAgent();
                }
            });
        }
    }

    private void decide(HomeChoice choice, boolean isLetIn) {
        if (isLetIn || Objects.requireNonNull(arrival.ticket()).link().loss() == null) {
            choice.spansCommands();
        } else {
            choice.stayInAgent();
        }
    }

    private void hostAt(Place place, Hosting hosting, @Nullable HeldPort port) {
        arrival.connected();
        if (port != null) {
            port.expect(place);
            around.ports().announce();
        }
        CompletableFuture<Void> declared = new CompletableFuture<>();
        arrival.whenGoingOn(() -> declared.thenRun(arrival::serve));
        arrival.declareAt(place, hosting).thenAccept(result -> {
            if (result.isTaken()) {
                if (port != null) {
                    process.hosts(arrival.endpoint().port(), request.size(), place);
                    port.leadsTo(place);
                }
                noteLaunch(place, port);
                arrival.serveWhenReady();
                declared.complete(null);
            } else if (port != null
                    && hosting == Hosting.HOLDS
                    && !place.isIn(Home.Kind.EMBEDDED)
                    && !around.homes().isGuarded()) {
                around.console().sayOnce(result.refusal() + ". This `muster run` serves the job itself.");
                hostAt(around.places().inAgent(arrival.endpoint()), hosting, port);
            } else {
                arrival.end(new Verdict.Refused(result.refusal()));
            }
        });
    }

    private void noteLaunch(Place place, @Nullable HeldPort port) {
        if (request.isLaunchersOwn()) {
            int held = port == null ? arrival.endpoint().port() : port.number();
            process.launches(new Launch(place, arrival.endpoint(), request.nodes() == 1, held));
        }
    }

    private void portIsTaken() {
        Places.Plan plan = plan();
        HeldPort held = around.ports().at(arrival.endpoint().port());
        if (around.inheritsServer(arrival)) {
            if (held == null) {
                leaveToPyTorch();
            } else {
                new Search(around, arrival, null).start();
            }
        } else if (plan.knowledge() == Places.Knowledge.WHOLE
                && (request.role() == Role.LAUNCHER || !request.expectsError())) {
            arrival.markPrivate();
            if (request.role() == Role.LAUNCHER) {
                around.ports().bind(0, arrival).thenAccept(spare -> hostAt(plan.place(), Hosting.HOLDS, spare));
            } else {
                hostAt(plan.place(), Hosting.HOLDS, null);
            }
        } else if (request.mayBeClient()) {
            new Search(around, arrival, null).start();
        } else if (held != null || !mayBeMuster()) {
            leaveToPyTorch();
        } else {
            around.prober()
                    .resolve(request.host(), arrival.endpoint().port())
                    .thenCompose(target -> around.probe(target, request, HOLDER_PATIENCE_MILLIS))
                    .thenAccept(found -> heardHolder(found, plan.place()));
        }
    }

    /** A stranger's server is sent nothing, unless the answer matters. */
    private boolean mayBeMuster() {
        return around.places().isNamedExactly()
                || Host.listenerOn(arrival.endpoint().port())
                        .map(holder -> holder.name().equals("java"))
                        .orElse(true);
    }

    private void heardHolder(Prober.Found found, Place named) {
        if (found.answer() instanceof PortAnswer.Server sidecar) {
            around.sendToSidecar(arrival, sidecar, Objects.requireNonNull(found.at()));
        } else if (found.answer() instanceof PortAnswer.Nobody
                && around.places().isNamedExactly()
                && !request.expectsError()) {
            // The job's other ranks will not follow that holder either, and so will ask the server.
            hostAt(named, Hosting.HOLDS, null);
        } else {
            leaveToPyTorch();
        }
    }

    /** PyTorch then binds the port, or raises its own error. */
    private void leaveToPyTorch() {
        int number = arrival.endpoint().port();
        HeldPort held = around.ports().at(number);
        Optional<Host.Listener> holder = held != null
                ? Optional.of(Host.describe(held.host().pid()))
                : number == 0 ? Optional.empty() : Host.listenerOn(number);
        arrival.end(new Verdict.Direct(
                false,
                holder.map(it -> "port " + number + " is held by pid " + it.pid() + " (" + it.command() + ")")
                        .orElse("")));
    }
}
