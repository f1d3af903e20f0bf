package dev.muster.internal.agent;

import dev.muster.internal.agent.Destination.Left;
import dev.muster.internal.agent.Destination.Taken;
import dev.muster.internal.declared.Declaration.Address;
import dev.muster.internal.limits.Recent;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.LongPredicate;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Decides which job and rendezvous an address means. All ranks must get one answer, so the first is remembered. */
final class Destinations {
    private static final int MOST_REMEMBERED = 16_384;
    private static final int MOST_NAME_CHARS = 128;

    private record World(Endpoint endpoint, int size) {}

    /** A process, and the address of the ranks that descend from it. */
    private record Family(long pid, Endpoint endpoint) {}

    private record Spawn(long pid, int ranks) {}

    private final Node node;
    private final boolean shared;
    private final @Nullable String givenJob;
    private final boolean isNamedToShare;
    private final Set<Spawn> spawns = Recent.set(MOST_REMEMBERED);
    private final Map<Family, Destination> ofFamilies = Recent.map(MOST_REMEMBERED);
    private final Map<Endpoint, Destination> ofLaunchers = Recent.map(MOST_REMEMBERED);
    private final Map<World, Destination> ofWorlds = Recent.map(MOST_REMEMBERED);
    private final Map<Endpoint, Destination> latest = Recent.map(MOST_REMEMBERED);
    private boolean hasLauncherOfMany;

    Destinations(Node node, boolean shared, @Nullable String job) {
        this.node = node;
        this.shared = shared;
        this.isNamedToShare = shared && job != null;
        String given = job != null ? job : node.schedulersJob();
        this.givenJob = given == null ? null : asJobName(given);
    }

    /** The job of every rendezvous that is this command's alone. */
    String ownJob() {
        return givenJob != null ? givenJob : asJobName(node.host().split("\\.", 2)[0] + "-" + node.commandId());
    }

    /** This process is about to start so many ranks with {@code mp.spawn}. */
    void spawning(long pid, int ranks) {
        spawns.add(new Spawn(pid, ranks));
    }

    Destination ofLauncher(StoreRequest request, long pid) {
        if (request.nodes() == 1) {
            return settleFor(pid, request.endpoint());
        }
        hasLauncherOfMany = true;
        return settle(request.endpoint(), spanning(request.endpoint()));
    }

    /** A launcher's workers go where it went, whatever address it hands them. */
    Destination ofWorkers(Endpoint endpoint, long pid, Destination launchers) {
        if (!(launchers instanceof Taken taken)) {
            return settle(endpoint, launchers);
        } else if (taken.address().scope().startsWith(node.commandId())) {
            return settleFor(pid, endpoint);
        }
        // The launchers' own address names the job, and the workers' changes with the first node.
        String scope = endpoint.isLoopback() ? node.id() : "";
        return settle(endpoint, new Taken(taken.job(), new Address(endpoint.toString(), scope)));
    }

    /**
     * For a rank, or another client of a rendezvous.
     *
     * @param ancestry its pid, its parent's, and so on
     * @param alone whether, beside this process, the command has nothing that could be or could start the other ranks
     * @param isForming whether a rank of this size waits there for its peers
     */
    Destination ofRank(
            StoreRequest request, List<Long> ancestry, LongPredicate alone, Predicate<Destination> isForming) {
        Endpoint endpoint = request.endpoint();
        Destination destination = ofFamily(endpoint, ancestry).orElse(ofLaunchers.get(endpoint));
        if (destination != null) {
            return destination;
        }
        for (long pid : ancestry) {
            if (spawns.contains(new Spawn(pid, request.size()))) {
                return settleFor(pid, endpoint);
            }
        }
        World world = new World(endpoint, request.size());
        destination = ofWorlds.get(world);
        if (destination == null) {
            destination = underAnotherSpelling(world, isForming)
                    .orElseGet(() -> decide(request, () -> alone.test(headOfPart(ancestry, request.size()))));
            ofWorlds.put(world, destination);
        }
        latest.put(endpoint, destination);
        return destination;
    }

    /**
     * For a rank whose group has formed on a store of the program's own. Two groups taken for one could have a healthy
     * rank blamed, while one taken for two only says less, so whatever tells groups apart goes into the scope.
     */
    Taken ofOwnStore(StoreRequest request, List<Long> ancestry) {
        Fields facts = request.fields();
        Endpoint endpoint = request.endpoint();
        boolean isTcp = facts.has("port");
        // A store's host and its clients often spell the host differently.
        String name = facts.text("store") + (isTcp ? ":" + endpoint.port() : "");
        String group = "init " + facts.text("init") + " of " + request.size() + " " + facts.text("file");
        Optional<Long> spawner = ancestry.stream()
                .filter(pid -> spawns.contains(new Spawn(pid, request.size())))
                .findFirst();
        boolean isOwn = !shared || spawner.isPresent() || request.size() == 1 || request.isLocalWorld();
        if (!isOwn && (givenJob != null || facts.has("file") || !endpoint.isLoopback())) {
            return new Taken(
                    givenJob != null ? givenJob : asJobName(isTcp ? endpoint.toString() : name),
                    new Address(name, group));
        }
        long head = request.size() == 1 ? ancestry.get(0) : spawner.orElse(0L);
        return new Taken(ownJob(), new Address(name, node.commandId() + "." + head + " " + group));
    }

    /** For a store that the program built itself. Null if no rank or launcher is known to have asked for the address. */
    @Nullable
    Destination ofGuest(Endpoint endpoint, List<Long> ancestry) {
        Destination known = ofFamily(endpoint, ancestry).orElse(latest.get(endpoint));
        if (known == null && !endpoint.isLoopback() && node.isAt(endpoint)) {
            known = ofGuest(endpoint.onLoopback(), ancestry);
        }
        // The server knows whether another node of the job has asked for it.
        return known == null && shared && givenJob != null && !endpoint.isLoopback() ? spanning(endpoint) : known;
    }

    /**
     * PyTorch's server listens on every address, so ranks may name this node in different ways. Loopback is followed
     * only while it forms, as a later world at the node's address may have ranks elsewhere.
     */
    private Optional<Destination> underAnotherSpelling(World world, Predicate<Destination> isForming) {
        if (!world.endpoint().isLoopback() && !node.isAt(world.endpoint())) {
            return Optional.empty();
        }
        return ofWorlds.entrySet().stream()
                .filter(known -> known.getKey().size() == world.size()
                        && known.getKey().endpoint().port() == world.endpoint().port())
                .filter(known -> known.getKey().endpoint().isLoopback()
                        ? isForming.test(known.getValue())
                        : world.endpoint().isLoopback()
                                && node.isAt(known.getKey().endpoint()))
                .map(Map.Entry::getValue)
                .findFirst();
    }

    /** The process that spawned this rank as one of an equal share of its world, or else the rank itself. */
    private long headOfPart(List<Long> ancestry, int size) {
        return spawns.stream()
                .filter(spawn -> spawn.ranks() > 0 && size % spawn.ranks() == 0)
                .map(Spawn::pid)
                .filter(ancestry::contains)
                .min(Comparator.comparing(ancestry::indexOf))
                .orElse(ancestry.get(0));
    }

    private Destination decide(StoreRequest request, BooleanSupplier alone) {
        Endpoint endpoint = request.endpoint();
        if (request.size() == 1) {
            return own(endpoint, "");
        } else if (request.spansMpiHosts() && !node.isMpiTask()) {
            return left(endpoint, "mpirun has ranks on other hosts. Put `muster run --server` inside mpirun.");
        }
        boolean own = (request.isLocalWorld() || (endpoint.isLoopback() && !isNamedToShare))
                && !hasLauncherOfMany
                && !node.isOneOfMany(request.size())
                && !alone.getAsBoolean();
        return own ? own(endpoint, "") : spanning(endpoint);
    }

    private Optional<Destination> ofFamily(Endpoint endpoint, List<Long> ancestry) {
        return ancestry.stream()
                .map(pid -> ofFamilies.get(new Family(pid, endpoint)))
                .filter(Objects::nonNull)
                .findFirst();
    }

    /** This process starts a whole world, which must not mix with another that the command starts on the same port. */
    private Destination settleFor(long pid, Endpoint endpoint) {
        Destination destination = own(endpoint, "." + pid);
        ofFamilies.put(new Family(pid, endpoint), destination);
        latest.put(endpoint, destination);
        return destination;
    }

    /** PyTorch's server takes a port on every address of its host, so here the host's spelling does not matter. */
    private Destination own(Endpoint endpoint, String family) {
        return new Taken(ownJob(), new Address(endpoint.onLoopback().toString(), node.commandId() + family));
    }

    private Destination spanning(Endpoint endpoint) {
        if (!shared) {
            return left(
                    endpoint,
                    "it may have ranks outside this command. To use Muster, give each `muster run` the same --server.");
        }
        String scope = endpoint.isLoopback() ? node.id() : "";
        String job = givenJob != null ? givenJob : asJobName(endpoint + (scope.isEmpty() ? "" : "-" + scope));
        return new Taken(job, new Address(endpoint.toString(), scope));
    }

    private Destination settle(Endpoint endpoint, Destination destination) {
        ofLaunchers.put(endpoint, destination);
        latest.put(endpoint, destination);
        return destination;
    }

    private static Destination left(Endpoint endpoint, String why) {
        return new Left("the rendezvous at " + endpoint + " stays on PyTorch's own store, as " + why);
    }

    /** A name that is too long keeps its end, where the port or id is. */
    private static String asJobName(String text) {
        String name = text.substring(Math.max(0, text.length() - MOST_NAME_CHARS))
                .replaceAll("[^A-Za-z0-9._-]", "-")
                .replaceFirst("^[._-]+", "");
        return name.isEmpty() ? "job" : name;
    }
}
