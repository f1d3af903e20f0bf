package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.Node;
import dev.muster.it.run.Report;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Three jobs that span two agents and loop until they are told to stop: one of plain gloo ranks, the same under elastic
 * torchrun, and one whose clients record their calls. Each is named by its address, and so has links of its own.
 */
final class BusyJobs {
    private static final int RANKS_PER_NODE = 2;
    private static final int RANKS = 2 * RANKS_PER_NODE;
    private static final List<String> COUNTING_JOBS = List.of("plain", "elastic");
    private static final List<String> ROLES_PER_NODE = List.of("writer", "writer", "reader");
    private static final int CLIENTS = 2 * ROLES_PER_NODE.size();
    private static final int PLAIN_PORT = 29_501;
    private static final int ELASTIC_PORT = 29_502;
    private static final int RECORDED_PORT = 29_503;
    private static final int CHURNING_PORT = 29_504;

    private final Lab lab;
    private final Torch torch = Torch.newest();
    private final List<Host> hosts;
    private final List<Node> nodes;
    private final List<Child> counters = new ArrayList<>();
    private final List<Child> clients = new ArrayList<>();
    private final List<Child> churners = new ArrayList<>();
    private final List<String> clientNames = new ArrayList<>();

    /** Returns once all are under way. The hosts are namespaces, where every port is free. */
    BusyJobs(Lab lab, List<Host> hosts, String serverFlag) {
        this.lab = lab;
        this.hosts = hosts;
        this.nodes = hosts.stream()
                .map(host -> new Node(lab, torch, host, serverFlag))
                .toList();
        for (int node = 0; node < nodes.size(); node++) {
            startPlainRanks(node);
            startTorchrun(node);
            startClients(node);
        }
        awaitProgress("the start");
    }

    /** Adds a fourth job, which writes two mebibytes a second. */
    void churn() {
        for (int node = 0; node < nodes.size(); node++) {
            clientNames.add("churn-" + node);
            churners.add(on(node, lab.python(torch, "cluster/churning_job.py"), CHURNING_PORT)
                    .rank(node, nodes.size())
                    .start());
        }
        awaitAnswers("the start of the churn");
    }

    Child agent(int node) {
        return nodes.get(node).agent().process();
    }

    /** Waits until every recording client has finished a call that it began after now. */
    void awaitAnswers(String after) {
        await(clientNames, after);
    }

    /** The same, and every rank a whole round. */
    void awaitProgress(String after) {
        Stream<String> ranks =
                COUNTING_JOBS.stream().flatMap(job -> IntStream.range(0, RANKS).mapToObj(rank -> job + "-" + rank));
        await(Stream.concat(clientNames.stream(), ranks).toList(), after);
    }

    /** Stops them, requires that no job has noticed anything but pauses, and returns the recorded calls. */
    History finishUnharmed() throws IOException {
        Files.createFile(lab.directory().resolve("stop"));
        Child.awaitSuccess(clients);
        Child.awaitSuccess(counters);
        Child.awaitSuccess(churners);

        int rounds = COUNTING_JOBS.stream().mapToInt(this::assertCountedExactly).sum();
        List<String> outcomes = new ArrayList<>(Collections.nCopies(rounds, "completed " + RANKS));
        outcomes.add("completed " + CLIENTS);
        if (!churners.isEmpty()) {
            outcomes.add("completed " + churners.size());
        }
        for (Node node : nodes) {
            Report report = node.end();
            assertThat(report.findings()).isEmpty();
            assertThat(report.outcomes().stream().sorted().toList())
                    .isEqualTo(outcomes.stream().sorted().toList());
        }
        return History.read(lab.directory());
    }

    private void startPlainRanks(int node) {
        for (int rank = node * RANKS_PER_NODE; rank < (node + 1) * RANKS_PER_NODE; rank++) {
            counters.add(on(node, lab.python(torch, "cluster/counting_job.py", "plain"), PLAIN_PORT)
                    .rank(rank, RANKS)
                    .start());
        }
    }

    private void startTorchrun(int node) {
        counters.add(nodes.get(node)
                .own(lab.torchrun(torch, "--nnodes=2", "--nproc_per_node=" + RANKS_PER_NODE, "--max_restarts=0"))
                .args("--rdzv_backend=c10d", "--rdzv_id=elastic", "--rdzv_conf=is_host=" + (node == 0))
                .args("--rdzv_endpoint=" + hosts.get(0).address() + ":" + ELASTIC_PORT)
                .args("--local_addr=" + hosts.get(node).address(), "--monitor_interval=0.5")
                .args("--start_method=fork", "--run_path", Project.PYTHON.resolve("cluster/counting_job.py"), "elastic")
                .start());
    }

    private void startClients(int node) {
        for (String role : ROLES_PER_NODE) {
            String name = "node%d-%s%d".formatted(node, role, clients.size());
            clientNames.add(name);
            clients.add(on(node, lab.python(torch, "cluster/recording_job.py", name, role), RECORDED_PORT)
                    .named(role)
                    .rank(clients.size(), CLIENTS)
                    .start());
        }
    }

    private Command on(int node, Command command, int port) {
        return nodes.get(node)
                .own(command)
                .env("MASTER_ADDR", hosts.get(0).address())
                .env("MASTER_PORT", port);
    }

    private void await(List<String> names, String after) {
        long now = System.nanoTime();
        eventually("the jobs go on after " + after)
                .pollInterval(Duration.ofMillis(50))
                .untilAsserted(() -> {
                    List<Child> ended = Stream.of(counters, clients, churners)
                            .flatMap(List::stream)
                            .filter(child -> !child.isAlive())
                            .toList();
                    if (!ended.isEmpty()) {
                        // Not an assertion, which would be tried again.
                        throw new IllegalStateException(ended + " ended after " + after);
                    }
                    List<String> stuck = new ArrayList<>();
                    for (String name : names) {
                        Path progress = lab.directory().resolve(name + ".progress");
                        if (!Files.exists(progress) || Long.parseLong(Files.readString(progress)) < now) {
                            stuck.add(name);
                        }
                    }
                    assertThat(stuck).as("those that are stuck").isEmpty();
                });
    }

    /** Returns the number of rounds. */
    private int assertCountedExactly(String job) {
        List<String> lines =
                counters.stream().flatMap(child -> child.lines().stream()).toList();
        assertThat(lines)
                .as("each rank of %s starts once", job)
                .filteredOn(line -> line.startsWith(job + " starts"))
                .hasSize(RANKS);
        List<String> totals =
                lines.stream().filter(line -> line.startsWith(job + " counted")).toList();
        assertThat(totals).hasSize(RANKS);
        int rounds = Integer.parseInt(totals.get(0).replaceAll(".* in (\\d+) rounds", "$1"));
        assertThat(totals).containsOnly("%s counted %d in %d rounds".formatted(job, rounds * RANKS, rounds));
        return rounds;
    }
}
