package dev.muster.internal.core.declared;

import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Ending.Reason;
import dev.muster.internal.core.runs.FollowUp;
import dev.muster.internal.core.runs.Mistake;
import dev.muster.internal.core.runs.RunEvent;
import dev.muster.internal.core.runs.RunSettings;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.time.Timers;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;

/** Seats ranks by what their agents say, and closes runs by how they leave. docs/reference/run.md has the rules. */
public final class DeclaredPlacement {
    /** Sends a notice to an agent. */
    public interface Post {
        void tell(int agent, Notice notice);
    }

    private static final long REVIEW_MILLIS = 500;
    public static final String LINK_LOST = "its node's link to the server was lost";

    private final RunSettings settings;
    private final Directory directory;
    private final Sessions sessions;
    private final Timers timers;
    private final Consumer<FollowUp> later;
    private final Post post;

    public DeclaredPlacement(
            RunSettings settings,
            Directory directory,
            Sessions sessions,
            Timers timers,
            Consumer<FollowUp> later,
            Post post) {
        this.settings = settings;
        this.directory = directory;
        this.sessions = sessions;
        this.timers = timers;
        this.later = later;
        this.post = post;
    }

    public void hear(Agent agent, Statement statement, boolean isFollowOn) {
        Participant.Id id = new Participant.Id(agent.id(), statement.declaration());
        Participant participant = directory.find(id);
        if (statement instanceof Statement.Declare declare) {
            declare(agent, id, declare.what());
        } else if (participant == null) {
            // The declaration was declined or refused while this statement was on its way.
            return;
        } else if (statement instanceof Statement.Leave leave) {
            leave(participant, leave.how(), leave.error(), isFollowOn);
        } else if (statement instanceof Statement.Raised raised) {
            raised(participant, raised.error(), isFollowOn);
        } else if (statement instanceof Statement.Restart) {
            restart(participant);
        } else {
            release(participant);
        }
    }

    /** Counts the agent's ranks as crashed. Even if they are alive, they have lost their store with the link. */
    public void agentLost(int agent) {
        for (Participant participant : directory.ofAgent(agent)) {
            leave(participant, Exit.CRASHED, LINK_LOST, false);
            release(participant);
        }
        // A run whose ranks all said goodbye stays open for the ranks that never came. Close it, or the next command
        // with this job's name would join it.
        if (directory.areAllReleased()) {
            closeAll(List.copyOf(directory.runs()), Reason.UNFORMED);
        }
    }

    /**
     * Counts the agent's ranks in the witness's run as crashed, although the agent may yet reconnect. The witness is
     * about to report a lost peer, and must not be recorded as the first rank to fail.
     */
    public void suspect(int agent, Participant.Id witness) {
        Participant rank = directory.find(witness);
        for (Participant participant : directory.ofAgent(agent)) {
            if (rank != null && participant.run() == rank.run()) {
                leave(participant, Exit.CRASHED, LINK_LOST, false);
            }
        }
    }

    /** Returns false if there is no such declaration any more. */
    public boolean connected(Session session, Participant.Id id) {
        Participant participant = directory.find(id);
        if (participant != null) {
            directory.attach(participant, session);
        }
        return participant != null;
    }

    public void left(Session session) {
        Participant participant = directory.find(session);
        if (participant == null) {
            return;
        }
        directory.rendezvousOf(participant).launches().left(session);
        directory.detach(participant, session);
        if (participant.sessions().isEmpty()) {
            directory.rendezvousOf(participant).letGo(participant);
            removeIfDone(participant);
        }
    }

    public void reset() {
        closeAll(List.copyOf(directory.runs()), Reason.RESET);
        for (Rendezvous rendezvous : directory.allRendezvous()) {
            rendezvous.launches().reset();
            rendezvous.renewApplicationKeys();
        }
    }

    public void timerFired(Timers.Key timer) {
        DeclaredRun run = Objects.requireNonNull(directory.run(timer.id()), "a timer has outlived its run");
        if (timer.purpose() == Timers.Purpose.RUN_REVIEW) {
            fenceHopeless(run);
        } else if (run.isOpen() && !run.emptySeats().isEmpty()) {
            long emptySince = Math.max(run.emptySeats().get(0).atMillis(), timers.releasedAtMillis());
            long remaining = emptySince + settings.rejoinGraceMillis() - timers.nowMillis();
            if (remaining > 0) {
                timers.setIfAbsent(Timers.Purpose.REJOIN_GRACE, run.number(), remaining);
            } else {
                closeAll(List.of(run), Reason.SEAT_EMPTY);
            }
        }
    }

    /** A plain client has counted itself as a worker, and so takes the place of a rank. */
    void greeted(Participant client) {
        client.countGreeting();
        directory.runsAt(client.declaration().address()).forEach(this::countPlainClients);
    }

    private void countPlainClients(DeclaredRun run) {
        RunResult before = run.result();
        if (run.countIn(directory.rendezvousAt(run.address()).plainClients().greetings(), timers.nowMillis())) {
            reportFormed(run);
            publish(run, before);
            directory.presentIn(run).forEach(this::letIn);
            if (run.isOver()) {
                closeAll(List.of(run), reasonFor(run));
            }
        }
    }

    private void raised(Participant rank, String error, boolean isFollowOn) {
        for (DeclaredRun run : directory.rendezvousOf(rank).runs()) {
            if (run.isOrWasHeldBy(rank)) {
                RunResult before = run.result();
                run.raised(rank, error, isFollowOn, timers.nowMillis());
                publish(run, before);
            }
        }
    }

    /**
     * Closes the unfilled runs that this launcher's node has been in. Other runs stay open: static launchers restart
     * one by one, so a run without this node may already be the new attempt.
     */
    private void restart(Participant launcher) {
        List<DeclaredRun> abandoned = directory.rendezvousOf(launcher).runs().stream()
                .filter(run ->
                        !run.isFull() && run.agents().contains(launcher.id().agent()))
                .toList();
        closeAll(abandoned, Reason.STOPPED);
    }

    private void declare(Agent agent, Participant.Id id, Declaration declaration) {
        if ((declaration.role() == Role.GUEST && !directory.takesGuests(declaration.address()))
                || (declaration.hosting() == Hosting.FOLLOWS && !directory.isUnderWay(declaration.address()))) {
            post.tell(id.agent(), new Notice.Declined(id.declaration()));
            return;
        }
        boolean isRank = declaration.role() == Role.RANK;
        if (isRank && declaration.hosting() == Hosting.HOLDS) {
            closeWhatEarlierHostsBegan(declaration);
        }
        Worker worker = workerOf(agent, declaration);
        Participant newcomer = new Participant(id, declaration, worker, timers.nowMillis());
        DeclaredRun run = isRank ? directory.runFor(newcomer) : null;
        try {
            directory.requireRoom(newcomer);
            if (isRank && run == null && directory.runs().size() >= settings.maxRuns()) {
                throw Refusal.RUNS.because("it would have opened one more run; the limit is " + settings.maxRuns());
            }
        } catch (RefusedException why) {
            post.tell(
                    id.agent(),
                    new Notice.Refused(id.declaration(), why.reason().name(), why.detail()));
            return;
        }
        boolean startsServer = directory.add(newcomer);
        if (!isRank) {
            directory.applicationKeysOf(newcomer);
            letIn(newcomer);
            return;
        } else if (run == null) {
            run = directory.open(declaration);
            report(new RunEvent.Opened(run.number(), "", worker));
        }
        seat(newcomer, run, startsServer);
    }

    private static Worker workerOf(Agent agent, Declaration declaration) {
        if (declaration.role() == Role.PLAIN && declaration.pid() == 0) {
            return new Worker(declaration.expectation().source(), 0, null, null);
        }
        Integer rank = declaration.role() == Role.RANK ? declaration.rank() : null;
        return new Worker(agent.address(), 0, declaration.pid(), rank, agent.host());
    }

    /**
     * Ranks that an earlier host has let in would have lost their store with it, and must not join the new host's group.
     * A process that hosts again keeps those that have initialised again ahead of it.
     */
    private void closeWhatEarlierHostsBegan(Declaration host) {
        List<DeclaredRun> orphaned = directory.runsAt(host.address()).stream()
                .filter(run -> !run.isFormed() || !run.emptySeats().isEmpty() || (!run.isFull() && !host.returning()))
                .filter(run -> run.hadHost()
                        || (!host.returning()
                                && directory.presentIn(run).stream().anyMatch(Participant::isReady)))
                .toList();
        closeAll(orphaned, Reason.UNFORMED);
    }

    private void seat(Participant rank, DeclaredRun run, boolean startsServer) {
        RunResult before = run.result();
        boolean newAgent = !run.agents().contains(rank.id().agent());
        boolean hosts = rank.declaration().hosting().hosts();
        boolean filled = directory.seat(rank, run);
        post.tell(rank.id().agent(), new Notice.Seated(rank.id().declaration(), run.number()));
        if (!publish(run, before) && newAgent) {
            post.tell(rank.id().agent(), new Notice.Progress(before));
        }
        if (hosts) {
            // The run may have settled on its keys before this host came, and guests must find the same ones.
            directory.rendezvousOf(rank).useApplicationKeys(directory.applicationKeysOf(rank));
        }
        if (filled) {
            directory.rendezvousOf(rank).filled(run);
            noteTwin(run, directory.rendezvousOf(rank));
            reportFormed(run);
        }
        if (hosts ? !startsServer || run.isFormed() : findsAServer(rank, run)) {
            letIn(rank);
        }
        if (hosts || filled) {
            directory.presentIn(run).stream()
                    .filter(other ->
                            run.isFull() || !other.declaration().hosting().hosts())
                    .forEach(this::letIn);
        }
        countPlainClients(run);
    }

    private void reportFormed(DeclaredRun run) {
        report(new RunEvent.Formed(
                run.number(), "", timers.nowMillis() - run.summary(null).openedAtMillis()));
    }

    /**
     * Notes a mistake if two groups have formed at one address. A private address is skipped, because two groups on
     * one node may be separate trials that each found the same port free.
     */
    private void noteTwin(DeclaredRun run, Rendezvous rendezvous) {
        if (run.address().scope().isEmpty()) {
            rendezvous.runs().stream()
                    .filter(older -> older.number() < run.number() && run.isTwinOf(older))
                    .findFirst()
                    .ifPresent(older -> later.accept(new FollowUp.Noted(new Mistake.TwinGroups(
                            older.number(), run.number(), older.workerOf(0), run.workerOf(0), timers.nowMillis()))));
        }
    }

    /**
     * Whether the rank would find a server listening if it used PyTorch's own store. A new process ignores the host of
     * an earlier run, because that host may be left over from a dead job.
     */
    private boolean findsAServer(Participant rank, DeclaredRun run) {
        Rendezvous rendezvous = directory.rendezvousOf(rank);
        return rank.declaration().hosting() == Hosting.HOSTED_ELSEWHERE
                || rank.declaration().hosting() == Hosting.FOLLOWS
                || run.hadHost()
                || run.isFormed()
                || rendezvous.hasLauncher()
                || (rank.declaration().returning() && rendezvous.hasHost());
    }

    private void letIn(Participant participant) {
        if (!participant.isReady()) {
            participant.markReady();
            post.tell(
                    participant.id().agent(), new Notice.Ready(participant.id().declaration()));
        }
    }

    private void leave(Participant rank, Exit how, String error, boolean isFollowOn) {
        DeclaredRun run = directory.run(rank.run());
        if (run == null) {
            return;
        } else if (how == Exit.WITHDRAWN) {
            withdraw(rank, run);
            return;
        } else if (!rank.sessions().isEmpty()) {
            directory.applicationKeysOf(rank);
        }
        RunResult before = run.result();
        boolean broken = run.leave(rank, how, error, isFollowOn, timers.nowMillis());
        rank.leaveRun();
        if (rank.sessions().isEmpty()) {
            directory.rendezvousOf(rank).letGo(rank);
        }
        // Nobody can take the seat of a rank whose port has closed, as its peers would have lost their store.
        boolean takesTheStore = rank.declaration().hosting() == Hosting.HOLDS && how != Exit.GOODBYE;
        if (run.isOpen() && (broken || takesTheStore || run.isOver())) {
            close(run, reasonFor(run));
        } else if (broken) {
            timers.setIfAbsent(Timers.Purpose.RUN_REVIEW, run.number(), REVIEW_MILLIS);
        } else if (how != Exit.GOODBYE && run.isOpen() && settings.rejoinGraceMillis() > 0) {
            timers.setIfAbsent(Timers.Purpose.REJOIN_GRACE, run.number(), settings.rejoinGraceMillis());
        }
        publish(run, before);
        endIfOver(run);
    }

    private void withdraw(Participant rank, DeclaredRun run) {
        rank.leaveRun();
        if (run.withdraw(rank)) {
            cancelTimersOf(run);
            directory.discard(run);
        } else if (run.isOpen() && run.isOver()) {
            closeAll(List.of(run), reasonFor(run));
        } else {
            endIfOver(run);
        }
    }

    private static Reason reasonFor(DeclaredRun run) {
        return switch (run.result().outcome()) {
            case COMPLETED -> Reason.COMPLETED;
            case FAILED -> Reason.FAILED;
            case STOPPED -> Reason.STOPPED;
            case UNFORMED -> Reason.UNFORMED;
        };
    }

    private void release(Participant participant) {
        leave(participant, Exit.GOODBYE, "", false);
        participant.markReleased();
        directory.rendezvousOf(participant).plainClients().remove(participant);
        directory.rendezvousOf(participant).letGo(participant);
        removeIfDone(participant);
    }

    private void removeIfDone(Participant participant) {
        if (participant.isReleased() && participant.sessions().isEmpty()) {
            directory.remove(participant);
        }
    }

    private void closeAll(List<DeclaredRun> runs, Reason reason) {
        for (DeclaredRun run : runs) {
            if (run.isOpen()) {
                RunResult before = run.result();
                close(run, reason);
                publish(run, before);
                endIfOver(run);
            }
        }
    }

    private void close(DeclaredRun run, Reason reason) {
        Incident first = run.first();
        Ending ending = new Ending(reason, timers.nowMillis(), first == null ? null : first.worker());
        run.close(ending);
        report(new RunEvent.Closed(run.number(), "", ending));
        for (Participant waiting : directory.presentIn(run)) {
            if (!waiting.isReady()) {
                post.tell(waiting.id().agent(), new Notice.CutOff(waiting.id().declaration()));
            }
        }
        // A full run that lost no rank can still form subgroups, so only other runs are checked for hopeless waits.
        if (first != null || !run.isFull()) {
            timers.setIfAbsent(Timers.Purpose.RUN_REVIEW, run.number(), REVIEW_MILLIS);
        }
    }

    private void endIfOver(DeclaredRun run) {
        if (run.isOver()) {
            cancelTimersOf(run);
            directory.end(run);
        }
    }

    private void cancelTimersOf(DeclaredRun run) {
        timers.cancel(Timers.Purpose.RUN_REVIEW, run.number());
        timers.cancel(Timers.Purpose.REJOIN_GRACE, run.number());
    }

    private void fenceHopeless(DeclaredRun run) {
        List<Participant> doomed = HopelessWaits.among(directory.presentIn(run), sessions, timers);
        if (!doomed.isEmpty()) {
            run.countFenced(doomed.size());
            report(new RunEvent.Fenced(
                    run.number(), "", doomed.size(), doomed.get(0).worker(), "the group could no longer form"));
            doomed.forEach(rank -> rank.sessions().forEach(id -> later.accept(new FollowUp.Fence(sessions.get(id)))));
        }
        timers.setIfAbsent(Timers.Purpose.RUN_REVIEW, run.number(), REVIEW_MILLIS);
    }

    /** Returns whether the result has changed, and so was sent. */
    private boolean publish(DeclaredRun run, RunResult before) {
        RunResult now = run.result();
        if (now.equals(before)) {
            return false;
        }
        run.agents().forEach(agent -> post.tell(agent, new Notice.Progress(now)));
        return true;
    }

    private void report(RunEvent event) {
        later.accept(new FollowUp.Report(event));
    }
}
