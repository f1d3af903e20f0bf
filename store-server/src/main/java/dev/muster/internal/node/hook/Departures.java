package dev.muster.internal.node.hook;

import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.hook.HookSocket.Call;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Registration;
import dev.muster.internal.node.process.Supervisor;
import dev.muster.internal.node.rendezvous.HookedProcess;
import dev.muster.internal.node.rendezvous.StoreAnswer;
import dev.muster.internal.node.rendezvous.StoreAttempt;
import dev.muster.internal.node.watch.Lives;
import io.netty.channel.EventLoop;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Turns what a process says as its init fails, it leaves its group or it ends, and how it then ends, into reports in the right order. */
final class Departures {
    /** Python takes a while to shut down, and its status shows only then. */
    private static final long SHUTDOWN_MILLIS = 5000;
    /** A lifeline that closes without a word is a process's end, unless the program has closed it. */
    private static final long DEATH_MILLIS = 200;

    /** How long a launcher is kept from stopping the peers of a rank that has aborted. The hook waits a little longer. */
    private static final long WITNESS_MILLIS = 2000;

    private static final long STEP_MILLIS = 20;

    private final EventLoop loop;
    private final Supervisor supervisor;
    private final CommandReport report;
    private final Lives lives;
    private final ExitStatuses statuses;
    private long witnessesDueMillis = Long.MIN_VALUE;

    Departures(EventLoop loop, Supervisor supervisor, CommandReport report, Lives lives) {
        this.loop = loop;
        this.supervisor = supervisor;
        this.report = report;
        this.lives = lives;
        this.statuses = new ExitStatuses(lives, this::later);
    }

    void initFailed(HookedProcess process, HookMessage.Failed failed, Call call) {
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

    void destroyed(HookedProcess process, HookMessage.Destroyed destroyed, Runnable then) {
        finished(process, destroyed.last());
        afterItsCause(process, destroyed.error(), () -> {
            process.registration(destroyed.id())
                    .ifPresent(registration -> process.destroyed(registration, destroyed.error()));
            then.run();
        });
    }

    void exiting(HookedProcess process, HookMessage.Exiting exiting, Runnable then) {
        finished(process, exiting.last());
        if (exiting.isFinal()) {
            process.closeStores();
        }
        if (!exiting.isStatusUnknown()) {
            afterItsCause(process, exiting.error(), () -> {
                process.exiting(exiting.error());
                then.run();
            });
            return;
        }

        // The reply comes first, as the process would wait for it. A signal during its shutdown is not how it meant to
        // leave.
        then.run();
        inTurn(
                process,
                done -> statuses.await(process.life(), SHUTDOWN_MILLIS, how -> {
                    process.exiting(how != null && how.startsWith(ErrorTexts.EXITED_WITH) ? how : "");
                    done.run();
                }));
    }

    /** Its lifeline has closed. */
    void gone(HookedProcess process, Consumer<@Nullable String> then) {
        inTurn(process, done -> {
            Consumer<@Nullable String> end = how -> {
                then.accept(how);
                done.run();
            };
            if (process.hasSaidGoodbye()) {
                end.accept(null);
            } else {
                statuses.await(process.life(), DEATH_MILLIS, end);
            }
        });
    }

    void ended(@Nullable String how) {
        if (how != null && how.startsWith(ErrorTexts.KILLED_BY + "SIGABRT")) {
            witnessesDueMillis = Clock.steadyMillis() + WITNESS_MILLIS;
        }
    }

    /**
     * Gloo aborts a rank whose peer has sent it too large a tensor, and only the other ranks' last words show whose size was
     * wrong. So after an abort the task waits until they have failed by themselves, which they do at once.
     */
    void afterWitnesses(Collection<HookedProcess> processes, Runnable task) {
        // The abort itself may not have been handled yet.
        processes.stream()
                .filter(one -> !one.registrationsInRuns().isEmpty())
                .forEach(one -> ended(lives.howItEnded(one.life())));
        awaitWitnesses(processes, task);
    }

    private void awaitWitnesses(Collection<HookedProcess> processes, Runnable task) {
        boolean isAnyAtWork = processes.stream()
                .anyMatch(one -> !one.isGone()
                        && !one.registrationsInRuns().isEmpty()
                        && !one.life().hasFailed());

        if (isAnyAtWork && Clock.steadyMillis() < witnessesDueMillis) {
            later(() -> awaitWitnesses(processes, task), STEP_MILLIS);
        } else {
            task.run();
        }
    }

    void hurry() {
        statuses.hurry();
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

    private void afterItsCause(HookedProcess process, String error, Runnable tell) {
        inTurn(
                process,
                done -> FollowOnErrors.report(
                        error,
                        () -> process.registrationsInRuns().stream()
                                .map(registration ->
                                        report.run(registration.link().job(), registration.run()))
                                .allMatch(run -> run == null || run.closed() || run.firstFailure() != null),
                        this::later,
                        () -> {
                            tell.run();
                            done.run();
                        }));
    }

    private void finished(HookedProcess process, HookMessage.LastLook last) {
        lives.count(last.sample());
        if (supervisor.wasAskedToStop()) {
            process.registrationsInRuns()
                    .forEach(registration ->
                            report.noteInterrupted(registration.link().job(), registration.run()));
        }
        process.registration(last.id()).ifPresent(registration -> registration.finished(last.sample()));
    }

    /** Reports keep their order. The work is given what to run once it has made its own. */
    private static void inTurn(HookedProcess process, Consumer<Runnable> work) {
        CompletableFuture<Void> reported = new CompletableFuture<>();
        process.reporting(reported).thenRun(() -> work.accept(() -> reported.complete(null)));
    }

    private void later(Runnable task, long millis) {
        loop.schedule(task, millis, TimeUnit.MILLISECONDS);
    }
}
