package dev.muster.it.runs;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/** The store that a job meets on, so that one test can play the job on PyTorch's own and on Muster. */
record Venue(Command console, Optional<Seen> seen) {
    /** PyTorch's own store, as a job gets it with no launcher. */
    static Venue hostedByRankZero(Lab lab, Torch torch) {
        Command console = lab.consoleCommand(torch).named("stock");
        return new Venue(console.env("MASTER_ADDR", "127.0.0.1").env("MASTER_PORT", Ports.free()), Optional.empty());
    }

    /** PyTorch's own store, in a process that outlives the ranks. */
    static Venue hostedApart(Lab lab, Torch torch) {
        Command console = lab.consoleCommand(torch).named("stock");
        return new Venue(console.env(lab.stockStore(torch).agentEnv()), Optional.empty());
    }

    static Venue on(MusterProcess muster, Lab lab, Torch torch) {
        return new Venue(lab.consoleCommand(torch).env(muster.agentEnv()), Optional.of(new Seen(muster)));
    }

    Ranks ranks(int worldSize) {
        return new Ranks(console, worldSize);
    }

    Console process() {
        return Ranks.process(console);
    }

    /** PyTorch's store shows nothing, and has no rule that turns on what it has seen so far. */
    void onMuster(Consumer<Seen> check) {
        seen.ifPresent(check);
    }

    /** Returns once each of these has its answer or waits in the store: it is then ahead of whoever starts next. */
    void awaitAhead(List<Console> processes) {
        onMuster(muster -> eventually(processes.size() + " processes wait or are done")
                .until(() -> processes.stream().filter(Console::isBusy).count()
                        <= muster.store().findValues("waiting").stream()
                                .filter(wait -> wait.has("key"))
                                .count()));
    }

    void assertRunsWithNobodyFenced(int count) {
        onMuster(muster -> assertThat(muster.runs())
                .hasSize(count)
                .allMatch(run -> run.get("fenced").asInt() == 0));
    }
}
