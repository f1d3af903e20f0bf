package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.JobSources;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.net.transport.Clock;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * The jobs and findings of every source together, in the shape of one server's answer.
 *
 * @param server the one that was given, or the usual one; null if that did not answer
 */
record Status(ObjectNode body, @Nullable ServerAddress server, JobSources.Answers answers) {
    /** On what was not found on {@link #server}: where it was. */
    static final String FOUND_AT = "server";

    private static final String STORES = "/api/v1/stores";

    /** @param limit the most workers in any one list */
    static Status fetch(JobSources sources, @Nullable String job, int limit) throws ClientException {
        JobSources.Answers answers = sources.ask(job, (admin, one) -> askOne(admin, one, limit));
        answers.requireAny();
        JobSources.Answer main = answers.all().stream()
                .filter(JobSources.Answer::isMain)
                .findAny()
                .orElse(null);
        ObjectNode body = main == null ? noJobs(Clock.nowMillis()) : (ObjectNode) main.body();
        Set<Object> seen = new HashSet<>();
        body.path("stores").forEach(store -> seen.add(identityOf(store)));
        answers.all().stream().filter(answer -> !answer.isMain()).forEach(answer -> addJobs(answer, body, seen));
        if (!answers.notes().isEmpty()) {
            answers.notes().forEach(body.putArray("notes")::add);
        }
        return new Status(body, main == null ? null : main.admin().server(), answers);
    }

    boolean hasTrouble() {
        return !body.path("findings").isEmpty()
                || body.hasNonNull("clusterTrouble")
                || !answers.notes().isEmpty();
    }

    List<JsonNode> jobs() {
        return body.path("stores").valueStream().toList();
    }

    /** The client that gave this job. */
    AdminClient sourceOf(JsonNode job) {
        return answers.all().stream()
                .filter(answer -> job.has(FOUND_AT)
                        ? answer.admin()
                                .server()
                                .asFlagValue()
                                .equals(job.path(FOUND_AT).asString())
                        : answer.isMain())
                .findFirst()
                .orElseThrow()
                .admin();
    }

    private static void addJobs(JobSources.Answer answer, ObjectNode body, Set<Object> seen) {
        String address = answer.admin().server().asFlagValue();
        for (JsonNode store : answer.body().path("stores")) {
            if (seen.add(identityOf(store))) {
                body.withArrayProperty("stores").add(((ObjectNode) store).put(FOUND_AT, address));
                answer.body()
                        .path("findings")
                        .valueStream()
                        .filter(finding -> finding.path("store").equals(store.path("name")))
                        .forEach(finding ->
                                body.withArrayProperty("findings").add(((ObjectNode) finding).put(FOUND_AT, address)));
            }
        }
    }

    /** Two commands may share a server, or a job's name. */
    private static Object identityOf(JsonNode store) {
        return List.of(store.path("name"), store.at("/runs/0/openedAtMillis"), store.at("/timeline/0/openedAtMillis"));
    }

    private static JsonNode askOne(AdminClient admin, @Nullable String job, int limit) throws ClientException {
        if (job == null) {
            return admin.query(STORES + "?limit=" + limit);
        }
        String path = STORES + "/" + AdminClient.encode(job) + "?limit=" + limit;
        ObjectNode only;
        try {
            only = (ObjectNode) admin.query(path);
        } catch (ClientException e) {
            AdminClient member = e.exitStatus() == ClientCommand.USAGE ? memberThatLeased(job, admin) : null;
            if (member == null) {
                throw e;
            }
            only = (ObjectNode) member.query(path);
        }
        ObjectNode status = noJobs(only.path("atMillis").asLong());
        List.of("findings", "findingsCut", "clusterTrouble").forEach(moveFrom(only, status));
        status.withArrayProperty("stores").add(only);
        return status;
    }

    private static Consumer<String> moveFrom(ObjectNode from, ObjectNode to) {
        return field -> to.set(field, from.remove(field));
    }

    /** A lease's job is on the one member of a cluster that opened its port. */
    private static @Nullable AdminClient memberThatLeased(String job, AdminClient admin) throws ClientException {
        String id = admin.query(STORES + "?limit=0")
                .path("otherLeases")
                .valueStream()
                .filter(lease -> text(lease, "name").equals(job))
                .map(lease -> text(lease, "member"))
                .findAny()
                .orElse(null);
        return id == null
                ? null
                : admin.query("/api/v1/cluster")
                        .path("members")
                        .valueStream()
                        .filter(member -> text(member, "id").equals(id) && member.hasNonNull("admin"))
                        .flatMap(member -> Stream.ofNullable(ServerAddress.parse(text(member, "admin"), 0)))
                        .map(admin::ofMember)
                        .findAny()
                        .orElse(null);
    }

    private static ObjectNode noJobs(long atMillis) {
        ObjectNode status = JsonText.object().put("atMillis", atMillis);
        status.putArray("findings");
        status.put("findingsCut", false).putNull("clusterTrouble").putArray("stores");
        return status.put("storesCut", false);
    }
}
