package dev.muster.internal.core.store.programs;

import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.core.store.programs.Limits.Limit;
import dev.muster.internal.core.store.programs.Server.Failure;
import dev.muster.internal.testing.Driver;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Runs a program on the model of PyTorch's store and, if it passes there, on Muster. */
final class Comparison {
    sealed interface Outcome {}

    record FailsOnPyTorch() implements Outcome {}

    record Undecidable(Limit limit) implements Outcome {}

    record Same() implements Outcome {}

    record Harmed(String how) implements Outcome {}

    private final Function<Program, Driver> drivers;

    Comparison(Function<Program, Driver> drivers) {
        this.drivers = drivers;
    }

    static Driver driverFor(Program program) {
        return new Driver(settingsFor(program), event -> {});
    }

    static StoreSettings settingsFor(Program program) {
        return Driver.settings(program.sizeKnown() ? program.size() : null, 0, false);
    }

    Outcome of(Program program) {
        Scripts scripts = new Scripts(program);
        Limits limits = new Limits(scripts);
        Execution stock = new Execution(scripts, new StockModel(limits), null);
        try {
            stock.run(limits);
        } catch (Failure failure) {
            return new FailsOnPyTorch();
        }
        // This limit concerns only what is reported.
        boolean judgesFindings = !limits.reached.remove(Limit.BEHIND_WITHOUT_PIDS);
        if (!limits.reached.isEmpty()) {
            return new Undecidable(limits.reached.iterator().next());
        }
        MusterServer muster = new MusterServer(scripts, drivers.apply(program), judgesFindings);
        Execution replay = new Execution(scripts, muster, stock);
        try {
            replay.replay();
            muster.assertNothingIsLeft();
        } catch (Failure failure) {
            return new Harmed(failure.getMessage());
        } catch (RuntimeException bug) {
            return new Harmed("the store threw " + bug + " at " + bug.getStackTrace()[0]);
        }
        return stock.answers().equals(replay.answers())
                ? new Same()
                : new Harmed("it read " + replay.answers().values() + " and not "
                        + stock.answers().values());
    }

    /** Takes away steps, ranks and settings for as long as the program is still harmed, in any of a few orders of turns. */
    Program shrink(Program failing) {
        List<Program> smaller = new ArrayList<>();
        for (int i = 0; i < failing.steps().size(); i++) {
            List<Program.Step> fewer = new ArrayList<>(failing.steps());
            fewer.remove(i);
            smaller.add(failing.with(fewer, failing.size(), failing.sizeKnown(), failing.sharedPids()));
        }
        smaller.add(failing.with(
                failing.steps(), Math.max(2, failing.size() - 1), failing.sizeKnown(), failing.sharedPids()));
        smaller.add(failing.with(failing.steps(), failing.size(), false, failing.sharedPids()));
        smaller.add(failing.with(failing.steps(), failing.size(), failing.sizeKnown(), false));
        return smaller.stream()
                .filter(program -> !program.equals(failing))
                .flatMap(program -> IntStream.range(0, 8).mapToObj(program::rescheduled))
                .filter(program -> of(program) instanceof Harmed)
                .findFirst()
                .map(this::shrink)
                .orElse(failing);
    }
}
