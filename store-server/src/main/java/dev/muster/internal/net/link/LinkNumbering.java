package dev.muster.internal.net.link;

import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;

/** The declarations and streams that an agent has introduced on its link. Each kind is numbered upwards from 1. */
public final class LinkNumbering {
    private int lastStream;
    private int lastDeclaration;

    /** Throws if the agent has broken the protocol. */
    public void hear(Statement statement) {
        boolean isNew = statement.declaration() > lastDeclaration;
        if (isNew != (statement instanceof Statement.Declare)) {
            throw Refusal.BAD_REQUEST.because("it made a declaration twice, or spoke of one that it had not made");
        }
        lastDeclaration = Math.max(lastDeclaration, statement.declaration());
    }

    /** Throws if the agent has broken the protocol. */
    public void open(Frame.Open open) {
        if (open.stream() <= lastStream || open.declaration() <= 0 || open.declaration() > lastDeclaration) {
            throw Refusal.BAD_REQUEST.because("it opened a stream twice, or for a declaration that it had not made");
        }
        lastStream = open.stream();
    }

    public void writeTo(StateWriter out) {
        out.number(lastStream).number(lastDeclaration);
    }

    public void readFrom(StateReader in) {
        lastStream = in.integer();
        lastDeclaration = in.integer();
    }
}
