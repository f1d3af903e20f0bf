package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.explain.attempts.PeersState;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.common.JsonFields;
import io.netty.channel.EventLoop;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The command's links, one for each job, and the news that comes over them. */
public final class Links implements AgentLink.Listener {
    private static final int MOST_ADDRESSES = 16_384;

    /** How long the end of a command waits for a server that has only been shown its job. */
    private static final long MIRROR_PATIENCE_SECONDS = 2;

    private final EventLoop loop;
    private final String host;
    private final String ownJob;
    private final AgentSettings settings;
    private final CommandReport report;
    private final Console console;
    private final LinkTable table;
    private final LinkOpener opener;
    private final Set<Place> declared = Recent.set(MOST_ADDRESSES);
    private final FindingNotices findings;
    private final Peers peers;
    private final UnheardFailures unheard;
    private final LostHistory lostHistory;
    private Supplier<List<Outsider>> outsiders = List::of;
    private boolean hasRanks;
    private BiConsumer<AgentLink, Long> whenARunFails = (link, run) -> {};
    private BiConsumer<AgentLink, Frame.Hang> whenToldOfAHang = (link, hang) -> {};
    private Runnable whenPeersChange = () -> {};
    private Consumer<AgentLink> whenOpened = link -> {};

    public Links(
            EventLoop loop,
            String host,
            String commandId,
            String ownJob,
            AgentSettings settings,
            CommandReport report,
            Console console) {
        this.loop = loop;
        this.host = host;
        this.ownJob = ownJob;
        this.settings = settings;
        this.report = report;
        this.console = console;
        this.findings = new FindingNotices(loop, report, console);
        this.unheard = new UnheardFailures(host, report);
        this.lostHistory = new LostHistory(host, settings.owner(), report);
        this.peers = new Peers(this, commandId, settings, report);
        this.table = new LinkTable(loop, this::mustStay);
        this.opener = new LinkOpener(loop, host, settings, console, table);
    }

    /** A command that is told to stop does not wait long for a server that is away. */
    public void heed(BooleanSupplier stopping) {
        opener.heed(stopping);
    }

    public void askAbout(Supplier<List<Outsider>> processesInNoGroup) {
        outsiders = processesInNoGroup;
    }

    /** Any of the command's jobs may be waiting for it. */
    public void outsiderFailed(Outsider failed) {
        open().forEach(link -> link.stalls().tell(failed));
    }

    /** Call it every second. */
    public void review(boolean areOutsidersIdle) {
        open().toList().forEach(link -> link.stalls().review(areOutsidersIdle));
        peers.forgetLaunches(job -> open().filter(link -> link.job().equals(job))
                .flatMap(link -> link.registrations().stream())
                .noneMatch(registration -> registration.declaration().role() == Declaration.Role.LAUNCHER));
        peers.publish();
    }

    public Peers peers() {
        return peers;
    }

    /** A torchrun is starting its workers, so its rendezvous is complete. */
    public void launched(Place place, String runId) {
        peers.launched(place, runId);
        findings.forgetLaunchTrouble();
    }

    /** What keeps the command's torchrun from starting its workers, or null. */
    public @Nullable RootCause launchTrouble() {
        return findings.launchTrouble();
    }

    public void beginAttempt() {
        unheard.beginAttempt();
        findings.forgetLaunchTrouble();
    }

    public void onHang(BiConsumer<AgentLink, Frame.Hang> listener) {
        whenToldOfAHang = listener;
    }

    public void onOpen(Consumer<AgentLink> listener) {
        whenOpened = listener;
    }

    public void onPeersChange(Runnable listener) {
        whenPeersChange = listener;
    }

    /** The listener is given the kind and the message of each finding that is printed. */
    public void onFinding(BiConsumer<String, String> listener) {
        findings.onTold(listener);
    }

    /** Whether a rank here may be waiting for a server. */
    public boolean isOutOfTouch() {
        return open().anyMatch(link -> link.isOutOfTouch() && link.isNeeded());
    }

    /** Whether a process here uses a store that another node's agent keeps. */
    public boolean usesAPeer() {
        return open().anyMatch(link -> link.job().home().kind() == Home.Kind.PEER
                && !link.registrations().isEmpty());
    }

    /** The listener is told of each run that has failed for good. */
    public void onFailure(BiConsumer<AgentLink, Long> listener) {
        whenARunFails = listener;
    }

    /** Opens it if need be, after a loss too. It fails with an {@link AgentException}. */
    public CompletableFuture<AgentLink> of(JobId job) {
        return table.of(job, this::open);
    }

    /** From {@code --stall-after}, or else from the first server that the command linked to. */
    public long stallAfterMillis() {
        return opener.stallAfterMillis();
    }

    /** Whether files, lines and functions may leave this node. */
    public boolean showsCode() {
        return settings.stacks();
    }

    /** From now on this rendezvous's findings concern the command. */
    void follow(Place rendezvous) {
        declared.add(rendezvous);
        open().filter(link -> link.job().equals(rendezvous.job())).forEach(peers::used);
    }

    void withdrawn(Registration registration) {
        if (registration.run() != 0 && !hasRegistrationIn(registration.link(), registration.run())) {
            report.forget(registration.link().job(), registration.run());
            // Its host may give that number to another job's run.
            peers.publish();
        }
    }

    boolean hasOthersAt(Place place, Registration registration) {
        return registrationsAt(place).anyMatch(other -> !other.equals(registration) && other.isInRun());
    }

    boolean hasFormedAt(Place place) {
        return registrationsAt(place)
                .map(registration -> report.run(place.job(), registration.run()))
                .anyMatch(run -> run != null && run.outcome() != RunResult.Outcome.UNFORMED);
    }

    /** How long the server has been there without a break, as far as this node can know. */
    public long millisInTouch() {
        return open().filter(AgentLink::hasServed)
                .mapToLong(AgentLink::millisInTouch)
                .min()
                .orElse(Long.MAX_VALUE);
    }

    /** Completes once every server has told all that it knows. */
    public CompletableFuture<Void> catchUp() {
        return CompletableFuture.allOf(used().map(Links::catchUp).toArray(CompletableFuture[]::new));
    }

    /** Tells each server whose history would not show it, and completes once they have heard. */
    public CompletableFuture<Void> commandFailed(CommandFailure failure) {
        List<CompletableFuture<String>> heard = new ArrayList<>();
        Verdict verdict = failure.verdict();
        for (AgentLink link : (used().findAny().isPresent() ? used() : open()).toList()) {
            List<RunResult.Outcome> runs = report.outcomesOf(link.job().name());
            boolean isShown = runs.contains(RunResult.Outcome.FAILED)
                    || runs.contains(RunResult.Outcome.UNFORMED)
                    || (failure.wasInterrupted() && runs.contains(RunResult.Outcome.STOPPED));
            if (!isShown) {
                if (verdict != null) {
                    link.send(new Frame.Judged(0, verdict.toBlob()));
                }
                link.send(failure.toFrame(!runs.isEmpty(), peers.isFirstToFailAgain(host)));
                heard.add(catchUp(link));
            }
        }
        return CompletableFuture.allOf(heard.toArray(CompletableFuture[]::new));
    }

    /** A server might otherwise wait for this node to return. */
    public CompletableFuture<Void> leave() {
        return CompletableFuture.allOf(
                open().toList().stream().map(AgentLink::leave).toArray(CompletableFuture[]::new));
    }

    public LostHistory lostHistory() {
        return lostHistory;
    }

    public UnheardFailures unheard() {
        return unheard;
    }

    @Override
    public void progressed(AgentLink link, RunResult result) {
        if (report.run(link.job(), result.number()) == null && !hasRegistrationIn(link, result.number())) {
            return; // It is a mirror's, or one that the ranks here have withdrawn from.
        }
        RunResult before = report.record(link.job(), result);
        findings.forgetLaunchTrouble();
        lostHistory.heard(link.job(), result, Clock.nowMillis());
        if (result.firstFailure() != null && (before == null || before.firstFailure() == null)) {
            // A restart may hide the finding before the server next looks.
            link.ask(0);
        }
        if (settings.recovery().isOn()) {
            peers.publish();
        }
        if (hasFailed(result) && (before == null || !hasFailed(before))) {
            whenARunFails.accept(link, result.number());
        }
    }

    @Override
    public void found(AgentLink link, Frame.Found found) {
        JsonFields finding = JsonFields.parse(found.json());
        Declaration.Address address = found.address();
        // An earlier command of the same job may have failed at the same address.
        boolean isOfAnotherRun = finding.text("kind").equals(Finding.Kind.LOST_WORKER.label())
                && address != null
                && report.run(link.job(), finding.number("run")) == null;
        boolean isOfIdleness = finding.text("kind").equals(Finding.Kind.NO_PROGRESS.label());
        boolean isOurs = address == null
                ? isFollowed(link.job()) || (declared.isEmpty() && isOfIdleness)
                : declared.contains(new Place(link.job(), address));
        if (isOurs && !isOfAnotherRun) {
            findings.tell(link, found.json(), finding, advise(link, finding.text("advice")));
        }
    }

    @Override
    public void movedOn(AgentLink link) {
        findings.movedOn(link);
    }

    @Override
    public void judged(AgentLink link, long run, Verdict verdict) {
        report.recordVerdict(link.job(), run, verdict);
    }

    @Override
    public void told(AgentLink link, Frame frame) {
        if (frame instanceof Frame.PeersState told) {
            peers.heard(link, PeersState.of(told.state()));
            console.sayOnce(peers.flagWarning());
            whenPeersChange.run();
        } else {
            whenToldOfAHang.accept(link, (Frame.Hang) frame);
        }
    }

    @Override
    public List<Outsider> outsiders() {
        return outsiders.get();
    }

    @Override
    public void declared(AgentLink link, Declaration.Role role) {
        if (!hasRanks) {
            hasRanks = role == Declaration.Role.RANK;
            open().toList().forEach(this::showPhase);
        }
    }

    /** Until the command asks for a store, nobody knows which job it is, and it shows under its own name. */
    private void showPhase(AgentLink link) {
        link.showAsStarting(!hasRanks && (link.hasDeclared() || used().findAny().isEmpty()));
    }

    @Override
    public void lost(AgentLink link, String why) {
        table.remove(link.job());
        unheard.lost(link);
        if (link.job().home().kind() == Home.Kind.PEER) {
            List<Registration> ranks =
                    link.registrations().stream().filter(Registration::isInRun).toList();
            if (!link.hasHeardGoodbye()) {
                ranks.forEach(rank -> report.noteHostLost(link.job(), rank.run()));
                unheard.strand(ranks);
                lostHistory.lostKeeperOf(link.job(), Clock.nowMillis());
            }
            if (!ranks.isEmpty()) {
                console.say(
                        why
                                + ". The ranks here have lost their store, as they would with PyTorch's own, and are no longer watched.");
            }
        } else if (link.isNeeded()) {
            console.say(why + ". The ranks here have lost their store; a later init connects again.");
        } else if (!link.registrations().isEmpty()) {
            console.say(why + ". The job goes on without it.");
        } else if (link.survivesOutages() || link.isAwaited()) {
            console.say(why + ".");
        }
    }

    private CompletableFuture<AgentLink> open(JobId job) {
        Home home = job.home();
        return opener.open(job, this).thenApply(link -> {
            whenOpened.accept(link);
            showPhase(link);
            // It is among the open links only once this has returned.
            loop.execute(peers::publish);
            if (home.kind() == Home.Kind.PEER) {
                console.sayOnce("job " + job.name() + " is served by " + home.describe()
                        + ". There, its status page is at " + home.statusPage(link.server()));
            }
            return link;
        });
    }

    private boolean mustStay(JobId job) {
        return peers.meetOn(job) || (job.name().equals(ownJob) && job.home().kind() != Home.Kind.PEER);
    }

    private static CompletableFuture<String> catchUp(AgentLink link) {
        return link.hasServed() ? link.ask(0) : link.askWithin(MIRROR_PATIENCE_SECONDS);
    }

    /** The commands of the advice go to the server if the job shows there, as that is where people look. */
    private String advise(AgentLink link, String advice) {
        AgentLink shown = open().filter(other -> link.job().home().kind() == Home.Kind.EMBEDDED
                        && !other.isOutOfTouch()
                        && other.registrations().stream().anyMatch(Registration::isMirror))
                .findFirst()
                .orElse(link);
        return shown.job().home().advise(advice, shown.server());
    }

    private Stream<Registration> registrationsAt(Place place) {
        return open().filter(link -> link.job().equals(place.job()))
                .flatMap(link -> link.registrations().stream())
                .filter(registration -> registration.declaration().address().equals(place.address()));
    }

    private static boolean hasRegistrationIn(AgentLink link, long run) {
        return link.registrations().stream()
                .anyMatch(registration -> registration.run() == run && !registration.isMirror());
    }

    private boolean isFollowed(JobId job) {
        return declared.stream().anyMatch(rendezvous -> rendezvous.job().equals(job));
    }

    Stream<AgentLink> open() {
        return table.open();
    }

    private Stream<AgentLink> used() {
        return open().filter(AgentLink::hasDeclared);
    }

    private static boolean hasFailed(RunResult result) {
        return result.closed() && result.outcome() == RunResult.Outcome.FAILED;
    }
}
