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
    private final Map<Seating, Set<Member>> seats = new HashMap<>();

    /** One process may sit under thousands of prefixes, and no look-up should walk them all. */
    private record Seating(ProcessId process, String scope) {
        Seating(Member member) {
            this(member.process, member.run.lineage.scope);
        }
    }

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
            seats.computeIfAbsent(new Seating(member), unused -> new UsuallyOne<>(() -> new TreeSet<>(NEWEST_FIRST)))
                    .add(member);
        }
    }

    void remove(Member member) {
        removeFrom(seats, new Seating(member), member);
    }

    /** The seat that the process took last under the prefix, among those that pass the test. */
    @Nullable
    Member newestSeat(ProcessId process, String scope, Predicate<Member> test) {
        for (Member member : seats.getOrDefault(new Seating(process, scope), Set.of())) {
            if (test.test(member)) {
                return member;
            }
        }
        return null;
    }

    boolean isInNewerRun(ProcessId process, Run than) {
        Member newest = newestSeat(process, than.lineage.scope, seat -> true);
        return newest != null && newest.run.serial > than.serial;
    }

    private static <K, T> void removeFrom(Map<K, Set<T>> index, K key, T item) {
        Set<T> items = index.get(key);
        if (items != null && items.remove(item) && items.isEmpty()) {
            index.remove(key);
        }
    }
}
