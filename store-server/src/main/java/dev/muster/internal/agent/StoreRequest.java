package dev.muster.internal.agent;

import dev.muster.internal.declared.Declaration.Expectation;
import dev.muster.internal.declared.Declaration.Hosting;
import dev.muster.internal.declared.Declaration.Role;

/** What the hook says when its process is about to build a store: the arguments, and the launcher's variables. */
record StoreRequest(Endpoint endpoint, Fields fields) {
    private static final String OWN_STORE = "own_store";

    Role role() {
        return switch (fields.text("role")) {
            case "rank", OWN_STORE -> Role.RANK;
            case "launcher" -> Role.LAUNCHER;
            case "client" -> Role.CLIENT;
            // The program called rendezvous() itself, most often to pass the store to its init.
            case "rank_or_client" -> hasValidRank() ? Role.RANK : Role.CLIENT;
            default -> Role.GUEST;
        };
    }

    int rank() {
        return fields.number("rank");
    }

    int size() {
        return fields.number("size");
    }

    boolean hasValidRank() {
        return rank() >= 0 && rank() < size();
    }

    /** The most nodes that a launcher may have. */
    int nodes() {
        return fields.number("nodes");
    }

    /** A second store, which a launcher hosts for its workers. */
    boolean isForWorkers() {
        return fields.flag("for_workers");
    }

    Hosting hosting() {
        if (fields.text("role").equals(OWN_STORE)) {
            return Hosting.OWN_STORE;
        } else if (fields.flag("is_master")) {
            return Hosting.HOSTS;
        }
        return fields.flag("TORCHELASTIC_USE_AGENT_STORE") || rank() == 0
                ? Hosting.HOSTED_ELSEWHERE
                : Hosting.NEEDS_HOST;
    }

    /** Whether the launcher says that every rank at this address is on this node. */
    boolean isLocalWorld() {
        boolean byVariables = fields.number("LOCAL_WORLD_SIZE") == size()
                && fields.number("WORLD_SIZE") == size()
                && (hosting() == Hosting.OWN_STORE
                        || endpoint.equals(new Endpoint(fields.text("MASTER_ADDR"), fields.number("MASTER_PORT"))));
        return size() > 0 && (byVariables || (fields.number("OMPI_COMM_WORLD_SIZE") == size() && !spansMpiHosts()));
    }

    boolean spansMpiHosts() {
        return fields.number("OMPI_COMM_WORLD_SIZE") != fields.number("OMPI_COMM_WORLD_LOCAL_SIZE");
    }

    /** @param isTheCommand whether the agent started this very process, so that what Slurm said was said to it */
    Expectation expectation(boolean isTheCommand) {
        if (hosting() == Hosting.OWN_STORE) {
            // The group has formed, so whatever its launcher said has done no harm.
            return Expectation.NONE;
        }
        boolean torchrun = fields.has("TORCHELASTIC_RUN_ID");
        int task = fields.number("SLURM_PROCID");
        // A batch script is task 0 too, and may start every rank itself.
        boolean isTask = task > 0 || (task == 0 && fields.has("SLURM_STEP_NUM_TASKS"));
        int tasks = fields.number("SLURM_NTASKS");
        if (!torchrun && isTask && (tasks == size() || (isTheCommand && tasks > size()))) {
            return new Expectation("Slurm", task, tasks, 0, 0);
        }
        int told = fields.number("RANK");
        int local = fields.number("LOCAL_RANK");
        if (told < 0 || fields.number("WORLD_SIZE") < 0) {
            return Expectation.NONE;
        }
        return new Expectation(
                torchrun ? "torchrun" : "its launcher",
                told,
                fields.number("WORLD_SIZE"),
                told - local,
                local < 0 ? 0 : Math.max(0, fields.number("LOCAL_WORLD_SIZE")));
    }
}
