package dev.muster.internal.explain.history;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.LongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The latest ended runs. Runs that had trouble are kept under a separate limit, so that the many healthy runs of a
 * re-init loop cannot push them out. Thread-safe.
 */
public final class History implements HistorySink {
    public static final int MOST_RUNS = 10_000;
    private static final long MOST_CHARS = 8 << 20;
    /** Beyond this the oldest runs lose their stacks, so that those push out no run. */
    private static final long MOST_CHARS_OF_STACKS = 4 << 20;

    /** What to leave out. A null lets everything through. Whoever looks for a failed run also wants one that hung or never formed. */
    public record Filter(
            @Nullable String job,
            @Nullable String outcome,
            @Nullable Search search,
            @Nullable String owner,
            long sinceMillis,
            long beforeId) {
        public boolean admits(PastRun run) {
            return (job == null || job.equals(run.job()))
                    && (outcome == null
                            || outcome.equals(run.outcome())
                            || (outcome.equals("failed") && run.rootCause() != null))
                    && (owner == null || owner.equalsIgnoreCase(run.owner()))
                    && run.endedAtMillis() >= sinceMillis
                    && (search == null || search.finds(run));
        }
    }

    private final class Half {
        private final ArrayDeque<PastRun> runs = new ArrayDeque<>();
        private long chars;

        void add(PastRun run) {
            runs.add(run);
            chars += run.chars();
            while (runs.size() > MOST_RUNS / 2 || chars > MOST_CHARS / 2) {
                PastRun oldest = runs.remove();
                chars -= oldest.chars();
                byId.remove(oldest.id());
            }
        }
    }

    private final TreeMap<Long, PastRun> byId = new TreeMap<>();
    private Half troubled = new Half();
    private Half quiet = new Half();
    private final ArrayDeque<PastRun> withStacks = new ArrayDeque<>();
    private long charsOfStacks;
    private long lastId;

    @Override
    public void file(List<PastRun> runs) {
        runs.forEach(run -> add(run::withId));
    }

    /** The run is made with its id. */
    public synchronized void add(LongFunction<PastRun> run) {
        restore(run.apply(lastId + 1));
    }

    /** Newest first. */
    public List<PastRun> find(Filter filter, int most) {
        List<PastRun> candidates;
        synchronized (this) {
            candidates = List.copyOf(
                    byId.headMap(filter.beforeId, false).descendingMap().values());
        }
        return candidates.stream().filter(filter::admits).limit(most).toList();
    }

    /** For a member that takes its state from a snapshot. */
    public synchronized void replaceAll(List<PastRun> runs) {
        byId.clear();
        withStacks.clear();
        charsOfStacks = 0;
        troubled = new Half();
        quiet = new Half();
        lastId = 0;
        runs.forEach(this::restore);
    }

    /** For a file that somebody has edited. Its runs take the place of those up to this id, and later ones stay. */
    synchronized void replaceUpTo(long id, List<PastRun> edited) {
        long highest = lastId;
        replaceAll(Stream.concat(edited.stream().filter(run -> run.id() <= id), after(id).stream())
                .toList());
        lastId = highest;
    }

    /** The runs of the other history that come after the last one that both have. */
    List<PastRun> lacksOf(History other) {
        Set<Object> own =
                after(Long.MIN_VALUE).stream().map(History::identityOf).collect(Collectors.toSet());
        List<PastRun> others = other.after(Long.MIN_VALUE);
        int shared = others.size();
        while (shared > 0 && !own.contains(identityOf(others.get(shared - 1)))) {
            shared--;
        }
        return others.subList(shared, others.size());
    }

    /** Each history gives ids of its own. */
    private static Object identityOf(PastRun run) {
        return List.of(run.job(), run.number(), run.openedAtMillis(), run.endedAtMillis());
    }

    /** Returns false if its id is taken. */
    synchronized boolean restore(PastRun run) {
        if (byId.putIfAbsent(run.id(), run) != null) {
            return false;
        }
        lastId = Math.max(lastId, run.id());
        (run.hadTrouble() ? troubled : quiet).add(run.withoutStacks());
        if (!run.stacks().isEmpty()) {
            keepStacksOf(run);
        }
        return true;
    }

    private void keepStacksOf(PastRun run) {
        withStacks.add(run);
        charsOfStacks += run.charsOfStacks();
        while (charsOfStacks > MOST_CHARS_OF_STACKS) {
            PastRun oldest = withStacks.remove();
            charsOfStacks -= oldest.charsOfStacks();
            byId.computeIfPresent(oldest.id(), (id, kept) -> kept.withoutStacks());
        }
    }

    synchronized long lastId() {
        return lastId;
    }

    /** All its runs, and then those of the others that it does not have, with the next ids. */
    public synchronized List<PastRun> followedBy(List<PastRun> others) {
        List<PastRun> runs = new ArrayList<>(byId.values());
        long id = lastId;
        for (PastRun other : others) {
            if (byId.values().stream()
                    .noneMatch(own -> own.openedAtMillis() == other.openedAtMillis()
                            && own.number() == other.number()
                            && own.job().equals(other.job()))) {
                runs.add(other.withId(++id));
            }
        }
        return runs;
    }

    /** Oldest first. */
    public synchronized List<PastRun> after(long id) {
        return List.copyOf(byId.tailMap(id, false).values());
    }
}
