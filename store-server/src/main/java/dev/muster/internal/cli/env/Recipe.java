package dev.muster.internal.cli.env;

import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.web.http.ShellLines;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * What a stack needs in order to meet on Muster.
 *
 * @param serverFlags what the server must have been started with
 * @param command for a POSIX shell that has the environment; its other variables are the user's to set
 */
record Recipe(Map<String, String> environment, List<String> serverFlags, String command, List<String> notes) {
    private static final String SCRIPT = "python train.py";
    private static final String STATIC_TORCHRUN = "torchrun --nnodes=$NNODES --node_rank=$NODE_RANK"
            + " --nproc_per_node=$NPROC --master_addr=$MASTER_ADDR --master_port=$MASTER_PORT train.py";
    private static final String STATIC_BESIDE = "Beside the store this needs PyTorch 2.7 or later.";

    enum Stack {
        ENV,
        SPAWN,
        TORCHRUN,
        TORCHRUN_ELASTIC,
        SRUN,
        LIGHTNING,
        ACCELERATE,
        CHECKPOINT;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    /** Whether rank 0 shares the store's network namespace, where it cannot bind MASTER_PORT for itself. */
    enum Placement {
        BESIDE,
        REMOTE;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    static Recipe of(Stack stack, Placement placement, ServerAddress store) {
        Map<String, String> environment = new LinkedHashMap<>();
        environment.put("MASTER_ADDR", store.host());
        environment.put("MASTER_PORT", Integer.toString(store.port()));
        boolean beside = placement == Placement.BESIDE;
        if (beside) {
            environment.put("TORCHELASTIC_USE_AGENT_STORE", "True");
            environment.put("TORCHELASTIC_RESTART_COUNT", "0");
        }
        Recipe base = new Recipe(environment, List.of(), SCRIPT, List.of());
        return switch (stack) {
            case ENV -> base.running("RANK=$RANK WORLD_SIZE=$WORLD_SIZE " + SCRIPT);
            case SPAWN -> base.noting("The script must not set MASTER_ADDR or MASTER_PORT itself.");
            case TORCHRUN ->
                beside
                        ? base.running(STATIC_TORCHRUN).noting(STATIC_BESIDE + " Before that, use torchrun-elastic.")
                        : base.running(STATIC_TORCHRUN);
            case TORCHRUN_ELASTIC -> elastic(base, beside, store);
            case SRUN ->
                base.running("srun sh -c 'RANK=$SLURM_PROCID WORLD_SIZE=$SLURM_STEP_NUM_TASKS"
                        + " LOCAL_RANK=$SLURM_LOCALID exec " + SCRIPT + "'");
            case LIGHTNING -> base.noting("Leave TORCHELASTIC_RUN_ID unset, or Lightning starts no ranks.");
            case ACCELERATE -> accelerate(base, beside, store);
            case CHECKPOINT ->
                base.setting("DCP_USE_PREFIX_STORE", "1")
                        .running("RANK=$RANK WORLD_SIZE=$WORLD_SIZE " + SCRIPT)
                        .noting("PyTorch 2.10 and later read DCP_USE_PREFIX_STORE. Add it to any other recipe.");
        };
    }

    private static Recipe elastic(Recipe base, boolean beside, ServerAddress store) {
        String endpoint = store.host().contains(":") ? "\"[$MASTER_ADDR]:$MASTER_PORT\"" : "$MASTER_ADDR:$MASTER_PORT";
        // Before 2.4 the agent tells worker 0 to bind the port, whatever its own environment says.
        String worker = beside ? "--no_python env TORCHELASTIC_USE_AGENT_STORE=True " + SCRIPT : "train.py";
        String command = "torchrun --nnodes=$NNODES --nproc_per_node=$NPROC --max_restarts=3 --rdzv_backend=c10d"
                + " --rdzv_endpoint=" + endpoint + " --rdzv_conf=is_host=0 --rdzv_id=$JOB_ID " + worker;
        return new Recipe(base.environment, List.of("--adopt-workers"), command, List.of());
    }

    private static Recipe accelerate(Recipe base, boolean beside, ServerAddress store) {
        if (beside) {
            return base.running(STATIC_TORCHRUN)
                    .noting("accelerate launch avoids a port that is in use on its own host, so use torchrun.")
                    .noting(STATIC_BESIDE);
        }
        return base.setting("PET_MASTER_ADDR", store.host())
                .running("accelerate launch --multi_gpu --num_machines=$NNODES --machine_rank=$NODE_RANK"
                        + " --num_processes=$WORLD_SIZE --main_process_ip=$MASTER_ADDR"
                        + " --main_process_port=$MASTER_PORT train.py")
                .noting("On one machine, accelerate ignores --main_process_ip and torchrun reads PET_MASTER_ADDR.");
    }

    Recipe noting(String note) {
        List<String> all = new ArrayList<>(notes);
        all.add(note);
        return new Recipe(environment, serverFlags, command, all);
    }

    /** Lines for {@code eval}: the exports, and the rest as comments. */
    List<String> shellLines() {
        List<String> lines = new ArrayList<>();
        environment.forEach((name, value) -> lines.add("export " + name + "=" + shellWord(value)));
        if (!serverFlags.isEmpty()) {
            lines.add("# Start the server with " + String.join(" ", serverFlags) + ".");
        }
        notes.forEach(note -> lines.add("# " + note));
        lines.add("# Run: " + command);
        return lines;
    }

    private Recipe running(String other) {
        return new Recipe(environment, serverFlags, other, notes);
    }

    Recipe setting(String name, String value) {
        Map<String, String> all = new LinkedHashMap<>(environment);
        all.put(name, value);
        return new Recipe(all, serverFlags, command, notes);
    }

    private static String shellWord(String text) {
        return text.matches("[\\w.:-]+") ? text : ShellLines.quote(text);
    }
}
