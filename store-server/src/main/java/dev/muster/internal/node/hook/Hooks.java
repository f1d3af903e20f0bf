package dev.muster.internal.node.hook;

import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.common.Endpoint;
import dev.muster.internal.node.common.Loops;
import dev.muster.internal.node.hook.HookSocket.Call;
import dev.muster.internal.node.link.AgentLink;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Links;
import dev.muster.internal.node.link.Registration;
import dev.muster.internal.node.process.Supervisor;
import dev.muster.internal.node.rendezvous.HookedProcess;
import dev.muster.internal.node.rendezvous.Launch;
import dev.muster.internal.node.rendezvous.RendezvousContext;
import dev.muster.internal.node.rendezvous.StoreAnswer;
import dev.muster.internal.node.rendezvous.StoreAttempt;
import dev.muster.internal.node.watch.Sample;
import io.netty.channel.EventLoop;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Keeps the command's hooked processes, and passes each of their messages to whoever handles it. */
public final class Hooks {
    private static final Map<String, ?> NOTED = Map.of("noted", true);

    /** The error with which a process ended. */
    public record LastWords(int pid, String error) {}

    private final EventLoop loop;
    private final Supervisor supervisor;
    private final Declarations declarations;
    private final Links links;
    private final CommandReport report;
    private final Console console;
    private final Runnable beforeWorkersStart;
    private final Map<Long, HookedProcess> byPid = new LinkedHashMap<>();
    private long lastProcess;
    private boolean commandEnded;
    private @Nullable LastWords firstLastWords;

    public Hooks(
            RendezvousContext context, Declarations declarations, CommandReport report, Runnable beforeWorkersStart) {
        this.loop = context.loop();
        this.supervisor = context.supervisor();
        this.declarations = declarations;
        this.links = context.links();
        this.report = report;
        this.console = context.console();
        this.beforeWorkersStart = beforeWorkersStart;
    }

    public void handle(Call call) {
        HookMessage message = call.message();
        HookedProcess process = message instanceof HookMessage.Hold ? null : byPid.get(call.pid());
        if (process != null && handleOwn(process, message, call)) {
            return;
        }
        // Anyone on this node can reach the socket, but only the command is listened to.
        List<Long> ancestry = process != null ? process.ancestry() : supervisor.ancestry(call.pid());
        if (message instanceof HookMessage.Sampled) {
            call.channel().close();
        } else if (message instanceof HookMessage.CallEnded ended) {
            // The sender may have exited, so its ancestry is not checked. Only the call's own processes know its name.
            declarations.callEnded(ended);
        } else if (!ancestry.isEmpty()) {
            handleAnyones(message, call, ancestry);
        } else if (message instanceof HookMessage.Hold) {
            console.sayOnce(
                    "a process that a daemon started for the command is not watched. Put `muster run` inside srun, ssh or docker, next to the program.");
        }
        call.reply(message instanceof HookMessage.Declare ? StoreAnswer.Direct.AS_ASKED.toReply() : NOTED);
    }

    /** Returns their pids. A rank that has left the run, to initialise again or to save its work, is spared. */
    public List<Long> markRanksStopped(AgentLink link, long run) {
        List<Long> pids = byPid.values().stream()
                .filter(process -> process.isAtWorkIn(link, run))
                .map(HookedProcess::pid)
                .toList();
        markStopped(pids);
        return pids;
    }

    /** Whoever ends from now on was stopped, and did not fail. */
    public void commandEnded() {
        commandEnded = true;
    }

    /** The pids of the live processes that are or were ranks. */
    public List<Long> ranks() {
        return byPid.values().stream()
                .filter(process -> process.wasRank() && !process.isGone())
                .map(HookedProcess::pid)
                .toList();
    }

    public boolean hasRankOrLauncher() {
        return byPid.values().stream()
                .anyMatch(process -> (process.isOfJob() || process.isAboutToDeclare()) && !process.isGone());
    }

    public boolean waitsForLostPeer(long pid) {
        HookedProcess process = byPid.get(pid);
        return process != null
                && process.registrationsInRuns().stream().anyMatch(registration -> {
                    RunResult run = report.run(registration.link().job(), registration.run());
                    return run != null
                            && (run.outcome() == RunResult.Outcome.UNFORMED
                                    ? registration.link().stalls().standsInPyTorch(registration)
                                    : run.closed()
                                            && registration.link().stalls().standsInACall(registration));
                });
    }

    /** The first since any process last asked for a store. */
    public LastWords firstLastWords() {
        return Objects.requireNonNullElse(firstLastWords, new LastWords(0, ""));
    }

    /** Completes once the reports that are being held back have been passed on. */
    public CompletableFuture<Void> reportsAreIn() {
        return CompletableFuture.allOf(
                byPid.values().stream().map(HookedProcess::reported).toArray(CompletableFuture[]::new));
    }

    public void forgetAll() {
        List.copyOf(byPid.values()).forEach(this::forget);
    }

    private void handleAnyones(HookMessage message, Call call, List<Long> ancestry) {
        if (message instanceof HookMessage.Hold) {
            hold(call, ancestry);
        } else if (message instanceof HookMessage.Started started) {
            started.pids().forEach(supervisor::watch);
        } else if (message instanceof HookMessage.Stopping stopping) {
            markStopped(stopping.pids());
        } else if (message instanceof HookMessage.Dismissing dismissing) {
            dismissing.pids().stream().map(byPid::get).filter(Objects::nonNull).forEach(HookedProcess::dismiss);
        } else if (message instanceof HookMessage.Say say) {
            console.sayOnce(say.line());
        }
    }

    /** Returns false if the message is not about the process's own stores. */
    private boolean handleOwn(HookedProcess process, HookMessage message, Call call) {
        if (message instanceof HookMessage.Sampled sampled) {
            Sample sample = sampled.sample();
            if (sample != null) {
                process.registration(sampled.id())
                        .ifPresent(registration -> registration.sampled(sample, call.channel()::isActive));
            }
        } else if (message instanceof HookMessage.Gpus gpus) {
            process.registration(gpus.id())
                    .ifPresent(registration -> registration.holds(gpus.localRank(), gpus.gpus()));
            call.reply(NOTED);
        } else if (message instanceof HookMessage.Declare declare) {
            firstLastWords = null;
            process.asked();
            declarations.declare(process, declare.request(), call);
        } else if (message instanceof HookMessage.Await await) {
            await(process.attempt(await.id()), await, call);
        } else if (message instanceof HookMessage.Workers workers) {
            call.reply(workers(process, workers.handed()));
        } else if (message instanceof HookMessage.InTouch) {
            call.reply(Map.of("millis", links.millisInTouch()));
        } else if (message instanceof HookMessage.Failed failed) {
            failed(process, failed, call);
        } else if (message instanceof HookMessage.Destroyed destroyed) {
            finished(process, destroyed.last());
            afterItsCause(process, destroyed.error(), () -> {
                process.registration(destroyed.id())
                        .ifPresent(registration -> process.destroyed(registration, destroyed.error()));
                call.reply(NOTED);
            });
        } else if (message instanceof HookMessage.Settle) {
            Loops.afterPendingInput(loop, () -> call.reply(NOTED));
        } else if (message instanceof HookMessage.Exiting exiting) {
            exiting(process, exiting, call);
        } else if (message instanceof HookMessage.Restart) {
            process.restartWorkers();
            call.reply(NOTED);
        } else {
            return false;
        }
        return true;
    }

    private static void await(@Nullable StoreAttempt attempt, HookMessage.Await limits, Call call) {
        if (attempt == null) {
            call.reply(StoreAnswer.Direct.AS_ASKED.toReply());
        } else {
            attempt.limit(limits.connectMillis(), limits.gatherMillis(), limits.goesOn());
            attempt.answer().thenAccept(answer -> {
                attempt.markTold();
                call.reply(answer.toReply());
            });
        }
    }

    private Map<String, ?> workers(HookedProcess launcher, @Nullable Endpoint handed) {
        Launch launch = launcher.launch();
        if (handed != null) {
            beforeWorkersStart.run();
        }
        int port = launch == null || handed == null ? 0 : launch.sendWorkersTo(handed);
        return handed != null && port > 0 && port != handed.port()
                ? Map.of("taken", true, "port", port)
                : Map.of("taken", launch != null);
    }

    private void exiting(HookedProcess process, HookMessage.Exiting exiting, Call call) {
        String error = exiting.error();
        finished(process, exiting.last());
        if (exiting.isFinal()) {
            process.closeStores();
        }
        afterItsCause(process, error, () -> {
            if (firstLastWords == null && !error.isEmpty() && !process.isStop(error)) {
                firstLastWords = new LastWords((int) process.pid(), error);
            }
            process.exiting(error);
            call.reply(NOTED);
        });
    }

    private void finished(HookedProcess process, HookMessage.LastCounts last) {
        if (supervisor.wasAskedToStop()) {
            process.registrationsInRuns()
                    .forEach(registration ->
                            report.noteInterrupted(registration.link().job(), registration.run()));
        }
        process.registration(last.id()).ifPresent(registration -> registration.finished(last.counts()));
    }

    private void afterItsCause(HookedProcess process, String error, Runnable tell) {
        CompletableFuture<Void> reported = new CompletableFuture<>();
        process.reporting(reported)
                .thenRun(() -> FollowOnErrors.report(
                        error,
                        () -> process.registrationsInRuns().stream()
                                .map(registration ->
                                        report.run(registration.link().job(), registration.run()))
                                .allMatch(run -> run == null || run.closed() || run.firstFailure() != null),
                        (task, millis) -> loop.schedule(task, millis, TimeUnit.MILLISECONDS),
                        () -> {
                            tell.run();
                            reported.complete(null);
                        }));
    }

    private void failed(HookedProcess process, HookMessage.Failed failed, Call call) {
        StoreAttempt attempt = process.attempt(failed.id());
        Registration registration = attempt == null ? null : attempt.registration();
        boolean gaveUp =
                failed.timedOut() || (attempt != null && attempt.answer().getNow(null) instanceof StoreAnswer.TimedOut);
        if (attempt != null) {
            attempt.abandon();
        }
        if (registration == null) {
            call.reply(Map.of("explanation", ""));
        } else {
            afterItsCause(process, failed.error(), () -> explain(process, registration, failed.error(), gaveUp, call));
        }
    }

    /**
     * Asks the store why the init failed before reporting that the rank has left, so that the explanation describes
     * what the rank saw.
     */
    private void explain(HookedProcess process, Registration registration, String error, boolean timedOut, Call call) {
        RunResult run = report.run(registration.link().job(), registration.run());
        boolean isCutOff = registration.link().loss() != null
                || !registration.ready().getNow(true)
                || (run != null && (run.closed() || run.firstFailure() != null));
        (timedOut || isCutOff ? registration.link().ask(registration.run()) : CompletableFuture.completedFuture(""))
                .thenAccept(explanation -> {
                    process.initFailed(registration, error, timedOut);
                    call.reply(Map.of("explanation", explanation));
                });
    }

    private void hold(Call lifeline, List<Long> ancestry) {
        // The process has replaced its program, or its pid has been reused.
        Optional.ofNullable(byPid.get(lifeline.pid())).ifPresent(this::forget);
        HookedProcess process = new HookedProcess(
                ++lastProcess, ancestry, byPid::get, () -> commandEnded || supervisor.wasAskedToStop(), links::left);
        byPid.put(process.pid(), process);
        lifeline.channel().closeFuture().addListener(closed -> {
            process.gone();
            // A process does not wait for a slow agent, so its last report may still be unread.
            Loops.afterPendingInput(loop, () -> process.reported().thenRun(() -> forget(process)));
        });
    }

    private void forget(HookedProcess process) {
        if (byPid.remove(process.pid(), process)) {
            process.ended();
            if (process.isOfJob()) {
                supervisor.unwatch(process.pid());
            }
        }
    }

    private void markStopped(List<Long> pids) {
        Set<Long> set = Set.copyOf(pids);
        byPid.values().forEach(process -> process.markStopped(set));
    }
}
