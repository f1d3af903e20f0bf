package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.explain.diagnosis.Phrases.capitalised;
import static dev.muster.internal.explain.diagnosis.Phrases.count;
import static dev.muster.internal.explain.diagnosis.Phrases.duration;
import static dev.muster.internal.explain.diagnosis.Phrases.verb;

import dev.muster.internal.core.runs.Departure;
import dev.muster.internal.core.runs.Duplicate;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Launch;
import dev.muster.internal.core.store.StoreView.Role;
import dev.muster.internal.core.store.StoreView.Run;
import dev.muster.internal.core.store.StoreView.Standing;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import dev.muster.internal.explain.diagnosis.Finding.Place;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Finds what is wrong in one store at one moment. */
public final class Diagnosis {
    /** How long a finding outlives an event that leaves nobody connected, so that whoever comes to ask still learns. */
    static final long REMEMBERED_MILLIS = 5 * 60_000;

    static final String WHY_A_RANK_REPEATS =
            "The usual cause is a local rank passed as the global one: give init_process_group RANK,"
                    + " not LOCAL_RANK, and give each node its own --node-rank. Otherwise one of the two is left over from"
                    + " an earlier attempt, or two jobs share this port.";

    private final String store;
    private final StoreView view;
    private final long stallAfterMillis;
    private final Set<Worker> firstClaimants;
    private final Map<String, Long> newestByPrefix;
    private final Map<Long, Run> byNumber;
    private final List<Finding> findings = new ArrayList<>();

    private Diagnosis(String store, StoreView view, long stallAfterMillis) {
        this.store = store;
        this.view = view;
        this.stallAfterMillis = stallAfterMillis;
        this.firstClaimants = view.runs().stream()
                .flatMap(run -> run.duplicates().stream())
                .map(Duplicate::first)
                .collect(Collectors.toSet());
        this.byNumber = Stream.concat(view.runs().stream(), view.history().stream())
                .collect(Collectors.toMap(Run::number, run -> run));
        this.newestByPrefix = Stream.concat(view.runs().stream(), view.history().stream())
                .collect(Collectors.toMap(Run::prefix, Run::number, Math::max));
    }

    /** Whatever could still be mere slowness is reported only once it has lasted {@code stallAfterMillis}. */
    public static List<Finding> of(String store, StoreView view, long stallAfterMillis) {
        if (view.declared()) {
            return DeclaredDiagnosis.of(store, view, stallAfterMillis);
        }
        Diagnosis diagnosis = new Diagnosis(store, view, stallAfterMillis);
        for (Run run : view.runs()) {
            diagnosis.duplicateRanks(run);
            diagnosis.emptySeats(run);
            diagnosis.unreadId(run);
            diagnosis.firstToLeave(run);
            diagnosis.staleWorkers(run);
            diagnosis.rival(run);
            diagnosis.findings.addAll(new WaitDiagnosis(store, view, run).findings(stallAfterMillis));
        }
        List<NodeDiagnosis> launches = NodeDiagnosis.of(store, view);
        diagnosis.findings.addAll(WaitDiagnosis.outsideRuns(store, view, launches, stallAfterMillis));
        view.history().forEach(diagnosis::fencedAfterALoss);
        for (NodeDiagnosis nodes : launches) {
            if (nodes.launch().passedOver()) {
                diagnosis.passedOver(nodes.launch());
            } else if (!nodes.isGathering()) {
                diagnosis.bypass(nodes.launch());
            }
        }
        return MistakeDiagnosis.addTo(diagnosis.findings, store, view);
    }

    private void staleWorkers(Run run) {
        // The first claimant of a duplicate rank may well be the rightful one.
        List<Worker> stale = processes(run, Standing.STALE).stream()
                .map(Connection::worker)
                .filter(worker -> !firstClaimants.contains(worker))
                .toList();
        if (stale.isEmpty()) {
            return;
        }
        Ending ending = run.ending();
        long since = ending == null ? run.openedAtMillis() : ending.atMillis();
        String message = capitalised(Phrases.suspects(stale)) + verb(stale.size(), " is", " are")
                + " still alive from run " + run.number() + ", which closed " + age(since)
                + " ago and has been replaced.";
        String advice = "Stale workers cannot touch the new run's keys, but they may hold GPUs, memory and ports."
                + " Unless their peers had simply finished before them, end them with `muster reap --yes` on "
                + Phrases.hosts(stale) + ".";
        add(Kind.STALE_WORKER, run, "", message, advice, stale, since);
    }

    /** A run that lost nobody may be frozen, or a healthy job of its own. The wire cannot tell, so nobody is blamed. */
    private void rival(Run run) {
        Run newer = run.rival() == null ? null : byNumber.get(run.rival());
        Long goneAt = newer == null ? null : newer.goneAtMillis();
        List<Worker> workers = processes(run, Standing.DRAINING).stream()
                .map(Connection::worker)
                .filter(worker -> !firstClaimants.contains(worker))
                .toList();
        if (newer == null
                || workers.isEmpty()
                || (goneAt != null && view.atMillis() - goneAt >= REMEMBERED_MILLIS)
                || mayHaveReinitialised(workers, newer)) {
            return;
        }
        String message = "Run " + newer.number() + ", of other processes, formed on this port "
                + age(newer.openedAtMillis())
                + " ago, although run " + run.number() + " had lost nobody. " + capitalised(Phrases.suspects(workers))
                + " of run " + run.number() + verb(workers.size(), " is", " are") + " still connected.";
        String advice =
                "If these are two jobs, give each a port of its own: they share application keys, and may mix when they start or re-initialise together. If run "
                        + run.number() + " is frozen, end it with `muster reap " + store + " --run " + run.number()
                        + " --yes` on " + Phrases.hosts(workers) + ".";
        add(Kind.PORT_SHARED, run, "", message, advice, workers, newer.openedAtMillis());
    }

    /** Without pids, a re-init that keeps the old group looks like a second job on the same hosts. */
    private static boolean mayHaveReinitialised(List<Worker> workers, Run newer) {
        Set<String> hosts = newer.members().stream()
                .map(member -> member.worker().address())
                .collect(Collectors.toSet());
        return workers.stream()
                .anyMatch(worker -> worker.pid() == null
                        && (hosts.isEmpty() || newer.ending() != null || hosts.contains(worker.address())));
    }

    private void passedOver(Launch launch) {
        String id = Text.key(launch.id());
        String message = "The workers of " + Phrases.rendezvous(id) + " on " + Phrases.hosts(launch.agents())
                + " are not adopted, because another rendezvous had this port first. They use a store of their own.";
        String advice = "The job is not harmed, but Muster does not see its workers. Give each job a port of its own.";
        long since = Objects.requireNonNullElse(launch.assignedAtMillis(), view.atMillis());
        findings.add(new Finding(
                Kind.PORT_SHARED,
                new Place(store, null, null),
                id,
                message,
                advice,
                Ranks.NONE,
                launch.agents(),
                since));
    }

    private void duplicateRanks(Run run) {
        if (run.duplicates().isEmpty()) {
            return;
        }
        Duplicate first = run.duplicates().get(0);
        Ranks ranks = Ranks.of(run.duplicates().stream().mapToInt(Duplicate::rank));
        List<Worker> claimants = run.duplicates().stream()
                .flatMap(duplicate -> Stream.of(duplicate.first(), duplicate.second()))
                .distinct()
                .toList();
        String message = "Two live processes claimed rank " + first.rank() + " before its group had formed: first "
                + Phrases.process(first.first()) + ", then " + Phrases.process(first.second()) + "."
                + (ranks.count() > 1 ? " In all, " + ranks + " were claimed twice." : "");
        Place place = new Place(store, run.number(), null);
        findings.add(new Finding(
                Kind.DUPLICATE_RANK, place, "", message, WHY_A_RANK_REPEATS, ranks, claimants, first.atMillis()));
    }

    private void emptySeats(Run run) {
        List<Departure> seats = run.emptySeats().stream()
                .filter(seat -> hasLasted(seat.atMillis()))
                .sorted(Comparator.comparingLong(Departure::atMillis))
                .toList();
        if (seats.isEmpty() || run.ending() != null) {
            return;
        }
        Departure first = seats.get(0);
        String message = capitalised(first.worker().describe()) + " left run " + run.number() + " "
                + age(first.atMillis()) + " ago, before it had met its peers, and nobody has taken its place."
                + (seats.size() > 1 ? " " + count(seats.size() - 1, "more worker") + " left after it." : "");
        String advice = "Read that worker's log on " + first.worker().address()
                + ". Start it again with the same rank, or restart the job.";
        List<Worker> lost = seats.stream().map(Departure::worker).toList();
        add(Kind.LOST_WORKER, run, "seat", message, advice, lost, first.atMillis());
    }

    /**
     * Reports an NCCL id that nobody has read. Rank 0 then waits inside NCCL, where the store cannot see it. A job of
     * one rank looks the same, so this needs a known world size.
     */
    private void unreadId(Run run) {
        Long since = run.idUnreadSinceMillis();
        Integer size = view.worldSize();
        if (since == null
                || size == null
                || !hasLasted(since)
                || run.ending() != null
                || !run.prefix().isEmpty()) {
            return;
        }
        List<Worker> came = run.members().stream()
                .filter(member -> member.role() == Role.MEMBER)
                .map(Connection::worker)
                .toList();
        List<Worker> publisher =
                came.stream().filter(worker -> Objects.equals(worker.rank(), 0)).toList();
        int absent = size - came.size();
        if (absent <= 0
                || publisher.isEmpty()
                || !run.emptySeats().isEmpty()
                || run.members().stream().anyMatch(member -> member.waiting() != null)) {
            return;
        }
        String message = capitalised(Phrases.workers(publisher)) + " published its NCCL id " + age(since)
                + " ago, and nobody has read it. Of " + size + " workers, " + absent + verb(absent, " has", " have")
                + " not come.";
        Ranks missing = came.size() == 1 ? Ranks.of(publisher).gapsUpTo(size - 1) : Ranks.NONE;
        Place place = new Place(store, run.number(), null);
        findings.add(new Finding(
                Kind.MISSING_RANK, place, "unread", message, WaitDiagnosis.FIND_THE_ABSENT, missing, publisher, since));
    }

    private void firstToLeave(Run run) {
        Ending ending = run.ending();
        if (ending == null
                || ending.reason() != Ending.Reason.MEMBER_LEFT
                || run.causeReturned()
                || !hasLasted(ending.atMillis())) {
            return;
        }
        Worker lost = ending.cause();
        List<Connection> stayed = processes(run, Standing.DRAINING);
        if (lost == null || stayed.isEmpty() || isRankZeroFinishing(run, stayed)) {
            return;
        }
        String message = capitalised(lost.describe()) + " was the first to leave run " + run.number() + ", "
                + age(ending.atMillis()) + " ago, while "
                + Phrases.workers(stayed.stream().map(Connection::worker).toList()) + " stayed.";
        String advice = whereToLook(lost) + " Unless it had simply finished, the others cannot go on without it:"
                + " restart the job.";
        add(Kind.LOST_WORKER, run, "left", message, advice, List.of(lost), ending.atMillis());
    }

    /** A fence ends the run within seconds, and its workers see only a closed connection. */
    private void fencedAfterALoss(Run run) {
        Ending ending = run.ending();
        Worker lost = ending == null ? null : ending.cause();
        if (ending == null
                || lost == null
                || run.fenced() == 0
                || (ending.reason() != Ending.Reason.MEMBER_LEFT && ending.reason() != Ending.Reason.SEAT_EMPTY)
                || view.atMillis() - Objects.requireNonNullElse(run.goneAtMillis(), 0L) >= REMEMBERED_MILLIS
                || newestByPrefix.getOrDefault(run.prefix(), 0L) > run.number()) {
            return;
        }
        String message = capitalised(lost.describe()) + " left run " + run.number() + " while a group was forming, "
                + "so Muster closed the " + count(run.fenced(), "connection") + " that would have waited in vain.";
        String advice = whereToLook(lost) + " The other workers report only a lost connection to the store.";
        add(Kind.LOST_WORKER, run, "left", message, advice, List.of(lost), ending.atMillis());
    }

    private static String whereToLook(Worker lost) {
        return "The first failure is usually the real one: read that worker's log on " + lost.address()
                + ", and `dmesg` there for an out-of-memory kill.";
    }

    /**
     * Whether rank 0 has probably stayed on only to save the model, which can take minutes. With just two ranks that
     * cannot be told from a crash of rank 1, so they are still reported.
     */
    private static boolean isRankZeroFinishing(Run run, List<Connection> stayed) {
        Connection only = stayed.get(0);
        return stayed.size() == 1
                && run.peakMembers() > 2
                && Objects.equals(only.worker().rank(), 0)
                && only.waiting() == null;
    }

    private void bypass(Launch launch) {
        Long assignedAt = launch.assignedAtMillis();
        if (assignedAt == null || launch.workersCame() || launch.agents().isEmpty() || !hasLasted(assignedAt)) {
            return;
        }
        String id = Text.key(launch.id());
        String message = "The launcher of " + Phrases.rendezvous(id) + " on " + Phrases.hosts(launch.agents())
                + " started its workers " + age(assignedAt) + " ago, but none of them has come to this store.";
        String advice = launch.elastic()
                ? "torchrun's c10d rendezvous sends its workers to a store of their own. Start Muster with"
                        + " --adopt-workers to bring them here. If it has that flag, they are still starting."
                : "Unless they are still starting, the workers use another store. Check their MASTER_ADDR and"
                        + " MASTER_PORT with `muster check`, and that the script does not overwrite them.";
        Place place = new Place(store, null, null);
        findings.add(
                new Finding(Kind.STORE_BYPASSED, place, id, message, advice, Ranks.NONE, launch.agents(), assignedAt));
    }

    /** One connection for each process: clones count only where no member of that standing is left. */
    private static List<Connection> processes(Run run, Standing standing) {
        List<Connection> all = run.members().stream()
                .filter(member -> member.standing() == standing)
                .toList();
        List<Connection> members =
                all.stream().filter(member -> member.role() != Role.CLONE).toList();
        return members.isEmpty() ? all : members;
    }

    private void add(Kind kind, Run run, String topic, String message, String advice, List<Worker> who, long since) {
        Place place = new Place(store, run.number(), null);
        findings.add(new Finding(kind, place, topic, message, advice, Ranks.of(who), who, since));
    }

    private boolean hasLasted(long sinceMillis) {
        return view.atMillis() - sinceMillis >= stallAfterMillis;
    }

    private String age(long sinceMillis) {
        return duration(view.atMillis() - sinceMillis);
    }
}
