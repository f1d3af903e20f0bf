package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.explain.positions.Survey;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds a job in which nobody waits for anybody, and yet nothing happens. */
public final class IdleDiagnosis {
    private final String store;
    private final StoreView view;
    private final Survey survey;
    private final long stallAfterMillis;

    private IdleDiagnosis(String store, StoreView view, Survey survey, long stallAfterMillis) {
        this.store = store;
        this.view = view;
        this.survey = survey;
        this.stallAfterMillis = stallAfterMillis;
    }

    /** It is given the job's other findings, as any of those says more of its run than this would. */
    public static List<Finding> of(
            String store, StoreView view, Survey survey, List<Finding> others, long stallAfterMillis) {
        IdleDiagnosis diagnosis = new IdleDiagnosis(store, view, survey, stallAfterMillis);
        Set<@Nullable Long> explained = others.stream()
                .filter(one -> one.kind().stopsARun())
                .map(one -> one.place().run())
                .collect(Collectors.toSet());
        List<Finding> findings = new ArrayList<>();
        for (StoreView.Run run : view.runs()) {
            if (!explained.contains(run.number()) && run.state() == StoreView.Phase.RUNNING) {
                Stream.ofNullable(diagnosis.inRun(run)).forEach(findings::add);
            }
        }
        if (!explained.contains(null)) {
            Stream.ofNullable(diagnosis.outsideRuns()).forEach(findings::add);
        }
        return findings;
    }

    /** Says of a process whose script has ended what keeps it alive. */
    public static String describeHeld(Worker worker, Position position) {
        return Phrases.who(List.of(worker)) + " has ended its script, but cannot exit while "
                + position.clues().heldBy() + " lives on" + Whereabouts.after(", ", position) + ".";
    }

    private @Nullable Finding inRun(StoreView.Run run) {
        Roster roster = Objects.requireNonNull(run.roster());
        Map<Worker, Position> idle = new LinkedHashMap<>();
        for (Roster.Entry seat : roster.entries()) {
            Position position = survey.position(run.number(), seat.rank());
            if (seat.present() && position != null && position.hasIdledFor(stallAfterMillis)) {
                idle.put(seat.worker(), position);
            }
        }
        return finding(run.number(), idle, idle.size() == roster.worldSize(), "Every rank has stood idle");
    }

    private @Nullable Finding outsideRuns() {
        List<Outsider> ranks = survey.outsiders().stream()
                .map(Survey.Dated::outsider)
                .filter(one -> one.fate() == null && one.rank() >= 0)
                .toList();
        Map<Worker, Position> idle = new LinkedHashMap<>();
        ranks.stream()
                .filter(one -> one.position().hasIdledFor(stallAfterMillis))
                .forEach(one -> idle.put(one.worker(), one.position()));
        boolean isStarting = ranks.stream().allMatch(one -> one.phase() == Outsider.Phase.STARTING);
        // Ranks that a run has waited for in vain are its missing ones, and not all that there were.
        boolean wereAwaited = isStarting
                && view.history().stream()
                        .anyMatch(run -> idle.entrySet().stream()
                                .anyMatch(one -> sinceMillis(null, one.getKey(), one.getValue())
                                        < Objects.requireNonNullElse(run.goneAtMillis(), 0L)));
        return finding(
                null,
                idle,
                idle.size() == ranks.size() && view.runs().isEmpty() && !wereAwaited,
                isStarting
                        ? "Every rank has stood idle before its init"
                        : "Every rank that is left has stood idle outside its group");
    }

    private @Nullable Finding finding(
            @Nullable Long run, Map<Worker, Position> idle, boolean isEveryRank, String lead) {
        List<Worker> held = idle.keySet().stream()
                .filter(one ->
                        !Objects.requireNonNull(idle.get(one)).clues().heldBy().isEmpty())
                .toList();
        if (idle.isEmpty() || (held.isEmpty() && !isEveryRank)) {
            return null;
        }
        long idleMillis = idle.values().stream()
                .mapToLong(one ->
                        Math.max(one.clues().idleMillis(), one.stillness().stillMillis()))
                .min()
                .orElseThrow();
        String message = held.isEmpty()
                ? lead + " for " + Phrases.duration(idleMillis) + "." + Whereabouts.ofAll(idle)
                : describeHeld(held.get(0), Objects.requireNonNull(idle.get(held.get(0))))
                        + (held.size() > 1 ? " In all, " + Ranks.of(held) + " are held in the same way." : "");
        String advice = held.isEmpty()
                ? "If the job is meant to pause there, this clears by itself. Otherwise look at what all ranks share: storage, a lock or a service."
                : "Stop it before the script ends, as by closing the logger that started it, or make it a daemon.";
        return new Finding(
                Finding.Kind.NO_PROGRESS,
                new Finding.Place(store, run, null),
                "",
                Text.printable(message),
                advice,
                Ranks.of(held),
                held,
                idle.entrySet().stream()
                        .mapToLong(one -> sinceMillis(run, one.getKey(), one.getValue()))
                        .max()
                        .orElseThrow());
    }

    private long sinceMillis(@Nullable Long run, Worker worker, Position position) {
        return run != null
                ? Objects.requireNonNull(survey.ranks().get(new RankId(run, position.rank())))
                        .sinceMillis()
                : survey.outsiders().stream()
                        .filter(one -> one.outsider().worker().equals(worker))
                        .mapToLong(Survey.Dated::sinceMillis)
                        .max()
                        .orElseThrow();
    }
}
