package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.explain.diagnosis.Phrases.capitalised;
import static dev.muster.internal.explain.diagnosis.Phrases.count;
import static dev.muster.internal.explain.diagnosis.Phrases.duration;
import static dev.muster.internal.explain.diagnosis.Phrases.verb;

import dev.muster.internal.core.runs.Mistake;
import dev.muster.internal.core.runs.Mistake.ClosedRendezvous;
import dev.muster.internal.core.runs.Mistake.LoopbackAddress;
import dev.muster.internal.core.runs.Mistake.SharedSubgroup;
import dev.muster.internal.core.runs.Mistake.TwinGroups;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Run;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import dev.muster.internal.explain.diagnosis.Finding.Place;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Adds a store's {@link Mistake}s to its other findings, and corrects the advice of those that are their symptoms. */
final class MistakeDiagnosis {
    private static final String NAME_THE_INTERFACE = "Set GLOO_SOCKET_IFNAME on every node to the interface that the"
            + " nodes share, such as eth0. Without it gloo takes the address of its host's name, which /etc/hosts"
            + " often gives as 127.0.1.1.";

    private final String store;
    private final StoreView view;
    private final List<Finding> findings;

    private MistakeDiagnosis(String store, StoreView view, List<Finding> others) {
        this.store = store;
        this.view = view;
        this.findings = new ArrayList<>(others);
    }

    static List<Finding> addTo(List<Finding> others, String store, StoreView view) {
        MistakeDiagnosis diagnosis = new MistakeDiagnosis(store, view, others);
        for (Mistake mistake : view.mistakes()) {
            if (mistake instanceof ClosedRendezvous closed) {
                diagnosis.closedRendezvous(closed);
            } else if (mistake instanceof SharedSubgroup shared && diagnosis.stillMatters(shared.run())) {
                diagnosis.sharedSubgroup(shared);
            } else if (mistake instanceof LoopbackAddress loopback && diagnosis.stillMatters(loopback.run())) {
                diagnosis.loopbackAddress(loopback);
            } else if (mistake instanceof TwinGroups twins && diagnosis.stillMatters(twins.newer())) {
                diagnosis.twinGroups(twins);
            }
        }
        return diagnosis.findings;
    }

    private void closedRendezvous(ClosedRendezvous closed) {
        long age = view.atMillis() - closed.atMillis();
        if (age >= Diagnosis.REMEMBERED_MILLIS) {
            return;
        }
        String id = Text.key(closed.id());
        String message =
                "The torchrun agent with " + Phrases.process(closed.closer()) + " closed " + Phrases.rendezvous(id)
                        + " " + duration(age) + " ago, before its workers had finished. "
                        + count(closed.others(), "other node") + verb(closed.others(), " was", " were") + " in it.";
        String advice = "torchrun does that when it runs out of --max-restarts, or of time to join, or is interrupted:"
                + " read its log on " + closed.closer().where()
                + ". The other nodes can start no more workers, and report only RendezvousClosedError.";
        add(Kind.LOST_WORKER, null, id, message, advice, Ranks.NONE, List.of(closed.closer()), closed.atMillis());
    }

    private void sharedSubgroup(SharedSubgroup shared) {
        List<Worker> both = List.of(shared.first(), shared.second());
        String message = "Two processes took the same place in subgroup \"" + shared.subgroup() + "\": "
                + shared.first().describe() + " and " + shared.second().describe()
                + ". They made different groups under one name, so these may hang or give wrong results.";
        String advice = "Every rank must call new_group for every group, in the same order, even for groups that it is"
                + " not in. Or use new_subgroups, or a DeviceMesh.";
        add(Kind.LAUNCH_MISMATCH, shared.run(), "subgroup", message, advice, Ranks.of(both), both, shared.atMillis());
    }

    private void loopbackAddress(LoopbackAddress loopback) {
        Worker publisher = loopback.publisher();
        Worker peer = loopback.peer();
        // Ranks on the server's host may come both by loopback and by its address. Only agents say which host they are
        // on.
        boolean unsure =
                (publisher.cameByLoopback() || peer.cameByLoopback()) && Objects.equals(publisher.host(), peer.host());
        if (unsure && view.declared()) {
            return;
        }
        String cause = unsure
                ? "If the ranks are on one host, read that worker's log. If not, it could not connect to a peer. "
                : "It probably could not connect to a peer. ";
        boolean lostOne = amend(
                Kind.LOST_WORKER, loopback.run(), lost -> lost.reworded(lost.message(), cause + NAME_THE_INTERFACE));
        if (unsure && !lostOne) {
            return;
        }
        String message = capitalised(publisher.describe()) + " gave gloo's other ranks a loopback address, which "
                + peer.describe()
                + (unsure ? " cannot reach if it is on another host." : " cannot reach from its host.");
        add(
                Kind.LAUNCH_MISMATCH,
                loopback.run(),
                "loopback",
                message,
                NAME_THE_INTERFACE,
                Ranks.of(List.of(publisher)),
                List.of(publisher),
                loopback.atMillis());
    }

    private void twinGroups(TwinGroups twins) {
        Run older = run(twins.older());
        Run newer = Objects.requireNonNull(run(twins.newer()));
        if (older == null || older.peakMembers() != newer.peakMembers()) {
            return;
        }
        int size = newer.peakMembers();
        String message = "Two groups of " + size + " formed within "
                + duration(newer.openedAtMillis() - older.openedAtMillis())
                + " of each other, each with its own ranks 0-"
                + (size - 1) + ": run " + older.number() + " with " + Phrases.process(twins.ofOlder()) + ", and run "
                + newer.number() + " with " + Phrases.process(twins.ofNewer()) + ". They do not train together.";
        String advice = "If they are one launch, its world size is too small: WORLD_SIZE counts the processes of all"
                + " nodes, not the nodes, and RANK must differ in each.";
        List<Worker> both = List.of(twins.ofOlder(), twins.ofNewer());
        if (view.declared()) {
            // Where a launcher's word shows the mistake, that finding is the more exact.
            if (!amend(
                    Kind.LAUNCH_MISMATCH,
                    older.number(),
                    exact -> exact.reworded(message + " " + exact.message(), exact.advice()))) {
                String orTwoJobs = advice + " If they are two jobs, give each its own --job.";
                add(
                        Kind.LAUNCH_MISMATCH,
                        older.number(),
                        "twins",
                        message,
                        orTwoJobs,
                        Ranks.NONE,
                        both,
                        newer.openedAtMillis());
            }
        } else if (older.goneAtMillis() != null && newer.goneAtMillis() != null) {
            String orTwoJobs = advice + " If they are two jobs, give each a port of its own.";
            add(Kind.PORT_SHARED, older.number(), "", message, orTwoJobs, Ranks.NONE, both, newer.openedAtMillis());
        } else {
            amend(
                    Kind.PORT_SHARED,
                    older.number(),
                    rival -> rival.reworded(message + " " + rival.message(), advice + " " + rival.advice()));
        }
    }

    /**
     * Whether a mistake in this run is still worth reporting: while the run lives, and for a few minutes afterwards
     * unless another run has begun.
     */
    private boolean stillMatters(long number) {
        Run run = run(number);
        Long goneAt = run == null ? null : run.goneAtMillis();
        return run != null
                && (goneAt == null
                        || (view.atMillis() - goneAt < Diagnosis.REMEMBERED_MILLIS
                                && runs().noneMatch(other -> other.number() > number
                                        && other.prefix().equals(run.prefix())
                                        && other.openedAtMillis() >= goneAt)));
    }

    /** Returns whether the run has a finding of this kind. */
    private boolean amend(Kind kind, long run, UnaryOperator<Finding> change) {
        boolean found = false;
        for (int i = 0; i < findings.size(); i++) {
            Finding finding = findings.get(i);
            if (finding.kind() == kind && Objects.equals(finding.place().run(), run)) {
                findings.set(i, change.apply(finding));
                found = true;
            }
        }
        return found;
    }

    private @Nullable Run run(long number) {
        return runs().filter(run -> run.number() == number).findAny().orElse(null);
    }

    private Stream<Run> runs() {
        return Stream.concat(view.runs().stream(), view.history().stream());
    }

    private void add(
            Kind kind,
            @Nullable Long run,
            String topic,
            String message,
            String advice,
            Ranks ranks,
            List<Worker> who,
            long sinceMillis) {
        findings.add(new Finding(kind, new Place(store, run, null), topic, message, advice, ranks, who, sinceMillis));
    }
}
