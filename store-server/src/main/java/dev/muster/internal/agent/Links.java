package dev.muster.internal.agent;

import dev.muster.internal.declared.Declaration;
import dev.muster.internal.declared.Exit;
import dev.muster.internal.declared.Incident;
import dev.muster.internal.declared.RunResult;
import dev.muster.internal.diagnosis.Finding;
import dev.muster.internal.limits.Recent;
import dev.muster.internal.link.Frame;
import dev.muster.internal.runs.Worker;
import dev.muster.internal.transport.Clock;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/** The command's links, one for each job, and the news that comes over them. */
final class Links implements Uplink.Listener {
    private static final int MOST_ADDRESSES = 16_384;
    private static final int MOST_TOLD = 1024;

    /** Two leaders date a stuck collective from different samples. */
    private static final long SAME_BEGINNING_MILLIS = 3000;

    private record Told(Uplink link, int connection, long sinceMillis) {}

    private final Dialer dialer;
    private final LinkCredentials credentials;
    private final Frame.Hello hello;
    private final AgentSettings settings;
    private final Journal journal;
    private final Console console;
    private final OutageNotices notices;
    private final Map<String, CompletableFuture<Uplink>> byJob = new HashMap<>();
    private final Set<Destination.Taken> declared = Recent.set(MOST_ADDRESSES);
    private final Set<Uplink> saidToBeStuck = Collections.newSetFromMap(new WeakHashMap<>());
    private final Map<Object, Told> told = Recent.map(MOST_TOLD);
    private BooleanSupplier isStopping = () -> false;
    private BiConsumer<Uplink, Long> whenARunFails = (link, run) -> {};

    Links(
            Dialer dialer,
            LinkCredentials credentials,
            Frame.Hello hello,
            AgentSettings settings,
            Journal journal,
            Console console) {
        this.settings = settings;
        this.dialer = dialer;
        this.credentials = credentials;
        this.hello = hello;
        this.journal = journal;
        this.console = console;
        this.notices = new OutageNotices(console::say, settings.giveUpAfter());
    }

    /** A command that is told to stop does not wait long for a server that is away. */
    void heed(BooleanSupplier stopping) {
        isStopping = stopping;
    }

    /** The listener is told of each run that has failed for good. */
    void onFailure(BiConsumer<Uplink, Long> listener) {
        whenARunFails = listener;
    }

    /** Opens it if need be, after a loss too. It fails with an {@link AgentException}. */
    CompletableFuture<Uplink> of(String job) {
        byJob.values().removeIf(CompletableFuture::isCompletedExceptionally);
        return byJob.computeIfAbsent(
                job,
                unused -> dialer.dial(job)
                        .thenCompose(dialed -> new Uplink(
                                        job, link -> lineOf(job, dialed, link), hello, settings.stacks(), this)
                                .taken()));
    }

    /** From now on this rendezvous's findings concern the command. */
    void follow(Destination.Taken rendezvous) {
        declared.add(rendezvous);
    }

    /** How long the server has been there without a break, as far as this node can know. */
    long millisInTouch() {
        return used().mapToLong(Uplink::millisInTouch).min().orElse(Long.MAX_VALUE);
    }

    /** Completes once every server has told all that it knows. */
    CompletableFuture<Void> catchUp() {
        return CompletableFuture.allOf(used().map(link -> link.ask(0)).toArray(CompletableFuture[]::new));
    }

    /** Tells each server whose history would not show it, and completes once they have heard. */
    CompletableFuture<Void> commandFailed(int status, boolean wasStopped, Hooks.LastWords words) {
        List<CompletableFuture<String>> heard = new ArrayList<>();
        for (Uplink link : used().toList()) {
            List<RunResult.Outcome> runs = journal.outcomesOf(link.job());
            boolean isShown = runs.contains(RunResult.Outcome.FAILED) || runs.contains(RunResult.Outcome.UNFORMED);
            if (runs.isEmpty() || !(isShown || wasStopped)) {
                link.send(new Frame.CommandFailed(status, !runs.isEmpty(), words.pid(), words.error()));
                heard.add(link.ask(0));
            }
        }
        return CompletableFuture.allOf(heard.toArray(CompletableFuture[]::new));
    }

    /** A server that keeps its links would otherwise wait a while for this node to return. */
    CompletableFuture<Void> leave() {
        return CompletableFuture.allOf(
                open().toList().stream().map(Uplink::leave).toArray(CompletableFuture[]::new));
    }

    /** Without a link, only the agent can note how a rank went. */
    void left(Ticket ticket, Exit how, String error) {
        if (ticket.link().isOutOfTouch()) {
            Declaration rank = ticket.declaration();
            Worker worker = new Worker("127.0.0.1", 0, rank.pid(), rank.rank(), hello.host());
            journal.recordFailure(
                    ticket.link().job(), ticket.run(), new Incident(how, worker, Clock.nowMillis(), error));
        }
    }

    @Override
    public void progressed(Uplink link, RunResult result) {
        RunResult before = journal.record(link.job(), result);
        if (result.firstFailure() != null && (before == null || before.firstFailure() == null)) {
            // A restart may hide the finding before the server next looks.
            link.ask(0);
        }
        if (hasFailed(result) && (before == null || !hasFailed(before))) {
            whenARunFails.accept(link, result.number());
        }
    }

    @Override
    public void found(Uplink link, Frame.Found found) {
        Fields finding = Fields.parse(found.json());
        Declaration.Address address = found.address();
        // An earlier command of the same job may have failed at the same address.
        boolean isOfAnotherRun = finding.text("kind").equals(Finding.Kind.LOST_WORKER.label())
                && address != null
                && journal.run(link.job(), finding.number("run")) == null;
        if (!isOfAnotherRun
                && !isRepeated(link, finding)
                && (address == null || declared.contains(new Destination.Taken(link.job(), address)))) {
            journal.recordFinding(found.json());
            console.say(finding.text("kind") + ": " + finding.text("message"));
            console.say("  " + credentials.advise(finding.text("advice"), link.server()));
            if (finding.text("kind").equals(Finding.Kind.STUCK_COLLECTIVE.label())) {
                saidToBeStuck.add(link);
            }
        }
    }

    @Override
    public void movedOn(Uplink link) {
        if (saidToBeStuck.remove(link)) {
            console.say("the ranks here are no longer waiting.");
        }
    }

    @Override
    public void lost(Uplink link, String why) {
        byJob.remove(link.job());
        if (!link.tickets().isEmpty()) {
            console.say(why + ". The ranks here have lost their store; a later init links again.");
        } else if (link.connections() > 0) {
            console.say(why + ".");
        }
    }

    private Line lineOf(String job, Dialer.Dialed dialed, Line.Listener link) {
        return dialed.isResumable()
                ? new ResumableLine(
                        dialer.loop(),
                        dialed,
                        new LeaderSearch(dialer.loop(), dialer, job),
                        hello,
                        settings.giveUpAfter(),
                        () -> isStopping.getAsBoolean(),
                        notices,
                        link)
                : new PlainLine(Objects.requireNonNull(dialed.channel()), hello, link);
    }

    /** Each leader tells a link of every finding that stands. */
    private boolean isRepeated(Uplink link, Fields finding) {
        Told now = new Told(link, link.connections(), Long.parseLong(finding.text("sinceMillis")));
        Told before = told.put(
                List.of(finding.text("kind"), finding.number("run"), finding.text("group"), finding.text("rankRanges")),
                now);
        return before != null
                && before.link.equals(link)
                && before.connection != now.connection
                && Math.abs(before.sinceMillis - now.sinceMillis) < SAME_BEGINNING_MILLIS;
    }

    private Stream<Uplink> open() {
        return byJob.values().stream()
                .filter(link -> link.isDone() && !link.isCompletedExceptionally())
                .map(CompletableFuture::join);
    }

    private Stream<Uplink> used() {
        return open().filter(link ->
                declared.stream().anyMatch(rendezvous -> rendezvous.job().equals(link.job())));
    }

    private static boolean hasFailed(RunResult result) {
        return result.closed() && result.outcome() == RunResult.Outcome.FAILED;
    }
}
