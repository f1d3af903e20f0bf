package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** A store's connections, by id and by process. */
public final class Sessions {
    /** Containers may put thousands of connections under one pid, and no look-up should walk them all. */
    private static final int MOST_SIBLINGS = 256;

    private static final Comparator<Session> NEWEST_FIRST = (a, b) -> Long.compare(b.id(), a.id());

    private final Map<Long, Session> byId = new LinkedHashMap<>();
    private final Map<ProcessId, Set<Session>> byProcess = new HashMap<>();
    private long newestId;

    public Session add(long id, String address, int port, long nowMillis) {
        if (id <= newestId) {
            throw new IllegalArgumentException("connection " + id + " came after " + newestId);
        }
        newestId = id;
        Session session = new Session(id, new ProcessId(address, null), port, nowMillis);
        byId.put(id, session);
        return session;
    }

    public void identify(Session session, int pid) {
        session.identify(pid);
        index(session);
    }

    public void remove(Session session) {
        byId.remove(session.id());
        Set<Session> siblings = byProcess.get(session.process());
        if (siblings != null && siblings.remove(session) && siblings.isEmpty()) {
            byProcess.remove(session.process());
        }
    }

    public @Nullable Session find(long id) {
        return byId.get(id);
    }

    public Session get(long id) {
        return Objects.requireNonNull(byId.get(id), "no such connection");
    }

    /** Oldest first. */
    public Collection<Session> all() {
        return Collections.unmodifiableCollection(byId.values());
    }

    /** Any connection with a higher id came after this moment. */
    public long newestId() {
        return newestId;
    }

    public boolean isConnected(ProcessId process) {
        return byProcess.containsKey(process);
    }

    /** The newest connection of the process that passes the test. Always null for a process that sent no pid. */
    public @Nullable Session newestOf(ProcessId process, Predicate<Session> test) {
        int seen = 0;
        for (Session session : byProcess.getOrDefault(process, Set.of())) {
            if (test.test(session)) {
                return session;
            } else if (++seen == MOST_SIBLINGS) {
                break;
            }
        }
        return null;
    }

    /** The member of that newest connection, among those under the prefix that pass the test. */
    public @Nullable Member newestMemberOf(ProcessId process, String prefix, Predicate<Member> test) {
        Session newest = newestOf(process, session -> {
            Member member = session.member(prefix);
            return member != null && test.test(member);
        });
        return newest == null ? null : newest.member(prefix);
    }

    public List<Session> of(Member member) {
        List<Session> all = new ArrayList<>(member.sessions().size());
        member.sessions().forEach(id -> all.add(get(id)));
        return all;
    }

    private void index(Session session) {
        if (session.process().isKnown()) {
            byProcess
                    .computeIfAbsent(session.process(), unused -> new TreeSet<>(NEWEST_FIRST))
                    .add(session);
        }
    }

    public void writeTo(StateWriter out) {
        out.number(newestId).each(byId.values(), session -> session.writeTo(out));
    }

    public void readFrom(StateReader in) {
        newestId = in.number();
        for (Session session : in.list(() -> new Session(in))) {
            byId.put(session.id(), session);
            index(session);
        }
    }
}
