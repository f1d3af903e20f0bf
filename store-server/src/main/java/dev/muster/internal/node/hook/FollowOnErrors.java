package dev.muster.internal.node.hook;

import dev.muster.internal.explain.diagnosis.ErrorTexts;
import java.util.function.BooleanSupplier;
import java.util.function.ObjLongConsumer;

/**
 * A killed rank's peers may notice before its agent does, and would then pass for the first to fail. So an error that a
 * dead peer would cause is held back until that death has been heard of, or for a second.
 */
final class FollowOnErrors {
    private static final long MOST_MILLIS = 1000;
    private static final long STEP_MILLIS = 20;

    private FollowOnErrors() {}

    /** @param later runs a task after so many milliseconds */
    static void report(String error, BooleanSupplier causeIsKnown, ObjLongConsumer<Runnable> later, Runnable report) {
        await(ErrorTexts.isFollowOn(error) ? MOST_MILLIS : 0, causeIsKnown, later, report);
    }

    private static void await(
            long millis, BooleanSupplier causeIsKnown, ObjLongConsumer<Runnable> later, Runnable report) {
        if (millis <= 0 || causeIsKnown.getAsBoolean()) {
            report.run();
        } else {
            later.accept(() -> await(millis - STEP_MILLIS, causeIsKnown, later, report), STEP_MILLIS);
        }
    }
}
