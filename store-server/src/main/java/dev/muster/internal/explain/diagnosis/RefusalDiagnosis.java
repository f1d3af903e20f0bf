package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.explain.diagnosis.Phrases.count;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import dev.muster.internal.explain.diagnosis.Finding.Place;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Turns recent refusals into findings: one for each store and reason, however many addresses were refused. */
public final class RefusalDiagnosis {
    private static final String SHOWN_AS_CLOSED = "PyTorch shows this only as a closed connection.";

    private record Subject(@Nullable String store, Refusal reason) {}

    private RefusalDiagnosis() {}

    /** A store inside a {@code muster run} gets other advice, as that lacks the flags of a server. */
    public static List<Finding> of(List<RefusedClient> refusals, long nowMillis, boolean isInAgent) {
        Map<Subject, List<RefusedClient>> groups = new LinkedHashMap<>();
        refusals.stream()
                .filter(refusal -> nowMillis - refusal.lastAtMillis() < Diagnosis.REMEMBERED_MILLIS)
                .sorted(Comparator.comparingLong(RefusedClient::lastAtMillis).reversed())
                .forEach(refusal -> groups.computeIfAbsent(
                                new Subject(refusal.store(), refusal.reason()), subject -> new ArrayList<>())
                        .add(refusal));
        return groups.values().stream()
                .map(group -> explain(group, nowMillis, isInAgent))
                .toList();
    }

    private static Finding explain(List<RefusedClient> newestFirst, long nowMillis, boolean isInAgent) {
        RefusedClient latest = newestFirst.get(0);
        List<Worker> workers = newestFirst.stream()
                .map(RefusedClient::latest)
                .filter(Objects::nonNull)
                .toList();
        long total = newestFirst.stream().mapToLong(RefusedClient::count).sum();
        long since = newestFirst.stream()
                .mapToLong(RefusedClient::firstAtMillis)
                .min()
                .orElseThrow();
        Refusal reason = latest.reason();
        String message = who(latest.latest()) + " was refused"
                + (latest.store() == null ? " on the admin port " : " ")
                + Phrases.duration(nowMillis - latest.lastAtMillis()) + " ago (" + reason.label() + "): "
                + Text.printable(latest.detail()) + "."
                + (total == 1 ? "" : " That makes " + count(total, "such refusal") + from(workers) + ".");
        Place place = new Place(latest.store(), null, null);
        return new Finding(
                Kind.REFUSED_CLIENT,
                place,
                reason.label(),
                message,
                advice(latest, isInAgent),
                Ranks.of(workers),
                workers,
                since);
    }

    private static String who(@Nullable Worker worker) {
        if (worker == null) {
            return "A client";
        }
        return worker.rank() == null
                ? "A client at " + worker.where() + (worker.pid() == null ? "" : " (pid " + worker.pid() + ")")
                : Phrases.capitalised(worker.describe());
    }

    private static String from(List<Worker> workers) {
        return workers.isEmpty() ? "" : ", from " + Phrases.hosts(workers);
    }

    private static String advice(RefusedClient refusal, boolean isInAgent) {
        String flag = refusal.reason().flag();
        return switch (refusal.reason()) {
            case NOT_ALLOWED -> "If this is one of your hosts, add its address or subnet to --allow.";
            case NOT_PYTORCH ->
                "Only PyTorch's store protocol is served on this port. Point health checks, scrapes and browsers at"
                        + " the admin port.";
            case BAD_REQUEST ->
                refusal.store() == null
                        ? "That worker's MASTER_PORT is the admin port. Set it to the store's port, which is --port."
                        : "No PyTorch release sends this. Find out what program that client is.";
            case NOT_A_NUMBER ->
                "store.add and store.barrier need a key that holds a number, on PyTorch's own store too. Do not use"
                        + " one key for both set and add.";
            case FILE_DESCRIPTORS ->
                "Each worker needs a descriptor or two. Raise the server's limit (ulimit -n, or LimitNOFILE) and"
                        + " restart it between jobs.";
            case UNAUTHORIZED ->
                "The admin port answers the server's own user and root on its host. Name other hosts in --allow, or give them a"
                        + " token or a certificate. A change from elsewhere needs the token of --admin-token-file, and a"
                        + " browser needs an IP address, localhost or a name in --admin-hosts. If nobody you know did this,"
                        + " find out who did.";
            case STORE_FAILED ->
                "Restart the jobs that used this store. The server's log has the error: raise -Xmx if it ran out of memory, and otherwise report it as a bug.";
            case LEASES -> "Release the leases that jobs no longer use, or raise --max-leases and widen --lease-ports.";
            case DISK_BYTES ->
                SHOWN_AS_CLOSED + " If the job really needs that much, give the server's --data-dir a larger volume.";
            case JOBS -> "Wait for a job to end, or raise --max-jobs.";
            case STORE_BYTES, SERVER_BYTES ->
                SHOWN_AS_CLOSED
                        + (isInAgent
                                ? " Delete the keys that the job no longer needs, or give `muster run` more memory, as with MUSTER_JAVA_OPTS=-Xmx8g."
                                : " If the job really needs that much, raise " + flag + ".");
            default ->
                SHOWN_AS_CLOSED + " If the job really needs that much, raise "
                        + Objects.requireNonNullElse(flag, "the limit") + ".";
        };
    }
}
