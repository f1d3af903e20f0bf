package dev.muster.internal.core.declared;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One declaration in a store, from its arrival until it is released and its last connection has closed. */
public final class Participant {
    /** The agent's id, and that agent's number for the declaration. */
    public record Id(int agent, int declaration) {
        void writeTo(StateWriter out) {
            out.number(agent).number(declaration);
        }

        static Id read(StateReader in) {
            return new Id(in.integer(), in.integer());
        }
    }

    /** The process that made it, across all of a job's agents. */
    record Origin(int agent, long number) {}

    private final Id id;
    private final Declaration declaration;
    private final Worker worker;
    private final long declaredAtMillis;
    private final Set<Long> sessions = new LinkedHashSet<>(2);
    private long run;
    private boolean ready;
    private boolean released;
    private int greetings;
    private @Nullable Keyspace groupKeys;
    private @Nullable Keyspace applicationKeys;

    Participant(Id id, Declaration declaration, Worker worker, long declaredAtMillis) {
        this.id = id;
        this.declaration = declaration;
        this.worker = worker;
        this.declaredAtMillis = declaredAtMillis;
    }

    public Declaration declaration() {
        return declaration;
    }

    public Worker worker() {
        return worker;
    }

    public long declaredAtMillis() {
        return declaredAtMillis;
    }

    public Set<Long> sessions() {
        return Collections.unmodifiableSet(sessions);
    }

    /** The number of the run that it sits in now, or zero. */
    public long run() {
        return run;
    }

    public boolean isReady() {
        return ready;
    }

    Id id() {
        return id;
    }

    Origin process() {
        return new Origin(id.agent, declaration.process());
    }

    boolean isReleased() {
        return released;
    }

    /** Null unless it is or was a rank, or is a plain client that takes part in a group. */
    @Nullable
    Keyspace groupKeys() {
        return groupKeys;
    }

    /** Null for a rank that has not needed them yet. */
    @Nullable
    Keyspace applicationKeys() {
        return applicationKeys;
    }

    void sitIn(long itsRun, Keyspace retained) {
        run = itsRun;
        groupKeys = retained;
    }

    /** The participant keeps the run's keys after it leaves, because its process may still use the store object. */
    void leaveRun() {
        run = 0;
    }

    boolean isPlain() {
        return declaration.role() == Declaration.Role.PLAIN;
    }

    /** How many of a plain client's connections have counted themselves as workers. */
    int greetings() {
        return greetings;
    }

    void countGreeting() {
        greetings++;
    }

    void shareGroupKeys(Keyspace retained) {
        groupKeys = retained;
    }

    void dropGroupKeys(Keyspaces spaces) {
        if (groupKeys != null) {
            spaces.release(groupKeys);
            groupKeys = null;
        }
    }

    void useApplicationKeys(Keyspace retained) {
        applicationKeys = retained;
    }

    void markReady() {
        ready = true;
    }

    void markReleased() {
        released = true;
    }

    void attach(long session) {
        sessions.add(session);
    }

    void detach(long session) {
        sessions.remove(session);
    }

    void releaseKeys(Keyspaces spaces) {
        Stream.of(groupKeys, applicationKeys).filter(Objects::nonNull).forEach(spaces::release);
    }

    void writeTo(StateWriter out) {
        id.writeTo(out);
        declaration.writeTo(out);
        worker.writeTo(out);
        out.number(declaredAtMillis)
                .each(sessions, out::number)
                .number(run)
                .flag(ready)
                .flag(released);
        out.optional(groupKeys, space -> out.number(space.id()))
                .optional(applicationKeys, space -> out.number(space.id()));
        if (isPlain()) {
            out.number(greetings);
        }
    }

    Participant(StateReader in, Keyspaces spaces) {
        this(Id.read(in), Declaration.read(in), Worker.read(in), in.number());
        in.each(() -> attach(in.number()));
        run = in.number();
        ready = in.flag();
        released = in.flag();
        groupKeys = in.optional(() -> spaces.get(in.number()));
        applicationKeys = in.optional(() -> spaces.get(in.number()));
        greetings = isPlain() ? in.integer() : 0;
    }
}
