package dev.muster.internal.explain.positions;

import dev.muster.internal.core.declared.Exit;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What else is known of a process, beside where it is. Its text is the process's own, and may hold anything.
 *
 * @param idleMillis for how long it has been at one line, with next to no use of the CPU
 * @param handling the exception that it is handling, or that its last one arose from; or empty
 * @param heldBy what keeps it from exiting now that its script has ended, or empty
 * @param loaders its data loader's workers that are at work, if it waits for them
 * @param operations its oldest unfinished collectives, if it waits and the flight recorder is on
 * @param fate null while it is there
 */
public record Clues(
        long idleMillis,
        String handling,
        String heldBy,
        List<Loader> loaders,
        List<Operation> operations,
        @Nullable Fate fate) {
    public static final Clues NONE = new Clues(0, "", "", List.of(), List.of(), null);
    public static final int MOST_LOADERS = 2;
    public static final int MOST_OPERATIONS = 8;

    public record Loader(int pid, boolean isFrozen, Position.Code code) {}

    /**
     * A collective in the flight recorder.
     *
     * @param number its place among those of its group
     * @param name such as {@code gloo:all_reduce}
     * @param started whether its GPU is known to have reached it
     */
    public record Operation(String group, long number, String name, long elements, String type, boolean started) {}

    /** How it left, and what it was doing just before. */
    public record Fate(Exit how, String error, Position.State lastState) {}

    Clues in(Position.Detail detail) {
        List<Loader> shown = loaders.stream()
                .map(loader -> new Loader(loader.pid, loader.isFrozen, loader.code.in(detail)))
                .toList();
        return new Clues(idleMillis, handling, heldBy, shown, operations, fate);
    }

    long bytes() {
        return 2L * (handling.length() + heldBy.length() + (fate == null ? 0 : fate.error.length()))
                + 512L * operations.size()
                + loaders.stream().mapToLong(loader -> loader.code.bytes()).sum();
    }
}
