package dev.muster.it.benchmark;

import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** A real four-rank DDP job, from start to exit: bare on PyTorch's own store, or under {@code muster run}. */
final class WrappedJob {
    private static final long SAMPLE_MILLIS = 20;

    private WrappedJob() {}

    /** @param alone whether it is one rank instead, which starts far sooner */
    static void run(Trial trial, boolean alone) throws IOException, InterruptedException {
        List<String> job = List.of(
                Torch.newest().python().toString(),
                Project.ROOT.resolve("examples/ddp.py").toString());
        ProcessBuilder command = trial.contender() instanceof Contender.Muster muster
                ? muster.launch("run", "--")
                : new ProcessBuilder();
        command.command().addAll(job);
        command.environment().put("MASTER_PORT", Integer.toString(Ports.free()));
        command.environment().put("RES_OPTIONS", "attempts:0");
        command.environment().put("OMP_NUM_THREADS", "1");
        if (alone) {
            command.environment().putAll(Map.of("RANK", "0", "WORLD_SIZE", "1"));
        }
        trial.time(Figure.WALL, () -> {
            Process process = trial.launch(command);
            while (!process.waitFor(SAMPLE_MILLIS, TimeUnit.MILLISECONDS)) {
                sample(trial, process);
            }
            if (process.exitValue() != 0) {
                throw new IOException("the job ended with status " + process.exitValue());
            }
        });
    }

    /** The launcher's process becomes the agent. */
    private static void sample(Trial trial, Process process) {
        if (trial.contender() instanceof Contender.Muster) {
            try {
                trial.figures().put(Figure.AGENT_MEMORY, new Server(process, 0, 0).peakMebibytes());
            } catch (IOException ended) {
                // The last sample stands.
            }
        }
    }
}
