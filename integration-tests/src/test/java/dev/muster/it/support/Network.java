package dev.muster.it.support;

import java.util.ArrayList;
import java.util.List;

/**
 * Two hosts joined by a veth pair, cut off from the machine's own network. They last as long as their processes, so
 * nothing is left behind. A normal user gets them inside a user namespace.
 */
public record Network(Host storeHost, Host workerHost) {
    private static final String DEVICE = "eth0";
    private static final List<String> HOLD = List.of("sh", "-c", "echo holding; exec cat");

    static Network create(Lab lab) {
        String ip = Requires.program("ip").toString();
        Host store = firstHost(lab, "10.77.0.1");
        Host workers = hostBeside(lab, store, "10.77.0.2");
        lab.command(ip, "link", "add", DEVICE, "type", "veth", "peer", "name", DEVICE, "netns", workers.namespacePid())
                .on(store)
                .output();
        for (Host host : List.of(store, workers)) {
            Command there = lab.command(ip).on(host);
            there.args("address", "add", host.address() + "/24", "dev", DEVICE).output();
            there.args("link", "set", "lo", "up").output();
            there.args("link", "set", DEVICE, "up").output();
        }
        for (Host host : List.of(store, workers)) {
            Command show = lab.command(ip, "link", "show", DEVICE).on(host);
            Wait.eventually("the link is up").until(() -> show.output().contains("state UP"));
        }
        return new Network(store, workers);
    }

    /** A namespace with no device yet. */
    static Host firstHost(Lab lab, String address) {
        String unshare = Requires.program("unshare").toString();
        List<String> isolate =
                Requires.isRoot() ? List.of(unshare, "--net") : List.of(unshare, "--user", "--map-root-user", "--net");
        Command.Result trial = lab.command(isolate, Requires.program("ip"), "link", "add", "type", "veth")
                .run();
        Requires.that(
                trial.status() == 0,
                "the right to make network namespaces: " + trial.output().strip());
        return host(address, lab.command(isolate, HOLD));
    }

    /** Another, in the same user namespace, so that a link can join the two. */
    static Host hostBeside(Lab lab, Host first, String address) {
        return host(
                address, lab.command(Requires.program("unshare"), "--net", HOLD).on(first));
    }

    private static Host host(String address, Command holder) {
        Child child = holder.named("host-" + address).start();
        child.awaitLine("holding");
        List<String> enter = new ArrayList<>(
                List.of(Requires.program("nsenter").toString(), "--target", Long.toString(child.pid()), "--net"));
        if (!Requires.isRoot()) {
            enter.addAll(List.of("--user", "--preserve-credentials"));
        }
        return new Host(address, DEVICE, child.pid(), List.copyOf(enter));
    }
}
