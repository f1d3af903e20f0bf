package dev.muster.it.benchmark;

import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** One round of {@code step_cost.py}: what watching costs a healthy job's steps, and sends to its server. */
final class WatchedJob {
    private static final Map<String, Figure> FIGURES = Map.of(
            "Added by muster run",
            Figure.STEP_ADDED,
            "Both",
            Figure.WATCHING_CPU,
            "Frames",
            Figure.FRAMES,
            "Bytes",
            Figure.TRAFFIC);

    private WatchedJob() {}

    static void run(Trial trial, boolean isTiny) throws IOException, InterruptedException {
        ProcessBuilder command = ((Contender.Muster) trial.contender()).launch();
        command.command()
                .addAll(
                        0,
                        List.of(
                                Torch.newest().python().toString(),
                                Project.PYTHON.resolve("benchmark/step_cost.py").toString(),
                                "1",
                                isTiny ? "1" : "60",
                                isTiny ? "1" : "60"));
        command.environment().putAll(Map.of("RES_OPTIONS", "attempts:0", "OMP_NUM_THREADS", "1"));
        trial.readFigures(trial.launch(command), FIGURES);
    }
}
