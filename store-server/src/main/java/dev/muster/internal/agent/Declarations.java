package dev.muster.internal.agent;

import dev.muster.internal.agent.Destination.Left;
import dev.muster.internal.agent.Destination.Taken;
import dev.muster.internal.agent.HookSocket.Call;
import dev.muster.internal.declared.Declaration;
import dev.muster.internal.declared.Declaration.Hosting;
import dev.muster.internal.declared.Declaration.Role;
import dev.muster.internal.link.Link;
import dev.muster.internal.process.Supervisor;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** Answers a process that is about to build a store: with a port of the agent's, with an error, or with nothing. */
final class Declarations {
    private static final long PATIENCE_SECONDS = 60;
    private static final Map<String, ?> LEAVE_IT = Map.of();
    private static final Map<String, ?> ASK_LATER = Map.of("later", true);

    private final EventLoop loop;
    private final Destinations destinations;
    private final Links links;
    private final Supervisor supervisor;
    private final Journal journal;
    private final Console console;
    private final WaitingRanks waiting = new WaitingRanks();
    private final boolean watchesRanks;
    private int lastId;

    Declarations(
            EventLoop loop,
            Destinations destinations,
            Links links,
            Supervisor supervisor,
            Journal journal,
            Console console,
            boolean watchesRanks) {
        this.watchesRanks = watchesRanks;
        this.loop = loop;
        this.destinations = destinations;
        this.links = links;
        this.supervisor = supervisor;
        this.journal = journal;
        this.console = console;
    }

    void declare(HookedProcess process, Call call) {
        Fields fields = call.request();
        StoreRequest request;
        try {
            int port = fields.number("port");
            boolean anyPort = port == 0
                    && fields.flag("is_master")
                    && !fields.text("role").equals("guest");
            request = new StoreRequest(new Endpoint(fields.text("host"), anyPort ? process.anyPort() : port), fields);
        } catch (IOException e) {
            call.reply(error("`muster run` cannot find a free port: " + e.getMessage()));
            return;
        }
        if (request.hosting() == Hosting.OWN_STORE && answerWithoutServer(process, call, request)) {
            return;
        }
        Destination destination = destinationOf(request, process);
        if (destination instanceof Taken && request.role() != Role.GUEST) {
            journal.noteRendezvous();
        }
        if (destination == null) {
            call.reply(declined(request));
        } else if (destination instanceof Left left) {
            journal.noteGroupOnAnotherStore();
            console.sayOnce(left.reason());
            call.reply(LEAVE_IT);
        } else if (request.role() == Role.RANK && !request.hasValidRank()) {
            call.reply(error("this process initialised as rank " + Link.cut(fields.text("rank"), Link.MOST_NAME_CHARS)
                    + " of " + request.size() + ", and a world of that size has no such rank."));
        } else {
            Taken taken = (Taken) destination;
            links.of(taken.job()).whenComplete((link, failure) -> {
                if (failure != null) {
                    call.reply(error(String.valueOf(Objects.requireNonNullElse(failure.getCause(), failure)
                            .getMessage())));
                } else {
                    // The store must hear first that this process has closed its earlier connections.
                    Loops.afterPendingInput(loop, () -> declare(process, call, request, taken, link));
                }
            });
        }
    }

    void spawning(Call call) {
        destinations.spawning(call.pid(), call.request().number("ranks"));
    }

    /** A launcher says where it sends its workers, or only asks whether it is on Muster. */
    void workers(HookedProcess launcher, Call call) {
        Destination destination = launcher.launchersDestination();
        if (destination != null && call.request().has("host")) {
            destinations.ofWorkers(
                    new Endpoint(call.request().text("host"), call.request().number("port")),
                    launcher.pid(),
                    destination);
        }
        call.reply(Map.of("taken", destination instanceof Taken));
    }

    /** Returns whether a group on a store of its own needs no declaration, and has been told so. */
    private boolean answerWithoutServer(HookedProcess process, Call call, StoreRequest request) {
        Integer id = process.declarationAs(request.rank(), request.size());
        if (id != null) {
            // The program made the rendezvous itself, and gave that store to its init.
            call.reply(seat(id, Objects.requireNonNull(process.ticket(id))));
        } else if (!watchesRanks) {
            journal.noteGroupOnAnotherStore();
            call.reply(LEAVE_IT);
        }
        return id != null || !watchesRanks;
    }

    private Map<String, Object> seat(int id, Ticket ticket) {
        Map<String, Object> reply = new HashMap<>(Map.of("id", id));
        if (watchesRanks && ticket.isInRun()) {
            reply.put("period_millis", ticket.link().lookout().periodMillis());
        }
        return reply;
    }

    private @Nullable Destination destinationOf(StoreRequest request, HookedProcess process) {
        if (request.hosting() == Hosting.OWN_STORE) {
            return destinations.ofOwnStore(request, process.ancestry());
        } else if (request.role() == Role.GUEST) {
            return destinations.ofGuest(request.endpoint(), process.ancestry());
        } else if (request.role() != Role.LAUNCHER) {
            return destinations.ofRank(
                    request,
                    process.ancestry(),
                    pid -> isAlone(pid, process, request.size()),
                    there -> waiting.anyAt(there, request.size()));
        } else if (request.isForWorkers()) {
            Destination launchers = process.launchersDestination();
            return launchers == null
                    ? new Left("")
                    : destinations.ofWorkers(request.endpoint(), process.pid(), launchers);
        }
        Destination destination = destinations.ofLauncher(request, process.pid());
        process.launchesAt(destination);
        return destination;
    }

    /**
     * Another Python may be a rank or start one, and a shell that sleeps may be staggering them. A rank's own children
     * may be ranks too, while those of its spawner are known to be too few.
     */
    private boolean isAlone(long pid, HookedProcess rank, int worldSize) {
        Supervisor.Relatives relatives = supervisor.relativesOf(pid);
        return (pid != rank.pid() || relatives.descendants() < worldSize - 1)
                && relatives.otherPrograms().stream()
                        .noneMatch(name -> name.contains("python") || name.equals("sleep"));
    }

    private void declare(HookedProcess process, Call call, StoreRequest request, Taken taken, Uplink link) {
        if (process.hasEnded()) {
            return;
        }
        boolean isRank = request.role() == Role.RANK;
        Ticket ticket = new Ticket(
                link,
                new Declaration(
                        request.role(),
                        taken.address(),
                        request.hosting(),
                        isRank ? request.rank() : 0,
                        isRank ? request.size() : 0,
                        process.number(),
                        (int) process.pid(),
                        process.wasRank(),
                        request.fields().text("device"),
                        isRank ? request.expectation(process.isTheCommand()) : Declaration.Expectation.NONE));
        if (isRank && !ticket.hasOwnStore() && waiting.add(taken, request, ticket)) {
            console.sayOnce("two processes wait as one rank at " + request.endpoint()
                    + ". If they are of different jobs, those may mix: give each a fixed port or a `muster run` of its"
                    + " own. A search for a free port finds this one each time.");
        }
        int id = ++lastId;
        Future<?> patience = link.afterPatience(PATIENCE_SECONDS, () -> {
            String why = "the server at " + link.server() + " did not answer in " + PATIENCE_SECONDS + "s";
            process.initFailed(ticket, why, true);
            ticket.turnedAway(why);
        });
        ticket.declare(loop).thenAccept(isTaken -> {
            patience.cancel(false);
            if (isTaken) {
                links.follow(taken);
                Map<String, Object> reply = seat(id, ticket);
                reply.put("run", ticket.run());
                if (!ticket.hasOwnStore()) {
                    reply.putAll(Map.of(
                            "port",
                            ticket.port(),
                            "asked_port",
                            request.endpoint().port()));
                }
                call.reply(reply);
            } else {
                call.reply(ticket.refusal().isEmpty() ? declined(request) : error(ticket.refusal()));
            }
        });
        process.add(id, ticket);
    }

    /** A client may be early for a rank or launcher that has yet to ask for the address. */
    private static Map<String, ?> declined(StoreRequest request) {
        return request.hosting() == Hosting.HOSTS ? LEAVE_IT : ASK_LATER;
    }

    private static Map<String, ?> error(String message) {
        return Map.of("error", message);
    }
}
