package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Declaration.Address;
import dev.muster.internal.core.declared.Declaration.Expectation;
import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.node.common.Endpoint;
import dev.muster.internal.node.common.JsonFields;
import dev.muster.protocol.Dialect;
import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.util.List;
import java.util.stream.Stream;

/** What the hook says when its process is about to build a store: the arguments, and the launcher's variables. */
public record StoreRequest(JsonFields fields) {
    static final String AGENT_FLAG = "TORCHELASTIC_USE_AGENT_STORE";

    private static final int MOST_CALL_CHARS = 64;
    private static final String OWN_STORE = "own_store";

    public static String callIn(JsonFields fields) {
        return Text.cut(fields.text("call"), MOST_CALL_CHARS);
    }

    /** As the program spelt it. */
    String host() {
        return fields.text("host").replaceAll("^\\[|]$", "");
    }

    public Endpoint endpoint() {
        return new Endpoint(host(), fields.number("port"));
    }

    Dialect dialect() {
        return Dialect.valueOf(fields.text("dialect"));
    }

    public Role role() {
        return switch (fields.text("role")) {
            case "rank", OWN_STORE -> Role.RANK;
            case "launcher" -> Role.LAUNCHER;
            case "client" -> Role.CLIENT;
            // The program called rendezvous() itself, most often to pass the store to its init.
            case "rank_or_client" -> hasValidRank() ? Role.RANK : Role.CLIENT;
            default -> Role.PLAIN;
        };
    }

    /** Whether the program called rendezvous() itself, perhaps beside its default group. */
    public boolean isOutsideAnInit() {
        return fields.text("role").equals("rank_or_client");
    }

    public int rank() {
        return fields.number("rank");
    }

    public int size() {
        return fields.number("size");
    }

    public boolean hasValidRank() {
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

    /** Whether it is the store through which a torchrun meets the other nodes. */
    public boolean isLaunchersOwn() {
        return role() == Role.LAUNCHER && !isForWorkers();
    }

    public boolean isMaster() {
        return fields.flag("is_master");
    }

    /** Whether it, or a process that it was forked from, has hosted a store on this port that PyTorch would share. */
    boolean hasHosted() {
        return fields.flag("has_hosted");
    }

    boolean sharesServerWith(StoreRequest earlier) {
        return fields.flag("multi_tenant") && earlier.fields.flag("multi_tenant");
    }

    /** Whether PyTorch would forgive a failure to bind, and be a client. */
    boolean mayBeClient() {
        return fields.flag("may_be_client");
    }

    /** Whether the program would catch "address already in use" and carry on, perhaps at another port. */
    boolean expectsError() {
        return fields.flag("expects_error");
    }

    /** Whether it was told that somebody outside the job hosts the store. */
    boolean isPromisedAStore() {
        return fields.flag(AGENT_FLAG) || fields.flag("told_not_to_host");
    }

    /** Whether it is a rank that waits for its own rank 0. */
    boolean needsHost() {
        return role() == Role.RANK && hosting() == Hosting.NEEDS_HOST;
    }

    /** The {@code mp.spawn} call that started it, or empty. */
    public String call() {
        return callIn(fields);
    }

    /**
     * Whether that call has started one process for each rank, and this is the one for its rank. A rendezvous outside an
     * init is often with a process that was started apart, such as an inference engine.
     */
    public boolean isOfWholeCall() {
        return !call().isEmpty()
                && !isOutsideAnInit()
                && size() == fields.number("call_size")
                && rank() == fields.number("call_index");
    }

    public Hosting hosting() {
        if (fields.text("role").equals(OWN_STORE)) {
            return Hosting.OWN_STORE;
        } else if (isMaster()) {
            return Hosting.HOSTS;
        }
        return fields.flag(AGENT_FLAG) || rank() == 0 ? Hosting.HOSTED_ELSEWHERE : Hosting.NEEDS_HOST;
    }

    /**
     * The hosting to declare once another process's server has answered. Only a rank in init_process_group still needs
     * rank 0 to arrive.
     */
    Hosting hostingAtHolder() {
        return isMaster() || isOutsideAnInit() ? Hosting.HOSTED_ELSEWHERE : hosting();
    }

    Declaration declaration(Address address, Hosting hosting, HookedProcess process, boolean isReturning) {
        boolean isRank = role() == Role.RANK;
        return new Declaration(
                role(),
                address,
                hosting,
                isRank ? rank() : 0,
                isRank ? size() : 0,
                process.number(),
                (int) process.pid(),
                isReturning,
                fields.text("device"),
                isRank ? expectation(process.isTheCommand()) : Expectation.NONE);
    }

    /** For those who dial this host's port from that address, and say nothing of themselves. */
    Declaration ofPlainClients(Address address, InetAddress peer) {
        return new Declaration(
                Role.PLAIN,
                address,
                Hosting.NEEDS_HOST,
                0,
                0,
                0,
                0,
                false,
                fields.text("device"),
                new Expectation(NetUtil.toAddressString(peer), 0, 0, 0, 0));
    }

    /** Whether the launcher says that every rank is on this node. */
    boolean isLocalWorld() {
        return Stream.of(
                        List.of("WORLD_SIZE", "LOCAL_WORLD_SIZE"),
                        List.of("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"))
                .anyMatch(sizes -> sizes.stream().allMatch(name -> fields.number(name) == size()));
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
