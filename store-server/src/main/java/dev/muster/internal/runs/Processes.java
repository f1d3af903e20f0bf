package dev.muster.internal.runs;

import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Finds a process's other connections and seats. Thousands of connections may share one process id. */
final class Processes {
    private static final Comparator<Member> NEWEST_FIRST = (a, b) -> Long.compare(b.serial, a.serial);

    private final Map<ProcessId, Set<Session>> sessions = new HashMap<>();
    private final Map<ProcessId, Set<Member>> seats = new HashMap<>();

    Set<Session> sessionsOf(ProcessId process) {
        return sessions.getOrDefault(process, Set.of());
    }

    void add(Session session) {
        sessions.computeIfAbsent(session.process, unused -> new UsuallyOne<>(LinkedHashSet::new))
                .add(session);
    }

    void remove(Session session) {
        removeFrom(sessions, session.process, session);
    }

    void add(Member member) {
        if (member.process.isKnown()) {
            seats.computeIfAbsent(member.process, unused -> new UsuallyOne<>(() -> new TreeSet<>(NEWEST_FIRST)))
                    .add(member);
        }
    }

    void remove(Member member) {
        removeFrom(seats, member.process, member);
    }

    /** The seat that the process took last, among those that pass the test. */
    @Nullable
    Member newestSeat(ProcessId process, Predicate<Member> test) {
        for (Member member : seats.getOrDefault(process, Set.of())) {
            if (test.test(member)) {
                return member;
            }
        }
        return null;
    }

    boolean isInNewerRun(ProcessId process, Run than) {
        Member newest = newestSeat(process, seat -> seat.run.lineage == than.lineage);
        return newest != null && newest.run.serial > than.serial;
    }

    private static <T> void removeFrom(Map<ProcessId, Set<T>> index, ProcessId process, T item) {
        Set<T> items = index.get(process);
        if (items != null && items.remove(item) && items.isEmpty()) {
            index.remove(process);
        }
    }
}
