package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.node.common.Endpoint;
import dev.muster.internal.node.link.AgentLink;
import dev.muster.internal.node.link.JobId;
import dev.muster.internal.node.link.Place;
import dev.muster.internal.node.link.Registration;
import dev.muster.internal.node.watch.CrashDump;
import dev.muster.internal.node.watch.Life;
import dev.muster.internal.node.watch.Sample;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.LongFunction;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A process of the command that has asked for a store. It turns what the process reports into how it left its runs. */
public final class HookedProcess {
    /** Hears each departure that is not a goodbye. */
    public interface Mishaps {
        void left(Registration registration, Exit how, String error);
    }

    private static final int MOST_HOSTED = 64;

    private record World(int port, int size) {}

    private final long number;
    private final Life life;
    private final CrashDump crashDump = new CrashDump();
    private final BooleanSupplier commandIsStopping;
    private final Mishaps mishaps;
    private final LongFunction<@Nullable HookedProcess> others;
    private final Map<Integer, StoreAttempt> attempts = new LinkedHashMap<>();
    private final Map<World, Place> hosted = Recent.map(MOST_HOSTED);
    private CompletableFuture<Void> reported = CompletableFuture.completedFuture(null);
    private @Nullable Launch launch;
    private @Nullable JobId sidecar;
    private @Nullable Endpoint unlinked;
    private boolean isOfJob;
    private boolean hasAsked;
    private boolean wasRank;
    private boolean stopped;
    private boolean isGone;

    private boolean hasSaidGoodbye;

    public HookedProcess(
            long number,
            Life life,
            LongFunction<@Nullable HookedProcess> others,
            BooleanSupplier commandIsStopping,
            Mishaps mishaps) {
        this.number = number;
        this.life = life;
        this.others = others;
        this.commandIsStopping = commandIsStopping;
        this.mishaps = mishaps;
    }

    long number() {
        return number;
    }

    public long pid() {
        return life.pid();
    }

    public Life life() {
        return life;
    }

    public CrashDump crashDump() {
        return crashDump;
    }

    public List<Long> ancestry() {
        return life.ancestry();
    }

    boolean isTheCommand() {
        return ancestry().size() == 1;
    }

    public boolean wasRank() {
        return wasRank;
    }

    /** Whether it is a rank or a launcher, and not merely a store's client. */
    public boolean isOfJob() {
        return isOfJob;
    }

    /** Whether it has said that it is here, and its first request for a store is still on its way. */
    public boolean isAboutToDeclare() {
        return !hasAsked;
    }

    public void asked() {
        hasAsked = true;
    }

    /** Returns whether that is news. */
    public boolean joinJob() {
        boolean isNews = !isOfJob;
        isOfJob = true;
        return isNews;
    }

    /** Null unless it is a launcher whose store is on Muster. */
    @Nullable
    public Launch launch() {
        return launch;
    }

    public void launches(@Nullable Launch its) {
        launch = its;
    }

    /** Its own, or that of the nearest launcher above it. */
    @Nullable
    Launch launchAbove() {
        return family().map(HookedProcess::launch)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    /** The rendezvous that it or a process above it has at that address, whoever holds the port. */
    @Nullable
    public Place privatePlaceAt(Endpoint endpoint) {
        return family().flatMap(process -> process.attempts.values().stream())
                .filter(attempt -> attempt.isPrivateAt(endpoint))
                .map(StoreAttempt::place)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    void hosts(int port, int worldSize, Place place) {
        hosted.put(new World(port, worldSize), place);
    }

    @Nullable
    Place placeHosted(int port, int worldSize) {
        return hosted.get(new World(port, worldSize));
    }

    /** It uses the holder there as a plain client, since no link could be opened. */
    void goesUnlinkedTo(Endpoint endpoint) {
        unlinked = endpoint;
    }

    boolean wentUnlinkedTo(Endpoint endpoint) {
        return endpoint.equals(unlinked);
    }

    /** The job in which to watch its group, if its last rendezvous led to a server's own store port. */
    @Nullable
    public JobId sidecar() {
        return sidecar;
    }

    public void watchIn(@Nullable JobId job) {
        sidecar = job;
    }

    @Nullable
    public StoreAttempt attempt(int id) {
        return attempts.get(id);
    }

    public Optional<Registration> registration(int id) {
        return Optional.ofNullable(attempts.get(id)).map(StoreAttempt::registration);
    }

    /** The id under which it is in a run on Muster's store as this rank, or null. */
    @Nullable
    public Integer declarationAs(int rank, int worldSize) {
        return attempts.keySet().stream()
                .filter(id -> registration(id)
                        .filter(registration ->
                                registration.isInRun() && !registration.isSpent() && !registration.hasOwnStore())
                        .filter(registration -> registration.declaration().rank() == rank
                                && registration.declaration().worldSize() == worldSize)
                        .isPresent())
                .reduce((earlier, later) -> later)
                .orElse(null);
    }

    public List<Registration> registrationsInRuns() {
        return registrations().stream().filter(Registration::isInRun).toList();
    }

    public void add(int id, StoreAttempt attempt) {
        if (attempt.request().role() == Declaration.Role.RANK) {
            wasRank = true;
            hasSaidGoodbye = false;
            // The process is initialising again, so it handled any earlier error, and left those runs cleanly.
            registrations().stream()
                    .filter(Registration::hasRaised)
                    .forEach(earlier -> earlier.leave(Exit.GOODBYE, ""));
        }
        attempts.values().removeIf(earlier -> earlier.isSpent() && earlier.registration() == null);
        attempts.put(id, attempt);
    }

    /**
     * Releases the process's spent declarations. That waits until a new one has been made, so that the rendezvous and
     * the link stay open in between.
     */
    void declared() {
        List<StoreAttempt> spent =
                attempts.values().stream().filter(StoreAttempt::isSpent).toList();
        attempts.values().removeAll(spent);
        spent.stream().map(StoreAttempt::registration).filter(Objects::nonNull).forEach(Registration::release);
    }

    /** Completes once all that it has reported has been passed on. */
    public CompletableFuture<Void> reported() {
        return reported;
    }

    /** Reports keep their order. Returns what this one has to wait for. */
    public CompletableFuture<Void> reporting(CompletableFuture<Void> next) {
        CompletableFuture<Void> earlier = reported;
        reported = next;
        return earlier;
    }

    /** Its last report may still be on its way. */
    public void gone() {
        isGone = true;
        closeStores();
    }

    /** Whether it has told how it ends. */
    public boolean hasSaidGoodbye() {
        return hasSaidGoodbye;
    }

    public boolean isGone() {
        return isGone;
    }

    /** Abandons every {@link StoreAttempt} of the process, which frees its ports and stops any dialling. */
    public void closeStores() {
        List.copyOf(attempts.values()).forEach(StoreAttempt::abandon);
    }

    /** Its end is no failure if it, or a process above it, is among these. One that is ending already has its own reason. */
    public void markStopped(Collection<Long> pids, CompletableFuture<Void> earlierReports) {
        if (!stopped && reported.isDone() && !life.hasEndedByItself() && !Collections.disjoint(ancestry(), pids)) {
            stopped = true;
            reported = earlierReports;
        }
    }

    public boolean isAtWorkIn(AgentLink link, long run) {
        return registrations().stream()
                .anyMatch(registration -> registration.link().equals(link)
                        && registration.run() == run
                        && registration.isInRun()
                        // Which ranks share a store of their own is only inferred, and no rank is ended on a guess.
                        && !registration.hasOwnStore()
                        && !registration.hasRaised());
    }

    public void endForAHang(Registration registration) {
        registration.leave(Exit.CRASHED, ErrorTexts.ENDED_FOR_A_HANG);
        mishaps.left(registration, Exit.CRASHED, ErrorTexts.ENDED_FOR_A_HANG);
    }

    public void restartWorkers() {
        registrations().forEach(Registration::restartWorkers);
    }

    public void initFailed(Registration registration, String error, boolean timedOut) {
        leave(registration, timedOut ? Exit.INIT_FAILED : Exit.CRASHED, error);
        if (registration.declaration().role() != Declaration.Role.RANK) {
            registration.release();
        }
    }

    /** It has destroyed its group. The error is empty unless one was in flight. */
    public void destroyed(Registration registration, String error) {
        if (error.isEmpty() || isStop(error)) {
            leave(registration, error.isEmpty() ? Exit.GOODBYE : Exit.STOPPED, error);
        } else if (registration.isInRun()) {
            registration.raise(error);
        }
    }

    /** It is about to exit. The error is empty for a clean end. */
    public void exiting(String error) {
        hasSaidGoodbye = true;
        if (!error.isEmpty() && !isStop(error)) {
            // The store holds this against a rank that has left only if its peers fail for lack of it.
            registrations().stream()
                    .filter(registration -> !registration.isInRun())
                    .forEach(registration -> registration.raise(error));
        }
        leaveAll(error.isEmpty() ? Exit.GOODBYE : Exit.CRASHED, error);
    }

    /** Its parent is ending it because its work is done. */
    public void dismiss() {
        if (!commandIsStopping.getAsBoolean()) {
            exiting("");
        }
    }

    /** It is gone, with the words for its status if that is known. */
    public void ended(@Nullable String how, Predicate<Registration> isInFormedRun) {
        closeStores();
        String error = how == null || how.isEmpty() ? ErrorTexts.SILENT_END : how;
        boolean wasWaiting = registrations().stream().anyMatch(Registration::wasLastSeenStalled);
        Sample crash = crashDump.sample();
        for (Registration registration : registrationsInRuns()) {
            if (crash != null) {
                registration.finished(crash);
            }
            if (life.wasKilledByItsJob() && !isStop(error) && isInFormedRun.test(registration)) {
                // As when an engine ends an idle worker. It counts only if the others then fail for lack of it.
                registration.raise(error);
                registration.leave(Exit.GOODBYE, "");
            }
        }
        leaveAll(Exit.CRASHED, error + (wasWaiting ? ErrorTexts.IN_A_WAIT : ""));
        registrations().forEach(Registration::release);
    }

    private List<Registration> registrations() {
        return attempts.values().stream()
                .map(StoreAttempt::registration)
                .filter(Objects::nonNull)
                .toList();
    }

    /** Itself, and the hooked processes above it. */
    private Stream<HookedProcess> family() {
        return ancestry().stream().map(others::apply).filter(Objects::nonNull);
    }

    private void leaveAll(Exit how, String error) {
        registrations().forEach(registration -> leave(registration, how, error));
    }

    private void leave(Registration registration, Exit how, String error) {
        // An error that came before the stop is still the cause.
        Exit answer = how != Exit.GOODBYE && !registration.hasRaised() && isStop(error) ? Exit.STOPPED : how;
        if (registration.leave(answer, error) && answer != Exit.GOODBYE) {
            mishaps.left(registration, answer, error);
        }
    }

    public boolean isStop(String error) {
        return stopped || error.startsWith("KeyboardInterrupt") || commandIsStopping.getAsBoolean();
    }
}
