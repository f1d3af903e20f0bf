package dev.muster.internal.core.declared;

/** What an agent says about one of its declarations. Each agent numbers its own, upwards. */
public sealed interface Statement {
    int declaration();

    /** What the rank said as it failed, or nothing. */
    default String error() {
        return "";
    }

    /** The length of its text. */
    default int chars() {
        return error().length();
    }

    record Declare(int declaration, Declaration what) implements Statement {
        @Override
        public int chars() {
            return what.chars();
        }
    }

    /** It destroyed its group while an error was in flight, or failed after its goodbye. That alone fails no run. */
    record Raised(int declaration, String error) implements Statement {}

    /** It is no longer in its run, though its connections may stay. */
    record Leave(int declaration, Exit how, String error) implements Statement {}

    /** The launcher is stopping its workers in order to start new ones. */
    record Restart(int declaration) implements Statement {}

    /** Its process has ended, or has no more use for it. */
    record Release(int declaration) implements Statement {}
}
