package dev.muster.it.runs;

import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Project;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** A job whose ranks a test drives call by call. All of {@code runs/moves.py} is in their scope. */
public final class Ranks {
    private final List<Console> ranks = new ArrayList<>();

    /** No rank connects before it is told to. */
    public Ranks(Command console, int worldSize) {
        IntStream.range(0, worldSize).forEach(rank -> ranks.add(process(console.rank(rank, worldSize))));
    }

    /** A process with the same scope that is no rank, such as a driver. */
    public static Console process(Command command) {
        Console console = new Console(command);
        console.run(
                "import sys; sys.path.insert(0, r'%s'); from moves import *".formatted(Project.PYTHON.resolve("runs")));
        return console;
    }

    public Console rank(int rank) {
        return ranks.get(rank);
    }

    /** The ranks named, or all. */
    public List<Console> of(int... named) {
        return named.length == 0
                ? ranks
                : IntStream.of(named).mapToObj(this::rank).toList();
    }

    public void begin(String code, int... named) {
        of(named).forEach(rank -> rank.begin(code));
    }

    public List<String> values(int... named) {
        return of(named).stream().map(Console::value).toList();
    }

    /** Runs the code on these ranks at once. */
    public List<String> run(String code, int... named) {
        begin(code, named);
        return values(named);
    }

    public Ranks form(String backend, String token) {
        run("me.init('%s'); me.agree('%s')".formatted(backend, token));
        return this;
    }

    public void finish(int... named) {
        of(named).forEach(Console::finish);
    }

    /** Kills them. Without a hook, the store sees no difference between this and an exit. */
    public void end(int... named) {
        of(named).forEach(rank -> rank.process().kill());
    }

    public void freeze() {
        ranks.forEach(rank -> rank.process().signal("STOP"));
    }

    public List<Long> pids() {
        return ranks.stream().map(rank -> rank.process().pid()).toList();
    }
}
