package dev.muster.internal.node.rendezvous;

import dev.muster.internal.node.common.JsonFields;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where the agent runs.
 *
 * @param id the same for exactly those commands that share a loopback interface
 * @param commandId unique to this command
 * @param variables the agent's own environment
 */
public record Node(String host, String id, String commandId, JsonFields variables) {
    private static final int MOST_NAME_CHARS = 128;

    public static Node here() throws IOException {
        String network = read("/proc/sys/kernel/random/boot_id") + Files.readSymbolicLink(Path.of("/proc/self/ns/net"));
        return new Node(
                read("/proc/sys/kernel/hostname"),
                shorten(UUID.nameUUIDFromBytes(network.getBytes(StandardCharsets.UTF_8))
                        .toString()),
                shorten(read("/proc/sys/kernel/random/uuid")),
                JsonFields.of(System.getenv()));
    }

    /** The name of a job that this command serves itself. */
    public String nameOfJob(@Nullable String given) {
        String label = given != null ? given : schedulersJob();
        return asJobName(label != null ? label : host.split("\\.", 2)[0] + "-" + commandId);
    }

    /** A name that is too long keeps its end, where the port or id is. */
    static String asJobName(String text) {
        String name = text.substring(Math.max(0, text.length() - MOST_NAME_CHARS))
                .replaceAll("[^A-Za-z0-9._-]", "-")
                .replaceFirst("^[._-]+", "");
        return name.isEmpty() ? "job" : name;
    }

    @Nullable
    String schedulersJob() {
        return Stream.of("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")
                .filter(variables::has)
                .map(variables::text)
                .findFirst()
                .orElse(null);
    }

    /** Whether the process waits for a store only because the user's exports promised one, on another port. */
    boolean promisesAnotherStore(StoreRequest request) {
        return request.isPromisedAStore()
                && variables.flag(StoreRequest.AGENT_FLAG)
                && variables.has("MASTER_PORT")
                && variables.number("MASTER_PORT") != request.endpoint().port();
    }

    private static String shorten(String uuid) {
        return uuid.substring(uuid.lastIndexOf('-') + 1);
    }

    private static String read(String file) throws IOException {
        return Files.readString(Path.of(file), StandardCharsets.ISO_8859_1).strip();
    }
}
