package dev.muster.internal.node.hook;

import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.node.common.Loops;
import dev.muster.internal.node.hook.HookSocket.Call;
import dev.muster.internal.node.link.Home;
import dev.muster.internal.node.link.Journal;
import dev.muster.internal.node.link.Place;
import dev.muster.internal.node.link.Tickets;
import dev.muster.internal.node.rendezvous.Arrival;
import dev.muster.internal.node.rendezvous.Binding;
import dev.muster.internal.node.rendezvous.HeldPort;
import dev.muster.internal.node.rendezvous.HookedProcess;
import dev.muster.internal.node.rendezvous.Search;
import dev.muster.internal.node.rendezvous.StoreRequest;
import dev.muster.internal.node.rendezvous.Surroundings;
import dev.muster.internal.node.rendezvous.Verdict;
import dev.muster.internal.node.watch.Lookout;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** Sets a process that is about to build a store on its way to one. */
public final class Declarations {
    /** A group that is only watched does not wait for a server that is away. */
    private static final long WATCHING_PATIENCE_MILLIS = 2000;

    private final Surroundings around;
    private final Tickets tickets;
    private final Journal journal;
    private final boolean watchesRanks;
    private int lastId;

    public Declarations(Surroundings around, Tickets tickets, Journal journal, boolean watchesRanks) {
        this.around = around;
        this.tickets = tickets;
        this.journal = journal;
        this.watchesRanks = watchesRanks;
    }

    void declare(HookedProcess process, StoreRequest request, Call call) {
        if (request.role() == Role.RANK && !request.hasValidRank()) {
            call.reply(new Verdict.Refused("this process initialised as rank "
                            + Link.cut(request.fields().text("rank"), Link.MOST_NAME_CHARS) + " of " + request.size()
                            + ", and a world of that size has no such rank.")
                    .toReply());
            return;
        } else if (request.role() != Role.PLAIN && process.joinJob()) {
            around.supervisor().watch(process.pid());
        }
        if (request.hosting() == Hosting.OWN_STORE) {
            watch(process, request, call);
            return;
        } else if (request.role() != Role.PLAIN) {
            process.watchIn(null);
            journal.noteRendezvous();
        }
        if (request.isOfWholeCall()) {
            around.calls()
                    .declared(request.call(), request.rank(), request.endpoint().port());
        }
        if (request.isLaunchersOwn()) {
            process.launches(null);
        }
        Arrival arrival = new Arrival(around.loop(), tickets, process, request);
        int id = ++lastId;
        process.add(id, arrival);
        call.reply(seat(id, request));
        // Ports and stores that have just been closed must be known to be.
        Loops.afterPendingInput(around.loop(), () -> start(arrival));
    }

    void callEnded(HookMessage.CallEnded ended) {
        around.calls().ended(ended.call(), ended.index());
    }

    private void start(Arrival arrival) {
        StoreRequest request = arrival.request();
        if (arrival.isOver()) {
            return;
        } else if (request.isMaster()) {
            new Binding(around, arrival).start();
            return;
        } else if (request.role() == Role.PLAIN) {
            Place place = arrival.process().privatePlaceAt(request.endpoint());
            HeldPort held = around.ports().at(request.endpoint().port());
            if (place != null && (held == null || !place.equals(held.place().getNow(null)))) {
                arrival.join(place, Hosting.NEEDS_HOST);
                return;
            } else if (around.homes().server() == null) {
                arrival.end(Verdict.Direct.AS_ASKED);
                return;
            }
        }
        new Search(around, arrival, null).start();
    }

    /** For a group that has formed on a store that is not the agent's. */
    private void watch(HookedProcess process, StoreRequest request, Call call) {
        Integer known = process.declarationAs(request.rank(), request.size());
        if (known != null) {
            // The program made the rendezvous itself, and gave that store to its init.
            call.reply(seat(known, request));
            return;
        } else if (!watchesRanks) {
            journal.noteGroupOnAnotherStore();
            call.reply(Map.of());
            return;
        }
        Arrival arrival = new Arrival(around.loop(), tickets, process, request);
        int id = ++lastId;
        process.add(id, arrival);
        Place place = around.places().ofOwnStore(request, process, process.sidecar());
        Runnable watchHere = () -> watchAt(
                new Place(around.places().ownJob(), place.address()),
                arrival,
                () -> arrival.end(Verdict.Direct.AS_ASKED));
        arrival.after(place.isIn(Home.Kind.EMBEDDED) ? -1 : WATCHING_PATIENCE_MILLIS, watchHere);
        arrival.verdict().thenAccept(verdict -> {
            Map<String, Object> reply = new HashMap<>();
            if (verdict instanceof Verdict.Served served) {
                reply.putAll(seat(id, request));
                reply.put("run", served.run());
            }
            arrival.markTold();
            call.reply(reply);
        });
        watchAt(place, arrival, watchHere);
    }

    private static void watchAt(Place place, Arrival arrival, Runnable otherwise) {
        arrival.declareAt(place, Hosting.OWN_STORE).thenAccept(result -> {
            if (result.isTaken()) {
                arrival.end(new Verdict.Served(
                        0, 0, Objects.requireNonNull(arrival.ticket()).run()));
            } else {
                otherwise.run();
            }
        });
    }

    private Map<String, Object> seat(int id, StoreRequest request) {
        return watchesRanks && request.role() == Role.RANK
                ? Map.of(
                        "id",
                        id,
                        "period_millis",
                        Lookout.periodMillis(around.links().stallAfterMillis()))
                : Map.of("id", id);
    }
}
