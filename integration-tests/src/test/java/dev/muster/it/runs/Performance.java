package dev.muster.it.runs;

import static dev.muster.it.support.Wait.eventually;

import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Torch;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.awaitility.core.ConditionTimeoutException;

/** One playing of a program on one store, with a real PyTorch process for each player. */
final class Performance implements AutoCloseable {
    private final Lab lab = new Lab();
    private final Map<Integer, Console> players = new HashMap<>();
    private final Duration limit;

    /** A step fails if it takes longer than the limit. */
    Performance(Program program, Torch torch, Map<String, String> env, Duration limit) {
        this.limit = limit;
        Command console = lab.consoleCommand(torch).env(env);
        program.steps().stream()
                .flatMap(step -> step.players().stream())
                .distinct()
                .forEach(player -> players.put(
                        player, Ranks.process(player < 0 ? console : console.rank(player, program.worldSize()))));
    }

    /** Returns what each of the step's players read. */
    List<String> play(Program.Step step) {
        List<Console> busy = step.players().stream().map(players::get).toList();
        if (step.code().equals(Program.EXIT)) {
            busy.forEach(player -> player.process().kill());
            return List.of();
        }
        busy.forEach(player -> player.begin(step.code()));
        // An error is taken as soon as it comes, as the others are then likely to hang.
        Map<Console, String> values = new HashMap<>();
        try {
            eventually().atMost(limit).until(() -> {
                busy.stream()
                        .filter(player -> !player.isBusy() || !player.process().isAlive())
                        .forEach(player -> values.computeIfAbsent(player, Console::value));
                return values.size() == busy.size();
            });
        } catch (ConditionTimeoutException e) {
            throw new AssertionError("the step hung", e);
        }
        return busy.stream().map(values::get).toList();
    }

    @Override
    public void close() {
        lab.close();
    }
}
