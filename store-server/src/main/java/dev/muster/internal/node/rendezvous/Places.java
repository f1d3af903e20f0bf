package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.declared.Declaration.Address;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.net.link.PortAnswer.Referral;
import dev.muster.internal.node.common.Endpoint;
import dev.muster.internal.node.common.JsonFields;
import dev.muster.internal.node.link.Home;
import dev.muster.internal.node.link.Homes;
import dev.muster.internal.node.link.JobId;
import dev.muster.internal.node.link.Place;
import io.netty.channel.EventLoop;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Names the place of a rendezvous. The holder of its port tells everyone else, so these names never decide who belongs
 * together, unless nobody holds the port.
 */
public final class Places {
    /** How much is known of a rendezvous before anyone is dialled. */
    enum Knowledge {
        /** One launcher call starts all its ranks, so they meet even if a stranger has the port. */
        WHOLE,
        /** It is the store of this worker's own launcher. */
        LAUNCHERS,
        /** A launcher of several nodes has sent its workers there, and they stay in its job. */
        WORKERS,
        /** Nothing: whoever holds the port decides. */
        NONE
    }

    /** @param place where to host it, and where to look for it while nobody holds the port */
    record Plan(Place place, Knowledge knowledge) {}

    private final Node node;
    private final Homes homes;
    private final @Nullable String givenJob;
    private final JobId own;
    private final SharedNames names = SharedNames.here();

    public Places(Node node, Homes homes, @Nullable String givenJob) {
        this.node = node;
        this.homes = homes;
        this.givenJob = givenJob;
        this.own = new JobId(homes.embedded(), node.nameOfJob(givenJob));
    }

    /** Completes on the loop, once a place can be planned for this address. */
    public CompletableFuture<Void> prepare(Endpoint endpoint, EventLoop loop) {
        return homes.server() == null || label() != null
                ? CompletableFuture.completedFuture(null)
                : names.lookUp(endpoint, loop);
    }

    /** The job of whatever this agent keeps itself. */
    public JobId ownJob() {
        return own;
    }

    /**
     * Whether there is a server and {@code --job} names the job on it, so that the name does not depend on who holds
     * the port.
     */
    boolean isNamedExactly() {
        return givenJob != null && homes.server() != null;
    }

    /** Whether every node is sure to give the job one name. A scheduler's id may differ within a job, as in an array. */
    boolean isNamedAlikeEverywhere() {
        return homes.server() != null && (givenJob != null || node.schedulersJob() == null);
    }

    boolean isAnotherJobs(Referral referral) {
        return isNamedExactly() && referral.isNamed() && !referral.job().equals(givenJob);
    }

    /** @param endpoint with the port that was bound, if any port would do */
    Plan plan(StoreRequest request, Endpoint endpoint, HookedProcess process) {
        Launch launch = request.role() == Role.LAUNCHER && !request.isForWorkers() ? null : process.launchAbove();
        if (launch != null && launch.isAt(endpoint)) {
            return new Plan(launch.place(), Knowledge.LAUNCHERS);
        } else if (launch != null && (request.isForWorkers() || launch.sendsWorkersTo(endpoint))) {
            String scope = launch.place().address().scope();
            Address address =
                    new Address(endpoint.toString(), scope.isEmpty() && endpoint.isLoopback() ? node.id() : scope);
            return new Plan(
                    new Place(launch.place().job(), address),
                    launch.hasOneNode() ? Knowledge.WHOLE : Knowledge.WORKERS);
        } else if (request.isMaster() || request.needsHost()) {
            Place whole = whole(request, endpoint, process);
            if (whole != null) {
                return new Plan(whole, Knowledge.WHOLE);
            }
        }
        return new Plan(byName(endpoint, request.role() == Role.LAUNCHER), Knowledge.NONE);
    }

    /** Where a rendezvous is kept whose ranks all come from one call, or null if it is not known to be such. */
    @Nullable
    Place whole(StoreRequest request, Endpoint endpoint, HookedProcess process) {
        String starter;
        if (request.role() == Role.LAUNCHER ? request.nodes() == 1 : request.size() == 1) {
            starter = Long.toString(process.number());
        } else if (request.isOfWholeCall()) {
            starter = request.call();
        } else {
            return null;
        }
        // PyTorch's server takes a port on every address of its host, so the host's spelling does not matter.
        return new Place(own, new Address(endpoint.onLoopback().toString(), node.commandId() + "." + starter));
    }

    /** Where this agent itself keeps a rendezvous whose port it holds. */
    Place inAgent(Endpoint endpoint) {
        return new Place(own, new Address(endpoint.toString(), endpoint.isLoopback() ? node.commandId() : ""));
    }

    /** Where ranks are shown while nobody listens at their address, and there is no server to ask. */
    Place waitingRoom(Endpoint endpoint) {
        return new Place(own, new Address(endpoint.toString(), Address.UNHELD));
    }

    /**
     * The place of a rank whose group has formed on the program's own store. Everything that tells groups apart goes
     * into the scope: merging two groups could blame a healthy rank, while splitting one only gives fewer findings.
     *
     * @param sidecar the server whose store port the rank has used, if it has
     */
    public Place ofOwnStore(StoreRequest request, HookedProcess process, @Nullable JobId sidecar) {
        JsonFields facts = request.fields();
        Endpoint endpoint = request.endpoint();
        boolean isTcp = facts.has("port");
        // A store's host and its clients often spell the host differently.
        String name = facts.text("store") + (isTcp ? ":" + endpoint.port() : "");
        Address shared =
                new Address(name, "init " + facts.text("init") + " of " + request.size() + " " + facts.text("file"));
        boolean isWhole = request.size() == 1 || request.isOfWholeCall() || request.isLocalWorld();
        Home server = homes.server();
        Launch launch = process.launchAbove();
        if (sidecar != null) {
            return new Place(sidecar, shared);
        } else if (!isWhole && launch != null && !launch.hasOneNode()) {
            return new Place(launch.place().job(), shared);
        } else if (!isWhole && server != null && (label() != null || facts.has("file") || !endpoint.isLoopback())) {
            return new Place(jobOn(server, isTcp ? names.of(endpoint) : name), shared);
        }
        String starter =
                request.size() == 1 ? Long.toString(process.number()) : request.isOfWholeCall() ? request.call() : "";
        return new Place(own, new Address(name, node.commandId() + "." + starter + " " + shared.scope()));
    }

    /** The job under which the ranks on a server's own store port are watched. */
    JobId onSidecar(Home sidecar, String store) {
        return jobOn(sidecar, store + "-ranks");
    }

    private Place byName(Endpoint endpoint, boolean isLauncher) {
        Home server = homes.server();
        if (server == null) {
            return inAgent(endpoint);
        } else if (endpoint.isLoopback() && givenJob == null && !isLauncher) {
            return new Place(new JobId(server, own.name()), inAgent(endpoint).address());
        }
        String onNode = endpoint.isLoopback() ? node.id() : "";
        // A job that Slurm has started again must not find what a frozen node holds of its last attempt.
        int restarts = node.variables().number("SLURM_RESTART_COUNT");
        return new Place(
                jobOn(server, onNode.isEmpty() ? names.of(endpoint) : endpoint + "-" + onNode),
                new Address(endpoint.toString(), restarts > 0 ? onNode + "#" + restarts : onNode));
    }

    private JobId jobOn(Home home, String unlessLabelled) {
        return new JobId(home, label() != null ? own.name() : Node.asJobName(unlessLabelled));
    }

    private @Nullable String label() {
        return givenJob != null ? givenJob : node.schedulersJob();
    }
}
