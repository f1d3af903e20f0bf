package dev.muster.internal.agent;

import dev.muster.internal.transport.LocalAddresses;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where the agent runs.
 *
 * @param id the same for exactly those commands that share a loopback interface
 * @param commandId unique to this command
 * @param variables the agent's own environment
 */
record Node(String host, String id, String commandId, Fields variables) {
    static Node here() throws IOException {
        String network = read("/proc/sys/kernel/random/boot_id") + Files.readSymbolicLink(Path.of("/proc/self/ns/net"));
        return new Node(
                read("/proc/sys/kernel/hostname"),
                shorten(UUID.nameUUIDFromBytes(network.getBytes(StandardCharsets.UTF_8))
                        .toString()),
                shorten(read("/proc/sys/kernel/random/uuid")),
                Fields.of(System.getenv()));
    }

    /** The name of a job that this command serves itself. */
    String nameOfJob(@Nullable String given) {
        return new Destinations(this, false, given).ownJob();
    }

    @Nullable
    String schedulersJob() {
        return Stream.of("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")
                .filter(variables::has)
                .map(variables::text)
                .findFirst()
                .orElse(null);
    }

    /** Whether a scheduler or launcher started this command as one of several that may share a world of this size. */
    boolean isOneOfMany(int worldSize) {
        return IntStream.of(
                        variables.has("RANK") ? variables.number("WORLD_SIZE") : 1,
                        variables.number("SLURM_STEP_NUM_TASKS"),
                        variables.number("SLURM_PROCID") > 0 ? variables.number("SLURM_NTASKS") : 1,
                        variables.number("OMPI_COMM_WORLD_SIZE"),
                        variables.number("PMI_SIZE"))
                .anyMatch(commands -> commands > 1 && worldSize % commands == 0);
    }

    /** Whether this is the node's name, or one of its addresses. No name is looked up. */
    boolean isAt(Endpoint endpoint) {
        InetAddress address = NetUtil.createInetAddressFromIpAddressString(endpoint.host());
        return address == null
                ? endpoint.equals(new Endpoint(host, endpoint.port()))
                : LocalAddresses.contains(address);
    }

    boolean isMpiTask() {
        return variables.has("OMPI_COMM_WORLD_SIZE");
    }

    private static String shorten(String uuid) {
        return uuid.substring(uuid.lastIndexOf('-') + 1);
    }

    private static String read(String file) throws IOException {
        return Files.readString(Path.of(file), StandardCharsets.ISO_8859_1).strip();
    }
}
