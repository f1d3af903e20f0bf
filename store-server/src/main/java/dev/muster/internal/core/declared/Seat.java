package dev.muster.internal.core.declared;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.Rules;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import org.jspecify.annotations.Nullable;

/** One rank's place in a run. It remembers its last holder after that has left. */
final class Seat {
    enum State {
        PRESENT,
        /** Its holder said goodbye, and nobody may take its place. */
        FINISHED,
        /** Its holder failed or was stopped, too late for another to take its place. */
        LOST,
        /** Its holder failed before any exchange, so another process may take it. */
        FREE
    }

    /**
     * An incident, with its place among those of its run. The clock is too coarse to order them.
     *
     * @param isFollowOn whether its error was judged to come from the loss of a peer
     */
    record Ordered(long order, Incident incident, boolean isFollowOn) {
        static @Nullable Ordered earlier(@Nullable Ordered a, @Nullable Ordered b) {
            return a == null || (b != null && b.order < a.order) ? b : a;
        }

        void writeTo(StateWriter out) {
            incident.writeTo(out.number(order));
            if (out.rules() > Rules.FIRST) {
                out.flag(isFollowOn);
            }
        }

        static Ordered read(StateReader in) {
            long order = in.number();
            Incident incident = Incident.read(in);
            return new Ordered(
                    order, incident, in.rules() > Rules.FIRST ? in.flag() : FirstRules.isFollowOn(incident.error()));
        }
    }

    private final Participant.Id holder;
    private final Declaration declaration;
    private final Worker worker;
    private State state = State.PRESENT;
    private boolean exchanged;
    private int earlyWrites;
    private long goodbyeOrder;
    private @Nullable Ordered raised;

    Seat(Participant.Id holder, Declaration declaration, Worker worker) {
        this.holder = holder;
        this.declaration = declaration;
        this.worker = worker;
    }

    Participant.Id holder() {
        return holder;
    }

    Participant.Origin process() {
        return new Participant.Origin(holder.agent(), declaration.process());
    }

    int rank() {
        return declaration.rank();
    }

    State state() {
        return state;
    }

    boolean hasExchanged() {
        return exchanged;
    }

    /** The error that was in flight when it destroyed its group. */
    @Nullable
    Ordered raised() {
        return raised;
    }

    void markExchanged() {
        exchanged = true;
    }

    int countEarlyWrite() {
        return ++earlyWrites;
    }

    void noteRaised(Ordered error) {
        raised = error;
    }

    /** The place of its goodbye among the run's incidents. */
    long goodbyeOrder() {
        return goodbyeOrder;
    }

    void finish(long order) {
        become(State.FINISHED);
        goodbyeOrder = order;
    }

    void become(State next) {
        if (state != State.PRESENT) {
            throw new IllegalStateException("the seat of rank " + rank() + " cannot go from " + state + " to " + next);
        }
        state = next;
    }

    long bytes() {
        return DeclaredRun.seatBytes(declaration, worker);
    }

    Roster.Entry entry() {
        return new Roster.Entry(
                rank(),
                worker,
                state == State.PRESENT,
                state == State.FINISHED,
                declaration.returning(),
                declaration.expectation());
    }

    void writeTo(StateWriter out) {
        holder.writeTo(out);
        declaration.writeTo(out);
        worker.writeTo(out);
        out.text(state.name()).flag(exchanged).number(earlyWrites).number(goodbyeOrder);
        out.optional(raised, error -> error.writeTo(out));
    }

    Seat(StateReader in) {
        this(Participant.Id.read(in), Declaration.read(in), Worker.read(in));
        state = State.valueOf(in.text());
        exchanged = in.flag();
        earlyWrites = in.integer();
        goodbyeOrder = in.number();
        raised = in.optional(() -> Ordered.read(in));
    }
}
