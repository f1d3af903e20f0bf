package dev.muster.it.run;

import dev.muster.it.support.Command;
import dev.muster.it.support.Io;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import java.nio.file.Files;
import java.util.List;
import java.util.stream.IntStream;

/** Starts the scenarios of {@code overnight.py}, on one node or as one rank on each of two. */
final class Overnight {
    private final Lab lab;
    private final Torch torch;
    private final int port = Ports.free();
    private Cluster cluster;

    Overnight(Lab lab, Torch torch) {
        this.lab = lab;
        this.torch = torch;
    }

    Command job(String scenario) {
        return lab.python(torch, "run/overnight.py", scenario, lab.directory())
                .env("MASTER_ADDR", "127.0.0.1")
                .env("MASTER_PORT", port)
                .fresh();
    }

    Command rank(String scenario, int rank) {
        return job(scenario).rank(rank, 2);
    }

    Cluster cluster() {
        cluster = cluster == null ? new Cluster(lab) : cluster;
        return cluster;
    }

    List<Agent> onTwoNodes(String scenario, Object... flags) {
        return IntStream.range(0, 2)
                .mapToObj(node -> Agent.start(
                        lab, rank(scenario, node).on(cluster().host(node)).env("MASTER_ADDR", "node0"), flags))
                .toList();
    }

    /** The flag for a server on node0, or one that changes nothing. */
    String server(boolean isWanted) {
        return isWanted ? Agent.server(cluster().muster()) : "--hook=on";
    }

    void go() {
        Io.unchecked(() -> Files.createFile(lab.directory().resolve("go")));
    }
}
