package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A set of ranks, kept as ranges: a client can name any rank, so a gap may be two billion wide. */
public final class Ranks {
    public static final Ranks NONE = new Ranks(List.of());

    private static final int RANGES_IN_A_SENTENCE = 12;

    private record Range(int first, int last) {}

    private final List<Range> ranges;

    private Ranks(List<Range> ranges) {
        this.ranges = ranges;
    }

    public static Ranks of(IntStream ranks) {
        int[] sorted = ranks.sorted().toArray();
        List<Range> ranges = new ArrayList<>();
        int start = 0;
        for (int i = 1; i <= sorted.length; i++) {
            if (i == sorted.length || (long) sorted[i] - sorted[i - 1] > 1) {
                ranges.add(new Range(sorted[start], sorted[i - 1]));
                start = i;
            }
        }
        return new Ranks(ranges);
    }

    /** The ranks of those workers whose rank is known. */
    public static Ranks of(Collection<Worker> workers) {
        return of(workers.stream().map(Worker::rank).filter(Objects::nonNull).mapToInt(Integer::intValue));
    }

    /** The ranks from 0 to {@code last} that are not in this set. */
    public Ranks gapsUpTo(int last) {
        List<Range> gaps = new ArrayList<>();
        long next = 0;
        for (Range range : ranges) {
            if (range.first > next && next <= last) {
                gaps.add(new Range((int) next, Math.min(last, range.first - 1)));
            }
            next = Math.max(next, range.last + 1L);
        }
        if (next <= last) {
            gaps.add(new Range((int) next, last));
        }
        return new Ranks(gaps);
    }

    public Ranks plus(Ranks other) {
        List<Range> joined = new ArrayList<>();
        Stream.concat(ranges.stream(), other.ranges.stream())
                .sorted(Comparator.comparingInt(Range::first))
                .forEach(next -> {
                    Range last = joined.isEmpty() ? null : joined.get(joined.size() - 1);
                    if (last == null || next.first > last.last + 1L) {
                        joined.add(next);
                    } else {
                        joined.set(joined.size() - 1, new Range(last.first, Math.max(last.last, next.last)));
                    }
                });
        return new Ranks(joined);
    }

    public Ranks minus(Ranks other) {
        return gapsUpTo(highest()).plus(other).gapsUpTo(highest());
    }

    public boolean contains(int rank) {
        int place = Collections.binarySearch(ranges, new Range(rank, rank), Comparator.comparingInt(Range::first));
        return place >= 0 || (place < -1 && ranges.get(-place - 2).last >= rank);
    }

    /** The highest rank, or -1 if there is none. */
    int highest() {
        return ranges.isEmpty() ? -1 : ranges.get(ranges.size() - 1).last;
    }

    public boolean isEmpty() {
        return ranges.isEmpty();
    }

    public long count() {
        return ranges.stream().mapToLong(range -> range.last + 1L - range.first).sum();
    }

    /** The lowest ranks, in order. */
    public int[] first(int limit) {
        return ranges.stream()
                .flatMapToInt(range -> IntStream.rangeClosed(range.first, range.last))
                .limit(limit)
                .toArray();
    }

    /** For example {@code 0-5,7}. It ends in {@code ,...} if there are more ranges than asked for. */
    public String fold(int mostRanges) {
        StringBuilder out = new StringBuilder();
        for (Range range : ranges.subList(0, Math.min(mostRanges, ranges.size()))) {
            out.append(out.isEmpty() ? "" : ",").append(range.first);
            if (range.last > range.first) {
                out.append('-').append(range.last);
            }
        }
        return ranges.size() > mostRanges ? out + ",..." : out.toString();
    }

    /** For example {@code rank 3} or {@code ranks 0-5,7}. */
    @Override
    public String toString() {
        return (count() == 1 ? "rank " : "ranks ") + fold(RANGES_IN_A_SENTENCE);
    }

    void writeTo(StateWriter out) {
        out.each(ranges, range -> out.number(range.first).number(range.last));
    }

    static Ranks read(StateReader in) {
        return new Ranks(in.list(() -> new Range(in.integer(), in.integer())));
    }
}
