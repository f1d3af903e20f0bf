package dev.muster.it.benchmark;

import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;

/** A real gloo job, from its launch to its exit: bare on PyTorch's own store, or under the archive's {@code muster run}. */
final class RealJob {
    static final int RANKS = 8;

    private static final int SUBGROUPS = 30;
    private static final int REQUESTS = 3000;
    private static final Map<String, Figure> FIGURES = Map.of(
            "Init",
            Figure.INIT,
            "Subgroups",
            Figure.SUBGROUPS,
            "Requests",
            Figure.REQUESTS,
            "Parent",
            Figure.AGENT_MEMORY);

    /** It says that it has started before Python does. At its end, its parent is the {@code muster run}, if there is one. */
    private static final String COMMAND =
            "echo; \"$@\" && awk '/^VmHWM/ { print \"Parent\", $2 / 1024 }' /proc/$PPID/status";

    private RealJob() {}

    /** @param isTiny whether to run a small job from the checkout, which saves building the archive */
    static void run(Trial trial, boolean isTiny) throws IOException, InterruptedException {
        ProcessBuilder command = new ProcessBuilder();
        if (trial.contender() instanceof Contender.Muster muster) {
            command = muster.launch("run", "--");
            if (!isTiny) {
                command.command().set(0, Archives.launcherOf(muster).toString());
            }
        }
        command.command()
                .addAll(List.of(
                        "sh", "-c", COMMAND, "sh", Torch.newest().python().toString()));
        command.command().add(Project.PYTHON.resolve("benchmark/real_job.py").toString());
        List.of(Ports.free(), isTiny ? 2 : RANKS, SUBGROUPS, REQUESTS).stream()
                .map(String::valueOf)
                .forEach(command.command()::add);
        command.environment().putAll(Map.of("RES_OPTIONS", "attempts:0", "OMP_NUM_THREADS", "1"));
        // The job saves its history as any does, but not among the user's.
        command.environment()
                .put(
                        "XDG_STATE_HOME",
                        Trial.LOG.resolveSibling("benchmark-state").toString());
        measure(trial, command);
        if (trial.contender() instanceof Contender.Libuv) {
            trial.figures().keySet().removeAll(List.of(Figure.DELAY, Figure.AGENT_MEMORY));
        }
    }

    private static void measure(Trial trial, ProcessBuilder command) throws IOException, InterruptedException {
        long began = System.nanoTime();
        Process job = trial.launch(command);
        BufferedReader output = job.inputReader(StandardCharsets.UTF_8);
        output.readLine();
        trial.figures().put(Figure.DELAY, (System.nanoTime() - began) / 1e6);
        trial.readFigures(job, FIGURES);
        trial.figures().put(Figure.WHOLE_JOB, (System.nanoTime() - began) / 1e6);
    }
}
