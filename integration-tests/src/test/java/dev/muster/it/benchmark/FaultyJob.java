package dev.muster.it.benchmark;

import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** One round of {@code goodput.py}: the time that faults cost a job under torchrun alone, or under {@code muster run}. */
final class FaultyJob {
    private static final Map<String, Figure> FIGURES = Map.of(
            "Faults not got past", Figure.UNRECOVERED,
            "Mean seconds lost", Figure.TIME_LOST,
            "Most seconds", Figure.TO_NEXT_ATTEMPT);

    private FaultyJob() {}

    static void run(Trial trial, boolean isTiny) throws IOException, InterruptedException {
        ProcessBuilder command =
                trial.contender() instanceof Contender.Muster muster ? muster.launch() : new ProcessBuilder();
        List<String> words = new ArrayList<>(List.of(
                Torch.newest().python().toString(),
                Project.PYTHON.resolve("benchmark/goodput.py").toString(),
                "--faults=" + (isTiny ? 1 : 10),
                "--only=" + (command.command().isEmpty() ? "torchrun" : "muster"),
                "--own-store"));
        words.addAll(command.command());
        trial.readFigures(trial.launch(command.command(words)), FIGURES);
    }
}
