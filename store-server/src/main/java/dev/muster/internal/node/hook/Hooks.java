package dev.muster.internal.node.hook;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.explain.causes.CommandCauses;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.common.Endpoint;
import dev.muster.internal.node.common.Loops;
import dev.muster.internal.node.hook.HookSocket.Call;
import dev.muster.internal.node.link.AgentLink;
import dev.muster.internal.node.link.CommandFailure;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Links;
import dev.muster.internal.node.link.Registration;
import dev.muster.internal.node.process.Supervisor;
import dev.muster.internal.node.rendezvous.HookedProcess;
import dev.muster.internal.node.rendezvous.Launch;
import dev.muster.internal.node.rendezvous.RendezvousContext;
import dev.muster.internal.node.rendezvous.StoreAnswer;
import dev.muster.internal.node.rendezvous.StoreAttempt;
import dev.muster.internal.node.watch.Life;
import dev.muster.internal.node.watch.Lives;
import dev.muster.internal.node.watch.Periods;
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
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** Keeps the command's hooked processes, and passes each of their messages to whoever handles it. */
public final class Hooks {
    private static final Map<String, ?> NOTED = Map.of("noted", true);

    private static final long REVIEW_SECONDS = 1;

    private final EventLoop loop;
    private final Supervisor supervisor;
    private final Declarations declarations;
    private final Links links;
    private final CommandReport report;
    private final Console console;
    private final Runnable beforeWorkersStart;
    private final Lives lives;
    private final Departures departures;
    private final TrappedRanks trapped;
    private final String host;
    private final Map<Long, HookedProcess> byPid = new LinkedHashMap<>();
    private LongConsumer whenARankComes = pid -> {};
    private long lastProcess;
    private boolean commandEnded;
    private long endedAtMillis;

    public Hooks(
            RendezvousContext context, Declarations declarations, CommandReport report, Runnable beforeWorkersStart) {
        this.loop = context.loop();
        this.supervisor = context.supervisor();
        this.declarations = declarations;
        this.links = context.links();
        this.report = report;
        this.console = context.console();
        this.beforeWorkersStart = beforeWorkersStart;
        this.host = context.node().host();
        this.lives = new Lives(
                supervisor::follow,
                new Periods(links.stallAfterMillis()),
                host,
                Clock::steadyMillis,
                this::isCommandStopping,
                links::outsiderFailed);
        this.departures = new Departures(loop, supervisor, report, lives);
        this.trapped = new TrappedRanks(byPid.values(), lives, report, this::markStopped);
        links.askAbout(lives::outsiders);
        loop.scheduleWithFixedDelay(
                () -> links.review(lives.review()), REVIEW_SECONDS, REVIEW_SECONDS, TimeUnit.SECONDS);
    }

    public void handle(Call call) {
        HookMessage message = call.message();
        HookedProcess process = message instanceof HookMessage.Hold ? null : byPid.get(call.pid());
        if (process != null && handleOwn(process, message, call)) {
            return;
        }
        // Anyone on this node can reach the socket, but only the command is listened to.
        Life known =
                process != null ? process.life() : message instanceof HookMessage.Hold ? null : lives.find(call.pid());
        List<Long> ancestry = known != null ? known.ancestry() : supervisor.ancestry(call.pid());
        if (message instanceof HookMessage.Sampled sampled) {
            if (ancestry.isEmpty()) {
                call.channel().close();
            } else {
                sampled(known != null ? known : lives.of(ancestry), process, sampled, call);
            }
            return;
        } else if (message instanceof HookMessage.CallEnded ended) {
            // The sender may have exited, so its ancestry is not checked. Only the call's own processes know its name.
            declarations.callEnded(ended);
        } else if (message instanceof HookMessage.Stopping stopping && !ancestry.isEmpty()) {
            markStopped(stopping.pids());
            departures.afterWitnesses(byPid.values(), () -> call.reply(NOTED));
            return;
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
        departures.hurry();
        lives.buryTheDead();
        commandEnded = true;
        endedAtMillis = Clock.steadyMillis();
    }

    /** No rank of the next attempt may take a seat in a run that this one leaves unformed. */
    public void closeUnformedRuns() {
        byPid.values().forEach(HookedProcess::restartWorkers);
    }

    public void beginAttempt() {
        lives.beginAttempt();
        commandEnded = false;
    }

    public void onRank(LongConsumer listener) {
        whenARankComes = listener;
    }

    public TrappedRanks trapped() {
        return trapped;
    }

    public long mostCollectives() {
        return lives.mostCollectives();
    }

    /** For a command that has stood still outside any run. Call it before anything disturbs its processes. */
    public Verdict verdictOnStandstill() {
        links.unheard().stoodStill();
        return CommandCauses.ofStandstill(
                host, lives.outsiders().stream().map(one -> one.in(detail())).toList(), links.launchTrouble());
    }

    /** Whether a signal that did not come through the agent has stopped the command's torchrun. */
    public boolean wasLauncherSignalled() {
        return CommandCauses.wasLauncherSignalled(lives.lastAttempt(Position.Detail.NONE));
    }

    private Position.Detail detail() {
        return links.showsCode() ? Position.Detail.STACK : Position.Detail.NONE;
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

    /** For a command that has ended without success. */
    public CommandFailure commandFailure(Supervisor.Exit exit) {
        CommandCauses.End end =
                new CommandCauses.End(host, Lives.describe(exit), supervisor.wasAskedToStop(), endedAtMillis);
        CommandCauses.Processes processes = lives.lastAttempt(detail());
        return new CommandFailure(
                exit.status(),
                end.wasStopped(),
                CommandCauses.firstFailure(end, processes),
                CommandCauses.of(end, processes, links.launchTrouble()));
    }

    /** Completes once the reports that are being held back have been passed on. */
    public CompletableFuture<Void> reportsAreIn() {
        return CompletableFuture.allOf(
                byPid.values().stream().map(HookedProcess::reported).toArray(CompletableFuture[]::new));
    }

    public void forgetAll() {
        List.copyOf(byPid.values()).forEach(process -> forget(process, null));
    }

    private void handleAnyones(HookMessage message, Call call, List<Long> ancestry) {
        if (message instanceof HookMessage.Hold) {
            hold(call, ancestry);
        } else if (message instanceof HookMessage.Started started) {
            started.pids().forEach(supervisor::watch);
            Optional.ofNullable(lives.find(call.pid())).ifPresent(life -> life.hasStarted(started.pids()));
        } else if (message instanceof HookMessage.Exiting exiting) {
            noteFailure(lives.of(ancestry), exiting);
        } else if (message instanceof HookMessage.Forked forked) {
            lives.of(ancestry).is(forked.identity());
        } else if (message instanceof HookMessage.Killing killing) {
            killing.pids().stream()
                    .map(lives::find)
                    .filter(Objects::nonNull)
                    .forEach(life -> life.isKilledBy(call.pid()));
        } else if (message instanceof HookMessage.Reaped reaped) {
            Optional.ofNullable(byPid.get(reaped.pid()))
                    .map(HookedProcess::life)
                    .or(() -> Optional.ofNullable(lives.find(reaped.pid())))
                    .ifPresent(life -> life.end().reaped(reaped.exit()));
        } else if (message instanceof HookMessage.Dismissing dismissing) {
            lives.markStopped(Set.copyOf(dismissing.pids()));
            dismissing.pids().stream().map(byPid::get).filter(Objects::nonNull).forEach(HookedProcess::dismiss);
        } else if (message instanceof HookMessage.Say say) {
            console.sayOnce(say.line());
        }
    }

    /** Returns false if the message is not about the process's own stores. */
    private boolean handleOwn(HookedProcess process, HookMessage message, Call call) {
        if (message instanceof HookMessage.Crashed crashed) {
            process.crashDump().add(crashed.line());
        } else if (message instanceof HookMessage.Gpus gpus) {
            process.registration(gpus.id())
                    .ifPresent(registration -> registration.holds(gpus.localRank(), gpus.gpus()));
            call.reply(NOTED);
        } else if (message instanceof HookMessage.Declare declare) {
            if (declare.request().role() == Declaration.Role.RANK
                    && !(declare.request().isOutsideAnInit() && process.life().isInGroup())) {
                lives.joins(process.life(), declare.request().rank());
                whenARankComes.accept(process.pid());
            }
            process.asked();
            declarations.declare(process, declare.request(), call);
        } else if (message instanceof HookMessage.Await await) {
            await(process, await, call);
        } else if (message instanceof HookMessage.Workers workers) {
            call.reply(workers(process, workers.handed(), workers.runId()));
        } else if (message instanceof HookMessage.InTouch) {
            call.reply(Map.of("millis", links.millisInTouch()));
        } else if (message instanceof HookMessage.Failed failed) {
            departures.initFailed(process, failed, call);
        } else if (message instanceof HookMessage.Destroyed destroyed) {
            process.life().leavesItsGroup();
            departures.destroyed(process, destroyed, () -> call.reply(NOTED));
        } else if (message instanceof HookMessage.Settle) {
            Loops.afterPendingInput(loop, () -> call.reply(NOTED));
        } else if (message instanceof HookMessage.Exiting exiting) {
            noteFailure(process.life(), exiting);
            departures.exiting(process, exiting, () -> call.reply(NOTED));
        } else if (message instanceof HookMessage.Restart) {
            process.restartWorkers();
            call.reply(NOTED);
        } else {
            return false;
        }
        return true;
    }

    private static void await(HookedProcess process, HookMessage.Await limits, Call call) {
        StoreAttempt attempt = process.attempt(limits.id());
        if (attempt == null) {
            call.reply(StoreAnswer.Direct.AS_ASKED.toReply());
        } else {
            attempt.limit(limits.connectMillis(), limits.gatherMillis(), limits.goesOn());
            attempt.answer().thenAccept(answer -> {
                attempt.markTold();
                if (limits.isWatched()) {
                    // A rank that freezes before its next sample must not pass for one that is not watched.
                    process.registration(limits.id())
                            .ifPresent(registration -> process.life().replay(registration::sampled));
                }
                call.reply(answer.toReply());
            });
        }
    }

    private Map<String, ?> workers(HookedProcess launcher, @Nullable Endpoint handed, String runId) {
        Launch launch = launcher.launch();
        if (handed != null) {
            beforeWorkersStart.run();
        }
        if (launch != null && handed != null) {
            links.launched(launch.place(), runId);
        }
        int port = launch == null || handed == null ? 0 : launch.sendWorkersTo(handed);
        return handed != null && port > 0 && port != handed.port()
                ? Map.of("taken", true, "port", port)
                : Map.of("taken", launch != null);
    }

    private void sampled(Life life, @Nullable HookedProcess process, HookMessage.Sampled sampled, Call call) {
        if (process != null
                && process.registration(sampled.id())
                        .filter(Registration::takeHasWritten)
                        .isPresent()) {
            life.noteWork();
        }
        Sample sample = lives.sampled(life, sampled.identity(), sampled.sample(), call.channel()::isActive);
        if (process != null) {
            process.registration(sampled.id())
                    .ifPresent(registration -> registration.sampled(sample, call.channel()::isActive));
        }
    }

    private void noteFailure(Life life, HookMessage.Exiting exiting) {
        if (!exiting.error().isEmpty()) {
            lives.failed(
                    life, exiting.identity(), exiting.error(), exiting.last().sample());
        }
    }

    private void hold(Call lifeline, List<Long> ancestry) {
        // The process has replaced its program, or its pid has been reused.
        Optional.ofNullable(byPid.get(lifeline.pid())).ifPresent(earlier -> forget(earlier, null));
        lives.buryIfDead(lifeline.pid());
        HookedProcess process = new HookedProcess(
                ++lastProcess, lives.of(ancestry), byPid::get, this::isCommandStopping, links.unheard()::left);
        byPid.put(process.pid(), process);
        lifeline.channel().closeFuture().addListener(closed -> {
            process.gone();
            // A process does not wait for a slow agent, so its last report may still be unread.
            Loops.afterPendingInput(loop, () -> departures.gone(process, how -> forget(process, how)));
        });
    }

    private boolean isCommandStopping() {
        return commandEnded || supervisor.wasAskedToStop();
    }

    private void forget(HookedProcess process, @Nullable String how) {
        if (byPid.remove(process.pid(), process)) {
            departures.ended(how);
            process.ended(how, this::hasFormed);
            if (process.isOfJob()) {
                supervisor.unwatch(process.pid());
            }
        }
    }

    private boolean hasFormed(Registration registration) {
        RunResult run = report.run(registration.link().job(), registration.run());
        return run != null && run.outcome() != RunResult.Outcome.UNFORMED;
    }

    private void markStopped(List<Long> pids) {
        departures.hurry();
        Set<Long> set = Set.copyOf(pids);
        lives.markStopped(set);
        // The failure that led to this stop may be held back, and must still come first.
        CompletableFuture<Void> earlier = reportsAreIn();
        byPid.values().forEach(process -> process.markStopped(set, earlier));
    }
}
