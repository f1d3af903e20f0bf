package dev.muster.internal.node.hook;

import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.node.common.Loops;
import dev.muster.internal.node.hook.HookSocket.Call;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Home;
import dev.muster.internal.node.link.Place;
import dev.muster.internal.node.link.Registrations;
import dev.muster.internal.node.rendezvous.HeldPort;
import dev.muster.internal.node.rendezvous.HookedProcess;
import dev.muster.internal.node.rendezvous.HostBinding;
import dev.muster.internal.node.rendezvous.HostSearch;
import dev.muster.internal.node.rendezvous.RendezvousContext;
import dev.muster.internal.node.rendezvous.StoreAnswer;
import dev.muster.internal.node.rendezvous.StoreAttempt;
import dev.muster.internal.node.rendezvous.StoreRequest;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** Handles a process's request for a store, by starting a {@link HostBinding} or a {@link HostSearch} for it. */
public final class Declarations {
    /** A group that is only watched does not wait for a server that is away. */
    private static final long WATCHING_PATIENCE_MILLIS = 2000;

    private final RendezvousContext context;
    private final Registrations registrations;
    private final CommandReport report;
    private final boolean watchesRanks;
    private int lastId;

    public Declarations(
            RendezvousContext context, Registrations registrations, CommandReport report, boolean watchesRanks) {
        this.context = context;
        this.registrations = registrations;
        this.report = report;
        this.watchesRanks = watchesRanks;
    }

    void declare(HookedProcess process, StoreRequest request, Call call) {
        if (request.role() == Role.RANK && !request.hasValidRank()) {
            call.reply(new StoreAnswer.Refused("this process initialised as rank "
                            + Text.cut(request.fields().text("rank"), Link.MOST_NAME_CHARS) + " of " + request.size()
                            + ", and a world of that size has no such rank.")
                    .toReply());
            return;
        } else if (request.role() != Role.PLAIN && process.joinJob()) {
            context.supervisor().watch(process.pid());
        }
        if (request.hosting() == Hosting.OWN_STORE) {
            prepare(request).thenRun(() -> watch(process, request, call));
            return;
        } else if (request.role() != Role.PLAIN) {
            process.watchIn(null);
            report.noteRendezvous();
        }
        if (request.isOfWholeCall()) {
            context.calls()
                    .declared(request.call(), request.rank(), request.endpoint().port());
        }
        if (request.isLaunchersOwn()) {
            process.launches(null);
        }
        StoreAttempt attempt = new StoreAttempt(context.loop(), registrations, process, request);
        int id = ++lastId;
        process.add(id, attempt);
        call.reply(seat(id, request));
        // Read pending input first, so that stores which the process has just closed have freed their ports.
        Loops.afterPendingInput(context.loop(), () -> prepare(request).thenRun(() -> start(attempt)));
    }

    void callEnded(HookMessage.CallEnded ended) {
        context.calls().ended(ended.call(), ended.index());
    }

    private CompletableFuture<Void> prepare(StoreRequest request) {
        return context.places().prepare(request.endpoint(), context.loop());
    }

    private void start(StoreAttempt attempt) {
        StoreRequest request = attempt.request();
        if (attempt.isOver()) {
            return;
        } else if (request.isMaster()) {
            new HostBinding(context, attempt).start();
            return;
        } else if (request.role() == Role.PLAIN) {
            Place place = attempt.process().privatePlaceAt(request.endpoint());
            HeldPort held = context.ports().at(request.endpoint().port());
            if (place != null && (held == null || !place.equals(held.place().getNow(null)))) {
                attempt.join(place, Hosting.NEEDS_HOST);
                return;
            } else if (context.homes().server() == null) {
                attempt.end(StoreAnswer.Direct.AS_ASKED);
                return;
            }
        }
        new HostSearch(context, attempt, null).start();
    }

    /** For a group that has formed on a store that is not the agent's. */
    private void watch(HookedProcess process, StoreRequest request, Call call) {
        Integer known = process.declarationAs(request.rank(), request.size());
        if (known != null) {
            // The program made the rendezvous itself, and gave that store to its init.
            call.reply(seat(known, request));
            return;
        } else if (!watchesRanks) {
            report.noteGroupOnAnotherStore();
            call.reply(Map.of());
            return;
        }
        StoreAttempt attempt = new StoreAttempt(context.loop(), registrations, process, request);
        int id = ++lastId;
        process.add(id, attempt);
        Place place = context.places().ofOwnStore(request, process, process.sidecar());
        Runnable watchHere = () -> watchAt(
                new Place(context.places().ownJob(), place.address()),
                attempt,
                () -> attempt.end(StoreAnswer.Direct.AS_ASKED));
        attempt.after(place.isIn(Home.Kind.EMBEDDED) ? -1 : WATCHING_PATIENCE_MILLIS, watchHere);
        attempt.answer().thenAccept(answer -> {
            Map<String, Object> reply = new HashMap<>();
            if (answer instanceof StoreAnswer.Served served) {
                reply.putAll(seat(id, request));
                reply.put("run", served.run());
            }
            attempt.markTold();
            call.reply(reply);
        });
        watchAt(place, attempt, watchHere);
    }

    private static void watchAt(Place place, StoreAttempt attempt, Runnable otherwise) {
        attempt.declareAt(place, Hosting.OWN_STORE).thenAccept(result -> {
            if (result.isTaken()) {
                attempt.end(new StoreAnswer.Served(
                        0, 0, Objects.requireNonNull(attempt.registration()).run()));
            } else {
                otherwise.run();
            }
        });
    }

    private Map<String, Object> seat(int id, StoreRequest request) {
        return Map.of("id", id, "is_watched", watchesRanks && request.role() == Role.RANK);
    }
}
