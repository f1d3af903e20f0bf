package dev.muster.internal.agent;

import dev.muster.internal.agent.HookSocket.Call;
import dev.muster.internal.declared.RunResult;
import dev.muster.internal.link.Frame;
import dev.muster.internal.link.Link;
import dev.muster.internal.positions.Contexts;
import dev.muster.internal.process.Supervisor;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Keeps the command's hooked processes, and passes each of their requests to whoever handles it. */
final class Hooks {
    private static final Map<String, ?> NOTED = Map.of("noted", true);

    /** The error with which a process ended. */
    record LastWords(int pid, String error) {}

    private final Supervisor supervisor;
    private final Declarations declarations;
    private final Links links;
    private final Journal journal;
    private final Console console;
    private final Map<Long, HookedProcess> byPid = new LinkedHashMap<>();
    private long lastProcess;
    private boolean commandEnded;
    private @Nullable LastWords firstLastWords;

    Hooks(Supervisor supervisor, Declarations declarations, Links links, Journal journal, Console console) {
        this.supervisor = supervisor;
        this.declarations = declarations;
        this.links = links;
        this.journal = journal;
        this.console = console;
    }

    void handle(Call call) {
        String request = call.request().text("request");
        HookedProcess process = request.equals("hold") ? null : byPid.get(call.pid());
        if (process != null && handleOwn(process, request, call)) {
            return;
        }
        // Anyone on this node can reach the socket, but only the command is listened to.
        List<Long> ancestry = supervisor.ancestry(call.pid());
        if (ancestry.isEmpty()) {
            if (request.equals("hold")) {
                console.sayOnce("a process that a daemon started for the command stays on PyTorch's own store."
                        + " Put `muster run` inside srun, ssh or docker, next to the program.");
            }
            call.reply(NOTED);
            return;
        }
        switch (request) {
            case "hold" -> hold(call, ancestry);
            case "stopping" -> markStopped(pidsIn(call));
            case "dismissing" ->
                pidsIn(call).stream().map(byPid::get).filter(Objects::nonNull).forEach(HookedProcess::dismiss);
            case "spawning" -> declarations.spawning(call);
            case HookSocket.POSITION -> call.channel().close();
            case "say" -> console.sayOnce(Link.cut(call.request().text("line"), Link.MOST_ERROR_CHARS));
            default -> {}
        }
        call.reply(NOTED);
    }

    /** Returns their pids. A rank that has left the run, to initialise again or to save its work, is spared. */
    List<Long> markRanksStopped(Uplink link, long run) {
        List<Long> pids = byPid.values().stream()
                .filter(process -> process.isAtWorkIn(link, run))
                .map(HookedProcess::pid)
                .toList();
        markStopped(pids);
        return pids;
    }

    /** Whoever ends from now on was stopped, and did not fail. */
    void commandEnded() {
        commandEnded = true;
    }

    /** The pids of the live processes that are or were ranks. */
    List<Long> ranks() {
        return byPid.values().stream()
                .filter(HookedProcess::wasRank)
                .map(HookedProcess::pid)
                .toList();
    }

    boolean hasRankOrLauncher() {
        return byPid.values().stream().anyMatch(process -> process.wasRank() || process.launchersDestination() != null);
    }

    boolean waitsForLostPeer(long pid) {
        HookedProcess process = byPid.get(pid);
        return process != null
                && process.ticketsInRuns().stream().anyMatch(ticket -> {
                    RunResult run = journal.run(ticket.link().job(), ticket.run());
                    return run != null
                            && run.closed()
                            && ticket.link().lookout().standsInACall(ticket);
                });
    }

    /** The first since any process last asked for a store. */
    LastWords firstLastWords() {
        return Objects.requireNonNullElse(firstLastWords, new LastWords(0, ""));
    }

    void forgetAll() {
        List.copyOf(byPid.values()).forEach(this::forget);
    }

    /** Returns false if the request is not about the process's own stores. */
    private boolean handleOwn(HookedProcess process, String request, Call call) {
        Ticket ticket = process.ticket(call.request().number("id"));
        String error = call.request().text("error");
        Ticket watched = process.ticket(call.request().number("watched"));
        if (watched != null) {
            watched.link().lookout().finished(watched, Sample.countsIn(call.request()));
        }
        if (request.equals(HookSocket.POSITION) && ticket != null) {
            // A watcher that has just been stopped sends an empty sample.
            if (ticket.isInRun() && call.request().has("busy")) {
                ticket.link().lookout().sampled(ticket, Sample.of(call.request()), call.channel()::isActive);
            }
        } else if (request.equals("gpus") && ticket != null) {
            ticket.link().send(new Frame.Gpus(contextsOf(ticket, call.request())));
            call.reply(NOTED);
        } else if (request.equals("declare")) {
            firstLastWords = null;
            declarations.declare(process, call);
        } else if (request.equals("workers")) {
            declarations.workers(process, call);
        } else if (request.equals("in_touch")) {
            call.reply(Map.of("millis", links.millisInTouch()));
        } else if (request.equals("await") && ticket != null) {
            ticket.ready().thenAccept(ready -> call.reply(Map.of("ready", ready)));
        } else if (request.equals("failed") && ticket != null) {
            afterItsCause(process, call, () -> explain(process, ticket, call));
        } else if (request.equals("destroyed") && ticket != null) {
            afterItsCause(process, call, () -> {
                process.destroyed(ticket, error);
                call.reply(NOTED);
            });
        } else if (request.equals("exit")) {
            afterItsCause(process, call, () -> {
                if (firstLastWords == null && !error.isEmpty() && !process.isStop(error)) {
                    firstLastWords = new LastWords((int) process.pid(), error);
                }
                process.exiting(error);
                call.reply(NOTED);
            });
        } else if (request.equals("restart")) {
            process.restartWorkers();
            call.reply(NOTED);
        } else {
            return false;
        }
        return true;
    }

    private void afterItsCause(HookedProcess process, Call call, Runnable report) {
        FollowOnErrors.report(
                call.request().text("error"),
                () -> process.ticketsInRuns().stream()
                        .map(ticket -> journal.run(ticket.link().job(), ticket.run()))
                        .allMatch(run -> run == null || run.closed() || run.firstFailure() != null),
                (task, millis) -> call.channel().eventLoop().schedule(task, millis, TimeUnit.MILLISECONDS),
                report);
    }

    /** It asks before the rank leaves, while the store still looks as it did to the rank. */
    private void explain(HookedProcess process, Ticket ticket, Call call) {
        boolean timedOut = call.request().flag("timed_out");
        RunResult run = journal.run(ticket.link().job(), ticket.run());
        boolean isCutOff = ticket.link().loss() != null
                || !ticket.ready().getNow(true)
                || (run != null && (run.closed() || run.firstFailure() != null));
        (timedOut || isCutOff ? ticket.link().ask(ticket.run()) : CompletableFuture.completedFuture(""))
                .thenAccept(explanation -> {
                    process.initFailed(ticket, call.request().text("error"), timedOut);
                    call.reply(Map.of("explanation", explanation));
                });
    }

    private void hold(Call lifeline, List<Long> ancestry) {
        // The process has replaced its program, or its pid has been reused.
        Optional.ofNullable(byPid.get(lifeline.pid())).ifPresent(this::forget);
        HookedProcess process = new HookedProcess(
                ++lastProcess, ancestry, () -> commandEnded || supervisor.wasAskedToStop(), links::left);
        byPid.put(process.pid(), process);
        supervisor.watch(process.pid());
        lifeline.channel().closeFuture().addListener(closed -> forget(process));
    }

    private void forget(HookedProcess process) {
        if (byPid.remove(process.pid(), process)) {
            process.ended();
            supervisor.unwatch(process.pid());
        }
    }

    private static Contexts contextsOf(Ticket ticket, Fields fields) {
        List<String> indexes = fields.list("indexes");
        return new Contexts(
                ticket.rankId(),
                fields.number("local_rank"),
                IntStream.range(0, Math.min(indexes.size(), Contexts.MOST_GPUS))
                        .mapToObj(i -> new Contexts.Gpu(
                                Integer.parseInt(indexes.get(i)),
                                fields.list("uuids").get(i)))
                        .toList());
    }

    private static List<Long> pidsIn(Call call) {
        return call.request().list("pids").stream().map(Long::valueOf).toList();
    }

    private void markStopped(List<Long> pids) {
        Set<Long> set = Set.copyOf(pids);
        byPid.values().forEach(process -> process.markStopped(set));
    }
}
