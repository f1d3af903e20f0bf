package dev.muster.internal.node.hook;

import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.process.Supervisor;
import dev.muster.internal.node.rendezvous.HookedProcess;
import dev.muster.internal.node.watch.Lives;
import io.netty.channel.EventLoop;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Turns what a process says as it leaves its group or ends, and how it then ends, into reports in the right order. */
final class Departures {
    /** Python takes a while to shut down, and its status shows only then. */
    private static final long SHUTDOWN_MILLIS = 5000;
    /** A lifeline that closes without a word is a process's end, unless the program has closed it. */
    private static final long DEATH_MILLIS = 200;

    private final EventLoop loop;
    private final Supervisor supervisor;
    private final CommandReport report;
    private final ExitStatuses statuses;

    Departures(EventLoop loop, Supervisor supervisor, CommandReport report, Lives lives) {
        this.loop = loop;
        this.supervisor = supervisor;
        this.report = report;
        this.statuses = new ExitStatuses(lives, this::later);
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

    void hurry() {
        statuses.hurry();
    }

    void afterItsCause(HookedProcess process, String error, Runnable tell) {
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
