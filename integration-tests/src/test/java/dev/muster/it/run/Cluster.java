package dev.muster.it.run;

import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** The hosts node0 and node1, in namespaces of the test's own, where every port is free. */
final class Cluster {
    static final int PORT = 29_500;

    private static final String BECOME = "hostname \"$0\" && mount --bind \"$1\" /etc/hosts && shift && exec \"$@\"";

    private final Lab lab;
    private final List<Host> hosts;
    private MusterProcess muster;

    Cluster(Lab lab) {
        this(lab, "node0", "node1");
    }

    Cluster(Lab lab, String first, String second) {
        this.lab = lab;
        Network network = lab.network();
        Path names = lab.directory().resolve("hosts");
        try {
            Files.writeString(
                    names,
                    "127.0.0.1 localhost\n%s %s\n%s %s\n"
                            .formatted(
                                    network.storeHost().address(),
                                    first,
                                    network.workerHost().address(),
                                    second));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        hosts = List.of(named(network.storeHost(), first, names), named(network.workerHost(), second, names));
    }

    Host host(int number) {
        return hosts.get(number);
    }

    /** The shared server, which is started when it is first asked for. */
    MusterProcess muster() {
        if (muster == null) {
            muster = lab.muster().on(host(0)).start();
        }
        return muster;
    }

    /** A command there that has joined the shared server. */
    Node node(int number, Torch torch, Object... flags) {
        Object[] all = Stream.concat(Stream.of(Agent.server(muster())), Stream.of(flags))
                .toArray();
        return new Node(lab, torch, host(number), all);
    }

    private static Host named(Host host, String name, Path names) {
        List<String> prefix = Stream.concat(
                        host.prefix().stream(),
                        Stream.of("unshare", "--uts", "--mount", "sh", "-c", BECOME, name, names.toString()))
                .toList();
        return new Host(host.address(), host.device(), host.namespacePid(), prefix);
    }
}
